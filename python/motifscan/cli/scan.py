from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "scan",
    motifs=o.MOTIFS,
    sequences=o.SEQUENCES,
    output=o.OUTPUT,
    format=o.make_format("tsv", "csv", "parquet", "bed", "gff3", "fimo"),
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    **o.HITS,
    **o.REGIONS,
    threads=o.THREADS,
)
def scan_sequences(output: Path | None, format: str | None, **arguments: Any) -> None:
    """Example:
    motifscan scan jaspar:vertebrates example:chr20 -o hits.tsv
    """
    from ..scanning.hit_formats import choose_hit_format

    arguments["matched"] |= choose_hit_format(output, format) == "fimo"
    ms.write_hits(ms.scan_batches(**arguments), output, format=format, threads=arguments["threads"])
