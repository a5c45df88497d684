from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "activity",
    counts=o.make_argument(
        Path,
        "A table of regions by samples, or of genes by samples with --annotation: counts, log "
        "values or log fold changes.",
        "COUNTS",
    ),
    genome=o.REQUIRED_GENOME,
    motifs=o.TAXON_MOTIFS,
    samples=o.make_option(
        Path,
        "A table with the columns sample and condition, and optionally batch.",
        metavar="SHEET",
        panel=o.Panel.INPUT,
    ),
    annotation=o.make_option(
        Path,
        "A GTF or GFF: the rows are genes, represented by their promoters.",
        metavar="GTF",
        panel=o.Panel.INPUT,
    ),
    output=o.RESULTS_DIRECTORY,
    by=o.make_option(str, "The column of --samples with the conditions.", metavar="COLUMN"),
    contrast=o.make_option(
        list[str],
        "Compare two conditions, or one with the rest as A:rest; may be repeated. By default the "
        "two conditions of --samples, or each with the rest.",
        metavar="A:B",
    ),
    columns=o.make_option(
        str,
        "The columns that are samples, separated by commas. By default, those with numbers that "
        "do not describe the regions.",
        metavar="NAMES",
    ),
    scale=o.make_option(
        constants.Scale.__value__,
        "Whether the values are counts, log values or log fold changes. By default it is inferred.",
    ),
    upstream=o.PROMOTERS["upstream"],
    downstream=o.PROMOTERS["downstream"],
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.COUNTED_REGIONS,
    threads=o.THREADS,
)
def estimate_activity(**arguments: Any) -> None:
    """Example:
    motifscan activity example:counts --genome example:genome --samples example:samples -o results
    """
    ms.activity(**arguments)
