from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "cluster",
    motifs=o.MOTIF_LIST,
    output=o.TABLE,
    save=o.make_extra_output("Write a merged motif for each cluster to this file."),
    report=o.REPORT,
    similarity=o.make_option(
        float,
        "The mean cosine from which two clusters join.",
        metavar="X",
        default=constants.CLUSTER_SIMILARITY,
    ),
    single_strand=o.ALIGNMENT_STRANDS,
    **o.SELECTION,
    threads=o.THREADS,
)
def cluster_motifs(output: Path | None, **arguments: Any) -> None:
    """Example:
    motifscan cluster jaspar:vertebrates --save merged.meme -o clusters.tsv
    """
    ms.write_table(ms.cluster(**arguments), output)
