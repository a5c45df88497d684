from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "sequences",
    source=o.make_argument(
        Path, "BED, narrowPeak, another table of regions, GTF or GFF.", "REGIONS"
    ),
    output=o.OUTPUT,
    format=o.make_format("fasta", "bed", "tsv", "csv", "parquet"),
    **o.PROMOTERS,
    stranded=o.make_option(
        bool, "Reverse-complement minus-strand regions. By default, only promoters."
    ),
    **o.REGIONS,
)
def extract_sequences(output: Path | None, format: str | None, **arguments: Any) -> None:
    """Example:
    echo 'chr20_piece 1000 1400' > peaks.bed
    motifscan sequences peaks.bed --genome example:chr20 --width 100
    """
    ms.read_sequences(**arguments).write(output, format=format)
