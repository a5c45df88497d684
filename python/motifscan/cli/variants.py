from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "variants",
    motifs=o.MODEL_LIST,
    vcf=o.make_argument(
        Path, "A VCF, summary statistics or BED with alleles; - is standard input.", "VCF"
    ),
    genome=o.REQUIRED_GENOME,
    aliases=o.ALIASES,
    skip_missing=o.SKIP_MISSING,
    annotation=o.ANNOTATION,
    output=o.TABLE,
    report=o.REPORT,
    per_variant=o.make_switch(
        "Give one row for each allele, with its strongest effects by motif cluster.",
        "--per-variant",
        panel=o.Panel.OUTPUT,
    ),
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    threads=o.THREADS,
)
def score_variants(output: Path | None, **arguments: Any) -> None:
    r"""Example:
    printf 'chr20_piece\t199744\tv1\tT\tA\n' > variants.vcf
    motifscan variants jaspar:vertebrates variants.vcf --genome example:chr20
    """
    ms.write_table(ms.variant_batches(**arguments), output, threads=arguments["threads"])
