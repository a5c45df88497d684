from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o

K = o.make_shared_option(int, "k", "K", "-k", default=constants.K)
STATISTIC = o.make_shared_option(
    Literal["mean", "median"], "statistic", default=constants.STATISTIC
)


@o.declare_command(
    "count",
    sequences=o.SEQUENCES,
    output=o.TABLE,
    k=K,
    single_strand=o.SINGLE_STRAND,
    skip_masked=o.SKIP_MASKED,
    **o.REGIONS,
    threads=o.THREADS,
)
def count_kmers(output: Path | None, **arguments: Any) -> None:
    """Count every k-mer.

    Example:
    motifscan kmers count example:chr20 -k 6 -o kmers.tsv
    """
    ms.write_table(ms.kmers.count(**arguments), output)


@o.declare_command(
    "score",
    assays=o.make_argument(list[Path], "Arrays, or SELEX cycles in order.", "FILES..."),
    output=o.TABLE,
    k=K,
    statistic=STATISTIC,
    single_strand=o.SINGLE_STRAND,
    **o.LINKER,
    threads=o.THREADS,
)
def score_kmers(output: Path | None, **arguments: Any) -> None:
    """Score k-mers by intensity on an array, or by frequency and growth in SELEX.

    Example:
    motifscan study example demo
    motifscan kmers score demo/GATA3.cycle*.fa.gz -o scores.parquet
    """
    ms.write_table(ms.kmers.score(**arguments), output)


@o.declare_command(
    "compare",
    first=o.make_argument(Path, "An array, or a SELEX cycle.", "FIRST"),
    second=o.make_argument(list[Path], "SELEX cycles in order, or arrays.", "SECOND..."),
    output=o.TABLE,
    report=o.REPORT,
    top=o.make_option(
        int, "How many of the best k-mers to correlate.", metavar="N", default=constants.TOP_KMERS
    ),
    k=K,
    statistic=STATISTIC,
    **o.LINKER,
    threads=o.THREADS,
)
def compare_kmers(output: Path | None, **arguments: Any) -> None:
    """Correlate the top k-mers of one assay with their scores in another, both ways.

    Example:
    motifscan study example demo
    motifscan kmers compare demo/GATA3.array.tsv demo/GATA3.cycle*.fa.gz
    """
    ms.write_table(ms.kmers.compare(**arguments), output)
