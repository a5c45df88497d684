"""Accuracy and time of discovery and the trained models.

Name cases to run fewer.
"""

from functools import partial

import harness
from harness import REFERENCE, compare_timings, load_chr20, print_header, print_row, time_isolated

import numpy as np
import polars as pl
from isolated.common import time_job

import motifscan as ms

LEARNING = REFERENCE / "learning"
FACTORS = ["GABPA", "REST", "FOXA1", "CTCFL", "SP1", "MYC", "ARID3A"]


def read_sets(factor, partition):
    negative_kind = "genomic" if factor == "NFE2" else "other"
    prefix = LEARNING / "data" / factor / partition
    return [ms.read_sequences(f"{prefix}.{label}.fa.gz") for label in ("pos", negative_kind)]


def compute_test_auroc(model, factor):
    sets = read_sets(factor, "test")
    return ms.metrics.auroc(*(ms.score_matrix(model, s, method="occupancy")[:, 0] for s in sets))


def get_published_auroc(factor, method):
    table = pl.read_csv(LEARNING / "expected/metrics.tsv", separator="\t", null_values="NA")
    is_genomic = pl.col("train_negatives", "test_negatives").is_in(["other", "genomic"])
    return table.filter(pl.all_horizontal(is_genomic), tf=factor, method=method)["auroc"].item()


def print_with_mean(rows):
    values = []
    for label, *numbers in rows:
        values.append(numbers)
        print_row(label, *(f"{number:.3f}" for number in numbers))
    print_row("mean", *(f"{number:.4f}" for number in np.mean(values, axis=0)))


def measure_discover():
    def measure_factor(factor):
        sets = read_sets(factor, "train")
        return (
            factor,
            get_published_auroc(factor, "streme_sumocc"),
            compute_test_auroc(ms.discover(*sets, count=1), factor),
            compute_test_auroc(ms.discover(*sets, count=1, dinucleotide=True), factor),
            *(time_job(lambda n=n: ms.discover(*sets, count=n, threads=1)) for n in (1, 3)),
        )

    print_header("set", "STREME", "discover", "dinucleotide", "s, 1 motif", "s, up to 3")
    print_with_mean(map(measure_factor, FACTORS))


def measure_svm():
    def measure_factor(factor):
        models = (ms.train.svm(*read_sets(factor, "train"), kernel=kernel) for kernel in (None, 2))
        aurocs = (compute_test_auroc(model, factor) for model in models)
        return factor, get_published_auroc(factor, "lsgkm"), *aurocs

    print_header("set", "LS-GKM", "linear", "kernel 2")
    print_with_mean(map(measure_factor, [*FACTORS, "NFE2"]))


def measure_baseline():
    """Compare with gkmsvm-lite. motifscan's training time includes building its lookup table."""
    positives, negatives = map(list, read_sets("GABPA", "train"))
    test_sequences = list(ms.read_sequences(LEARNING / "data/GABPA/test.other10.fa.gz"))
    weighted = {"M": 50, "H": 50}
    print_header("1,000 + 1,000 x 101 bp", "motifscan s", "gkmsvm-lite s", "ratio")
    for kernel, options in [(None, {}), (2, {}), (3, {}), (4, weighted)]:

        def train_model(kernel=kernel):
            model = ms.train.svm(positives, negatives, kernel=kernel, threads=1)
            model.predict(positives[:1], threads=1)
            return model

        inputs = {
            "positives": positives,
            "negatives": negatives,
            "kernel_type": kernel or 2,
            **options,
        }
        label = f"train, {'default' if kernel is None else f'kernel {kernel}'}"
        compare_timings(label, train_model, time_isolated("gkmsvm", "train", **inputs))
        if kernel is None:
            continue
        ms.train.write_lsgkm(train_model(), path := "model.txt")
        sample = test_sequences[:500] if kernel == 3 else test_sequences
        predict = partial(ms.read_model(path).predict, sample, threads=1)
        inputs = {"model_path": path, "sequences": sample, "expected": predict()}
        label = f"score {len(sample):,}, kernel {kernel}"
        compare_timings(label, predict, time_isolated("gkmsvm", "predict", **inputs))


def simulate_sets(count, length=300):
    """Sample windows of chr20. Every second positive gets a CTCF site."""
    rng, sequence = np.random.default_rng(1), load_chr20()[1_000_000:26_000_000].upper()
    starts = rng.integers(len(sequence) - length, size=2 * count)
    windows = [sequence[start : start + length] for start in starts]
    cumulative = ms.read_motifs("jaspar:MA0139.2")[0].probabilities.cumsum(axis=1)
    for i in range(0, count, 2):
        codes = (rng.random((len(cumulative), 1)) > cumulative[:, :3]).sum(axis=1)
        site = "".join("ACGT"[code] for code in codes)
        offset = rng.integers(length - len(site))
        windows[i] = windows[i][:offset] + site + windows[i][offset + len(site) :]
    return windows[:count], windows[count:]


def measure_scale():
    print_header("whole command, 1 thread", "sequences of 300 bp", "CPU s", "peak MB")
    for count in (5_000, 50_000):
        for path, sequences in zip(["pos.fa", "neg.fa"], simulate_sets(count), strict=True):
            ms.read_sequences(sequences).write(path)
        for job, output in [("discover --count 1", "motifs.meme"), ("train svm", "svm.model")]:
            command_line = f"{job} --positives pos.fa --negatives neg.fa --threads 1 -o {output}"
            cpu, _, peak = harness.measure_command(*command_line.split())
            print_row(job, f"{count:,} + {count:,}", cpu, round(peak))


if __name__ == "__main__":
    harness.run_cases(globals())
