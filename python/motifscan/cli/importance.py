from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "importance",
    model=o.MODEL,
    sequences=o.SEQUENCES,
    output=o.TABLE,
    method=o.SMOOTH_METHOD,
    combine=o.COMBINE,
    **o.SELECTION,
    **o.WEIGHTS,
    **o.REGIONS,
    threads=o.THREADS,
)
def compute_importance(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan importance jaspar:MA0139.2 chr20_piece:199720-199770 --genome example:chr20
    """
    ms.write_table(ms.importance(**arguments), output)
