from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o

PSEUDO_WEIGHT = o.make_shared_option(
    float, "pseudo_weight", "X", panel=o.Panel.MOTIFS, default=constants.PSEUDO_WEIGHT
)


@o.declare_command(
    "peaks",
    motifs=o.MODEL,
    peaks=o.make_argument(list[Path], "Files of peaks, such as narrowPeak.", "PEAKS..."),
    output=o.TABLE,
    report=o.REPORT,
    genome=o.REQUIRED_GENOME,
    preset=o.make_option(
        Literal["corrected", "codebook", "orenstein"],
        "The set of protocol defaults.",
        default=constants.PRESET,
    ),
    protocols=o.make_option(
        list[str],
        "flanks, pseudo_roc or centrality. Repeatable. By default all.",
        "--protocol",
        metavar="NAME",
    ),
    top=o.make_option(
        int,
        f"Use the N strongest peaks; {constants.PEAK_COUNT} by default.",
        metavar="N",
        panel=o.Panel.REGIONS,
    ),
    flanks=o.make_option(Literal["both", "downstream"], "The negatives; by default both."),
    file_order=o.make_switch(
        "Pseudo-ROC and centrality take the file's first peaks.", "--file-order"
    ),
    overhang=o.make_switch("Pseudo-ROC counts sites that hang over an end.", "--overhang"),
    pseudo_weight=PSEUDO_WEIGHT._replace(default=constants.PEAK_PSEUDO_WEIGHT),
    site_score=o.make_option(
        float,
        "The bits that a site needs for centrality.",
        metavar="S",
        default=constants.SITE_SCORE,
    ),
    **o.omit_options(o.REGIONS, "genome", "width", "top", "strict"),
    **o.SELECTION,
    combine=o.COMBINE,
    combine_method=o.COMBINE_METHOD,
    threads=o.THREADS,
)
def benchmark_peaks(output: Path | None, **arguments: Any) -> None:
    """Summits against flanks, pseudo-ROC and centrality, on ChIP-seq or GHT-SELEX peaks.

    Example:
    motifscan study example demo
    motifscan benchmark peaks jaspar:CTCF,GATA3 demo/CTCF.peaks.tsv --genome demo/genome.fa.gz
    """
    ms.write_table(ms.benchmark.peaks(**arguments), output)


@o.declare_command(
    "selex",
    motifs=o.MODEL,
    reads=o.READS,
    output=o.TABLE,
    report=o.REPORT,
    flank5=o.make_option(str, "The constant bases before the insert.", metavar="SEQ", default=""),
    flank3=o.make_option(str, "The constant bases after it.", metavar="SEQ", default=""),
    flank_length=o.make_option(
        int, "How many of each are scored.", metavar="N", default=constants.FLANK_LENGTH
    ),
    sample=o.SAMPLE,
    split=o.make_option(
        Literal["train", "test"], "Use a third of the reads (test) or the others (train)."
    ),
    preset=o.make_option(
        Literal["corrected", "codebook"],
        "codebook splits by record, which separates the copies of a read.",
        default=constants.PRESET,
    ),
    negatives=o.make_option(
        Path, "Inserts to use instead of shuffles.", metavar="FILE", panel=o.Panel.INPUT
    ),
    pseudo_weight=PSEUDO_WEIGHT,
    dataset=o.make_option(str, "The experiment's name in the table.", metavar="NAME"),
    **o.SELECTION,
    combine=o.COMBINE,
    combine_method=o.COMBINE_METHOD,
    seed=o.SEED,
    threads=o.THREADS,
)
def benchmark_selex(output: Path | None, **arguments: Any) -> None:
    """The best-scoring reads against their shuffles, on HT-SELEX or SMiLE-Seq.

    Example:
    motifscan study example demo
    motifscan benchmark selex jaspar:CTCF,GATA3 demo/GATA3.cycle*.fa.gz
    """
    ms.write_table(ms.benchmark.selex(**arguments), output)


@o.declare_command(
    "pbm",
    motifs=o.MODEL,
    arrays=o.ARRAYS,
    output=o.TABLE,
    report=o.REPORT,
    **o.LINKER,
    threshold=o.make_option(
        float, "The intensity of a positive. By default the mean + 4 sd.", metavar="X"
    ),
    pearson=o.make_switch("Also correlate over all probes.", "--pearson"),
    pseudo_weight=PSEUDO_WEIGHT,
    **o.SELECTION,
    combine=o.COMBINE,
    combine_method=o.COMBINE_METHOD,
    threads=o.THREADS,
)
def benchmark_pbm(output: Path | None, **arguments: Any) -> None:
    """The most intense probes against the rest, on protein-binding microarrays.

    Example:
    motifscan study example demo
    motifscan benchmark pbm jaspar:CEBPB demo/CEBPB.array.tsv
    """
    ms.write_table(ms.benchmark.pbm(**arguments), output)
