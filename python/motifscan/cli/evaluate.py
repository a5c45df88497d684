from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "evaluate",
    motifs=o.MODEL_LIST,
    positives=o.POSITIVES,
    negatives=o.NEGATIVES,
    output=o.TABLE,
    report=o.REPORT,
    method=o.METHOD,
    combine=o.COMBINE,
    combine_method=o.COMBINE_METHOD,
    rank_by=o.make_option(
        Literal["adjusted_auroc", "auroc", "auprc", "pauprc"],
        "The area to sort by.",
        default=constants.RANK_BY,
    ),
    against=o.make_option(
        str, "The model to compare the top ones with. By default the best.", metavar="ID"
    ),
    leading=o.make_option(
        int,
        "How many of the top rows get intervals and that comparison.",
        metavar="N",
        default=constants.TOP_MOTIF_COUNT,
    ),
    bootstrap=o.BOOTSTRAP,
    max_err=o.MAX_ERR,
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    **o.REGIONS,
    seed=o.SEED,
    threads=o.THREADS,
)
def evaluate_models(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan evaluate jaspar:TP73,TP53,FOS --positives example:tp73 --genome example:genome
    """
    ms.write_table(ms.evaluate(**arguments), output)
