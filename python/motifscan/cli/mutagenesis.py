from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "mutagenesis",
    models=o.MODEL_LIST,
    sequences=o.SEQUENCES,
    output=o.TABLE,
    report=o.REPORT,
    method=o.SMOOTH_METHOD,
    combine=o.COMBINE,
    **o.SELECTION,
    **o.WEIGHTS,
    **o.REGIONS,
    threads=o.THREADS,
)
def run_mutagenesis(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan mutagenesis jaspar:MA0139.2 chr20_piece:199720-199770 --genome example:chr20
    """
    ms.write_table(ms.mutagenesis(**arguments), output)
