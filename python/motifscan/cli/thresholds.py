from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "thresholds",
    motifs=o.MOTIFS,
    output=o.TABLE,
    save=o.make_extra_output(
        "Keep the ERR tables: a .parquet file, or a directory of .dist files."
    ),
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    threads=o.THREADS,
)
def compute_thresholds(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan thresholds jaspar:CTCF --pvalue 1e-5
    """
    ms.write_table(ms.thresholds(**arguments), output)
