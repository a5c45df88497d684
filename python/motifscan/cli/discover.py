from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "discover",
    positives=o.make_option(
        list[Path],
        "Sequences, regions with --genome, genes with --annotation, an array, or a SELEX cycle. "
        "Repeat it for each cycle, the earliest first.",
        metavar="FILE",
        panel=o.Panel.INPUT,
        default=o.REQUIRED,
    ),
    negatives=o.NEGATIVES,
    **o.GENES,
    output=o.make_output(
        "The motif file; with it, a table of the motifs goes to standard output.",
        "FILE.meme",
        default=Path("-"),
    ),
    report=o.REPORT,
    kind=o.make_option(
        Literal["peaks", "selex", "pbm"],
        "What the positives are.",
        panel=o.Panel.INPUT,
        default=constants.KIND,
    ),
    ranked=o.make_switch(
        "The peaks are in order, the strongest first.", "--ranked", panel=o.Panel.INPUT
    ),
    count=o.make_option(
        int, "The maximum number of motifs to find.", metavar="N", default=constants.MOTIF_COUNT
    ),
    min_width=o.make_option(
        int, "The minimum width of a motif.", metavar="W", default=constants.MIN_WIDTH
    ),
    max_width=o.make_option(
        int, "The maximum width of a motif.", metavar="W", default=constants.MAX_WIDTH
    ),
    max_pvalue=o.make_option(
        float,
        "Stop at the first motif with a larger p-value.",
        metavar="P",
        default=constants.MAX_PVALUE,
    ),
    dinucleotide=o.make_switch(
        "Learn dependencies between neighbours, as .dpwm.", "--dinucleotide"
    ),
    matrix=o.make_option(
        Literal["affinity", "sites"],
        "Write the fitted matrix, or the counts of sites.",
        default=constants.MATRIX,
    ),
    single_strand=o.SINGLE_STRAND,
    skip_masked=o.SKIP_MASKED,
    linker=o.LINKER["linker"],
    known=o.make_option(
        str,
        "The motifs among which to name the nearest.",
        metavar="MOTIFS",
        default=constants.KNOWN_MOTIFS,
    ),
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def discover_motifs(output: Path, **arguments: Any) -> None:
    """Example:
    motifscan discover --positives example:tp73 --genome example:genome -o found.meme
    """
    motifs = ms.discover(output=output, **arguments)
    if str(output) != "-":
        from ..discovery import summary

        ms.write_table(summary(motifs))
