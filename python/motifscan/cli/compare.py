from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "compare",
    motifs=o.MOTIFS,
    others=o.make_argument(
        str, "Motifs to compare them with. By default, each other.", "[OTHERS]", default=None
    ),
    output=o.TABLE,
    report=o.REPORT,
    method=o.make_option(
        Literal["cosine", "jaccard", "columns"],
        "The cosine of the matrices, shared k-mers, or a test on columns.",
        default=constants.COMPARISON,
    ),
    pvalue=o.make_option(
        float,
        "For jaccard, the p-value at which k-mers are recognised.",
        metavar="P",
        default=constants.JACCARD_PVALUE,
    ),
    top=o.make_option(int, "Keep the N most similar for each motif.", metavar="N"),
    single_strand=o.ALIGNMENT_STRANDS,
    **o.SELECTION,
    seed=o.SEED,
    threads=o.THREADS,
)
def compare_motifs(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan compare hocomoco:GATA1 jaspar:vertebrates --top 3
    """
    ms.write_table(ms.compare(**arguments), output)
