from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "analyze",
    peaks=o.make_argument(
        Path, "Peaks with --genome, FASTA with or without one, or genes with --annotation.", "PEAKS"
    ),
    output=o.RESULTS_DIRECTORY,
    motifs=o.make_option(
        str,
        "The known motifs to test; by default JASPAR's for the species.",
        metavar="MOTIFS",
        panel=o.Panel.INPUT,
    ),
    negatives=o.NEGATIVES,
    **o.GENES,
    count=o.make_option(
        int,
        "How many new motifs to look for; 0 for none.",
        metavar="N",
        default=constants.NEW_MOTIF_COUNT,
    ),
    width=o.WINDOW,
    whole=o.WHOLE,
    single_strand=o.SINGLE_STRAND,
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.REGIONS_WITHOUT_WIDTH,
    seed=o.SEED,
    threads=o.THREADS,
)
def analyze_peaks(**arguments: Any) -> None:
    """Example:
    motifscan analyze example:tp73 --genome example:genome -o results
    """
    ms.analyze(**arguments)
