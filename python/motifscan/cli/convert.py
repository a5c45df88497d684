from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "convert",
    motifs=o.MOTIFS,
    output=o.OUTPUT,
    format=o.make_format("meme", "jaspar", "transfac", "homer", "hocomoco"),
    **o.SELECTION,
    **o.EDITS,
)
def convert_motifs(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan convert jaspar:CTCF --trim 0.3 -o ctcf.meme
    """
    ms.convert(output=output or "-", **arguments)
