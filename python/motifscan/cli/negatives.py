from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "negatives",
    sequences=o.SEQUENCES,
    output=o.OUTPUT,
    format=o.make_format("fasta", "bed", "tsv", "csv", "parquet"),
    method=o.make_option(
        Literal["shuffle", "gc", "flanks", "shades", "pool"],
        "How to make them. By default pool with --pool, else gc with --genome, else shuffle.",
    ),
    copies=o.make_option(
        int, "How many for each: by default 5 for gc, 2 for flanks and shades, else 1.", metavar="N"
    ),
    k=o.make_option(
        int,
        "The length of the k-mers that shuffles keep.",
        "-k",
        "--k",
        metavar="K",
        default=constants.SHUFFLE_K,
    ),
    tolerance=o.make_option(
        float, "How far the GC content may differ.", metavar="X", default=constants.GC_TOLERANCE
    ),
    cpg=o.make_option(bool, "Match the number of CpG too.", "--cpg/--no-cpg", default=True),
    gap=o.make_option(
        int, "The bases between a region and its flanks.", metavar="N", default=constants.FLANK_GAP
    ),
    pool=o.make_option(
        Path, "Sequences or regions to draw from.", metavar="FILE", panel=o.Panel.INPUT
    ),
    blacklist=o.make_option(Path, "Regions to avoid.", metavar="FILE", panel=o.Panel.INPUT),
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def sample_negatives(output: Path | None, format: str | None, **arguments: Any) -> None:
    """Example:
    motifscan negatives example:tp73 --genome example:genome --copies 1 -o negatives.bed
    """
    ms.negatives(**arguments).write(output, format=format)
