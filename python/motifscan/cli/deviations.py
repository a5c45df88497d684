from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "deviations",
    counts=o.make_argument(
        Path,
        "Raw counts: an .h5ad file, a 10x directory or .h5 file, or peaks by cells as Matrix Market "
        "or a table.",
        "COUNTS",
    ),
    genome=o.REQUIRED_GENOME,
    motifs=o.TAXON_MOTIFS,
    regions=o.make_option(
        Path,
        "The peaks, in the matrix's order. By default they are read from the features' names.",
        metavar="BED",
        panel=o.Panel.INPUT,
    ),
    cells=o.make_option(
        Path,
        "A table with a row per cell: its barcode and its annotations.",
        metavar="TABLE",
        panel=o.Panel.INPUT,
    ),
    layer=o.make_option(
        str,
        "The layer of the .h5ad file with the counts. By default counts if it exists, or else X.",
        metavar="NAME",
        panel=o.Panel.INPUT,
    ),
    output=o.RESULTS_DIRECTORY,
    by=o.make_option(
        str,
        "Compare each group in this column of the cells with all other cells.",
        metavar="COLUMN",
    ),
    replicates=o.make_option(
        str,
        "The column that names each cell's replicate, or none. By default the first of replicate, "
        "donor, sample, sample_id and orig.ident that varies.",
        metavar="COLUMN",
    ),
    pvalue=o.make_option(
        float,
        "The largest p-value of a match. A motif that cannot reach it matches its best k-mer.",
        metavar="P",
        default=constants.MATCH_PVALUE,
    ),
    correction=o.make_option(
        bool,
        "Scale z to a standard deviation of 1 for random peaks. Without it, z is chromVAR's.",
        default=True,
    ),
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.COUNTED_REGIONS,
    threads=o.THREADS,
)
def compute_deviations(**arguments: Any) -> None:
    """Example:
    motifscan deviations example:cells --genome example:genome --by cell_type -o results
    """
    ms.deviations(**arguments)
