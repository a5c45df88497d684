from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "enrich",
    motifs=o.MOTIFS,
    more=o.EXTRA_SETS,
    positives=o.make_option(
        list[Path],
        "Sequences, regions with --genome, or genes with --annotation. Several "
        "sets are each tested against the rest.",
        metavar="FILE...",
        panel=o.Panel.INPUT,
        default=o.REQUIRED,
    ),
    negatives=o.NEGATIVES,
    **o.GENES,
    output=o.TABLE,
    report=o.REPORT,
    figure=o.make_extra_output("Also draw a heat map with logos: .pdf, .svg or .png."),
    save_sites=o.make_extra_output("Also list the regions or genes behind each independent motif."),
    by=o.make_option(
        str,
        "Test each label in this column against the rest, or the trend along its numbers.",
        metavar="COLUMN",
    ),
    bins=o.make_option(
        int,
        "Split the table into N bins, by the numbers in --by or else by the signal.",
        metavar="N",
    ),
    bin_edges=o.make_option(str, "Split it at these values instead.", metavar="A,B,..."),
    single_strand=o.SINGLE_STRAND,
    width=o.WINDOW,
    whole=o.WHOLE,
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    **o.REGIONS_WITHOUT_WIDTH,
    seed=o.SEED,
    threads=o.THREADS,
)
def compute_enrichment(
    positives: list[Path], more: list[Path] | None, output: Path | None, **arguments: Any
) -> None:
    """Example:
    motifscan enrich jaspar:vertebrates --positives example:tp73 --genome example:genome -o enriched.tsv
    """
    table = ms.enrich(positives=[*positives, *(more or ())], **arguments)
    ms.write_table(table, output)
