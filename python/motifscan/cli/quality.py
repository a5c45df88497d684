from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "quality",
    motifs=o.MOTIFS,
    more=o.EXTRA_SETS,
    sequences=o.SEQUENCE_SETS,
    output=o.TABLE,
    report=o.REPORT,
    curves=o.make_extra_output("Also write all curves as a table."),
    background=o.make_option(
        str,
        "uniform, a background model, or sequences to count one in. By default it is counted in each set.",
        metavar="FILE",
        panel=o.Panel.MOTIFS,
    ),
    order=o.make_option(
        int, "The Markov order of the background.", metavar="M", panel=o.Panel.MOTIFS
    ),
    sites=o.make_option(
        Path,
        "The matrix's aligned sites. By default those in its file.",
        metavar="FASTA",
        panel=o.Panel.INPUT,
    ),
    cross_validation=o.make_option(
        Literal["paper", "dedup", "kfold"],
        "How sites are held out.",
        default=constants.CROSS_VALIDATION,
    ),
    folds=o.make_option(int, "The groups of kfold.", metavar="K", default=constants.FOLDS),
    permutations=o.make_option(
        int,
        "The column permutations of the negative control.",
        metavar="N",
        default=constants.PERMUTATIONS,
    ),
    source_lengths=o.make_option(
        list[int],
        "The length of the sites' sources, for the E-value; once, or once for each.",
        "--source-length",
        metavar="N",
    ),
    pseudocount=o.PSEUDOCOUNT._replace(default=constants.QUALITY_PSEUDOCOUNT),
    pseudo_frequency=o.make_option(
        float,
        "The fraction of the background that is uniform.",
        metavar="X",
        panel=o.Panel.MOTIFS,
        default=constants.PSEUDO_FREQUENCY,
    ),
    **o.omit_options(o.REGIONS, "top", "chromosomes", "split", "strict", "skip_missing", "signal"),
    **o.SELECTION,
    seed=o.SEED,
    threads=o.THREADS,
)
def assess_quality(
    sequences: list[Path], more: list[Path] | None, output: Path | None, **arguments: Any
) -> None:
    """Example:
    motifscan quality jaspar:TP73,GATA1 --sequences example:tp73 --report quality.html
    """
    table = ms.quality(sequences=[*sequences, *(more or ())], **arguments)
    ms.write_table(table, output)
