from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "patterns",
    attributions=o.make_argument(
        str,
        "An npz, npy or HDF5 file of scores, the table of `importance`, or a model.",
        "ATTRIBUTIONS",
    ),
    output=o.RESULTS_DIRECTORY,
    sequences=o.make_option(
        Path,
        "A one-hot array or FASTA, unless ATTRIBUTIONS has the bases.",
        metavar="FILE",
        panel=o.Panel.INPUT,
    ),
    regions=o.make_option(
        Path, "One region per row, for genome coordinates.", metavar="BED", panel=o.Panel.INPUT
    ),
    genome=o.REGIONS["genome"],
    aliases=o.ALIASES,
    patterns=o.make_option(
        Path,
        "Only call the instances of these results of TF-MoDISco or of this command.",
        metavar="FILE.h5",
        panel=o.Panel.INPUT,
    ),
    motifs=o.make_option(
        str,
        "The known motifs that name the patterns; by default JASPAR's for the species.",
        metavar="MOTIFS",
        panel=o.Panel.INPUT,
    ),
    max_seqlets=o.make_option(
        int,
        "The maximum number of seqlets of each sign; by default one per 200 bases, "
        "between 10,000 and 100,000.",
        metavar="N",
    ),
    min_similarity=o.make_option(
        float,
        "The minimum cosine between a pattern and an instance.",
        metavar="C",
        default=constants.MIN_INSTANCE_SIMILARITY,
    ),
    single_strand=o.SINGLE_STRAND,
    threads=o.THREADS,
)
def find_patterns(**arguments: Any) -> None:
    """Example:
    motifscan patterns jaspar:MA0861.1 --sequences example:tp73 -o results
    """
    ms.patterns(**arguments)
