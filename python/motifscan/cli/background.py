from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "background",
    sequences=o.SEQUENCES,
    output=o.OUTPUT,
    order=o.ORDER,
    single_strand=o.SINGLE_STRAND,
    skip_masked=o.SKIP_MASKED,
    **o.REGIONS,
    threads=o.THREADS,
)
def count_background(sequences: Path, output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan background example:chr20 --order 1 -o background.txt
    """
    ms.read_background(sequences, **arguments).write(output)
