from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "spacing",
    motifs=o.MOTIF_LIST,
    anchor=o.make_option(
        str,
        "The motif, or the motifs, to measure from.",
        metavar="MOTIFS",
        panel=o.Panel.INPUT,
        default=o.REQUIRED,
    ),
    positives=o.POSITIVES,
    output=o.TABLE,
    report=o.REPORT,
    save=o.make_extra_output("Write the composite motif of each clear spacing."),
    max_gap=o.make_option(int, "The largest gap to try.", metavar="N", default=constants.MAX_GAP),
    score=o.make_option(
        float, "The lowest score of a site, in bits.", metavar="S", default=constants.SPACING_SCORE
    ),
    width=o.WINDOW,
    whole=o.WHOLE,
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.REGIONS_WITHOUT_WIDTH,
    threads=o.THREADS,
)
def find_spacings(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan spacing jaspar:vertebrates --anchor jaspar:TP73 --positives example:tp73 -o spacing.tsv
    """
    ms.write_table(ms.spacing(**arguments), output)
