from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "artifacts",
    motifs=o.MOTIFS,
    output=o.TABLE,
    report=o.REPORT,
    catalogue=o.CATALOGUE,
    flanks=o.make_option(
        list[str], "An adapter with its barcode. Repeatable.", "--flank", metavar="SEQ"
    ),
    similarity=o.make_option(
        float,
        "The minimum Jaccard index of an artifact.",
        metavar="J",
        default=constants.ARTIFACT_SIMILARITY,
    ),
    pvalue=o.make_option(
        float, "The largest p-value of a hit in a flank.", metavar="P", default=constants.PVALUE
    ),
    **o.SELECTION,
    threads=o.THREADS,
)
def flag_artifacts(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan artifacts jaspar:CTCF,GATA3 --flank ACGACGCTCTTCCGATCT
    """
    ms.write_table(ms.artifacts(**arguments), output)
