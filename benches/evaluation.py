"""Occupancy, ERR tables, pairs and curves. About 8 minutes; name cases to run fewer."""

import harness
from harness import REFERENCE, compare_timings, load_chr20, print_header, print_row, time_isolated

import numpy as np
from baselines import compute_weights
from isolated.common import time_job
from sklearn import metrics

import motifscan as ms

JASPAR = ms.read_motifs("jaspar:vertebrates")
DATA = REFERENCE / "pairs/data"


def measure_scores():
    sequences = [load_chr20()[start : start + 200] for start in range(1_000_000, 6_000_000, 1000)]
    for motifs, label in [(JASPAR, "JASPAR"), ([JASPAR["MA0139.2"]], "1 motif")]:
        weights = compute_weights(motifs)
        compare_timings(
            f"occupancy, {label}, 5,000 x 200 bp; lightmotif",
            lambda motifs=motifs: ms.score_matrix(motifs, sequences, method="occupancy", threads=1),
            time_isolated(
                "lightmotif", "score", weights=weights, sequences=sequences, method="occupancy"
            ),
        )


def measure_tables():
    promoters = ms.read_sequences(DATA / "promoters_human_500bp.fa.gz")
    hocomoco = ms.read_motifs(DATA / "hocomoco12_core.pcm.gz")
    weights = compute_weights(hocomoco)
    calibration_seconds = compare_timings(
        "ERR tables, HOCOMOCO v12, 10 Mb; lightmotif",
        lambda: ms.calibrate(hocomoco, promoters, threads=1),
        time_isolated("lightmotif", "calibrate", weights=weights, sequences=list(promoters)),
    )
    calibration = ms.calibrate(hocomoco, promoters)
    sets = DATA / "ar_peaks.fa.gz", DATA / "ar_background.fa.gz"
    cpu_seconds = time_job(lambda: ms.pairs(hocomoco, *sets, calibration=calibration, threads=1))
    print_row(
        "its million pairs on the AR peaks; those tables",
        cpu_seconds,
        calibration_seconds,
        f"costs {cpu_seconds / calibration_seconds:.1f}x",
    )


def measure_curves():
    rng = np.random.default_rng(1)
    positives, negatives = rng.normal(1, 1, 2_000_000), rng.normal(0, 1, 8_000_000)
    labels, all_scores = (
        np.arange(10_000_000) < len(positives),
        np.concatenate([positives, negatives]),
    )
    compare_timings(
        "auROC of 10 million; scikit-learn",
        lambda: ms.metrics.auroc(positives, negatives),
        time_job(lambda: metrics.roc_auc_score(labels, all_scores)),
    )
    compare_timings(
        "average precision of 10 million; scikit-learn",
        lambda: ms.metrics.average_precision(positives, negatives),
        time_job(lambda: metrics.average_precision_score(labels, all_scores)),
    )


if __name__ == "__main__":
    print_header("Job; baseline", "motifscan", "baseline", "ratio")
    harness.run_cases(globals())
