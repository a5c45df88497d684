from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command("motifs", motifs=o.MOTIFS, output=o.TABLE, **o.SELECTION)
def list_motifs(motifs: str, output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan motifs jaspar:vertebrates --select FOX
    """
    ms.write_table(ms.read_motifs(motifs, **arguments).table(), output)
