"""The accuracy of `variants` against measured effects, with the defaults.

python benches/variant_effects.py [motifs] [models]
"""

import sys

from harness import REFERENCE, ROOT, ms, print_header, print_row, run_cases

sys.path.append(str(ROOT / "tests"))
from measured_variants import compute_direction_auroc, compute_mpra_correlation

DATA = REFERENCE / "attributions/data"
CTCF_PAIRS, DSQTL_PAIRS = DATA / "asb_ctcf.tsv.gz", DATA / "dsqtl.tsv.gz"


def measure_motifs():
    print_header("Score", "CTCF, direction auROC", "dsQTL, direction auROC", "MPRA, r")
    jaspar = ms.read_motifs("jaspar:vertebrates")
    for column in ("effect_size", "effect_size_sum"):
        print_row(
            column,
            compute_direction_auroc(jaspar["MA0139.2"], CTCF_PAIRS, column),
            compute_direction_auroc(jaspar, DSQTL_PAIRS, column),
            compute_mpra_correlation(jaspar, DATA, column),
        )


def measure_models():
    print_header("SVM trained on", "Test", "Accuracy")
    genome = REFERENCE / "scanning/data/GRCh37_chr20.fa.gz"
    peaks = REFERENCE / "scanning/data/peaks/HepG2_CTCF.chr20.narrowPeak.gz"
    model = ms.train.svm(peaks, genome=genome, width=100)
    print_row("HepG2 CTCF peaks", "CTCF", compute_direction_auroc(model, CTCF_PAIRS, "change"))
    model = ms.train.svm(DATA / "mpra_k562.pos.fa.gz", DATA / "mpra_k562.neg.fa.gz")
    print_row("K562 lentiMPRA", "MPRA", compute_mpra_correlation(model, DATA, "change"))


if __name__ == "__main__":
    run_cases(globals())
