from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "pairs",
    motifs=o.MOTIF_LIST,
    positives=o.POSITIVES,
    negatives=o.NEGATIVES,
    output=o.TABLE,
    report=o.REPORT,
    calibration=o.make_shared_option(Path, "calibration", "FILE", panel=o.Panel.INPUT),
    max_err=o.MAX_ERR,
    top=o.make_option(int, "Pair only the K best single motifs.", metavar="K"),
    anchor=o.make_option(str, "Pair these motifs with each of MOTIFS.", metavar="MOTIFS"),
    keep_common=o.make_switch(
        "With --top or --anchor, keep motifs whose best hit is common.", "--keep-common"
    ),
    leading=o.make_option(
        int,
        "How many of the top pairs are tested for exclusion.",
        metavar="N",
        default=constants.TOP_PAIR_COUNT,
    ),
    bootstrap=o.BOOTSTRAP,
    **o.SELECTION,
    **o.WEIGHTS,
    top_peaks=o.make_option(
        int, "Use only this many regions, the strongest.", metavar="N", panel=o.Panel.REGIONS
    ),
    **o.omit_options(o.REGIONS, "top"),
    seed=o.SEED,
    threads=o.THREADS,
)
def evaluate_pairs(output: Path | None, **arguments: Any) -> None:
    """Such motifs occur in different peaks, as when a factor binds in two ways. For motifs that occur
    together, use spacing.

    Example:
    motifscan pairs jaspar:TP73,FOS,GATA1 --positives example:tp73 --genome example:genome
    """
    ms.write_table(ms.pairs(**arguments), output)
