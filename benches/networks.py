"""Data for the comparison of networks with the SVM, and the time of training on a CPU.

`python benches/networks.py sets FILE.npz` writes the sets and the default SVM's auROC on each,
for `benches/gpu.py accuracy`. `python benches/networks.py time` trains on 5,000 peaks.
"""

import sys
import tempfile
from pathlib import Path

from harness import REFERENCE, load_chr20, measure_command, print_header, print_row

import numpy as np

import motifscan as ms
from motifscan import _core
from motifscan.runtime.jobs import create_job
from motifscan.train.network_training import load_candidate_motifs

FACTORS = ["GABPA", "REST", "FOXA1", "CTCFL", "SP1", "MYC", "ARID3A"]
PEAK_FILES = {factor: REFERENCE / f"learning/data/{factor}/ranked_all.fa.gz" for factor in FACTORS}
PEAK_FILES["ZNF143"] = REFERENCE / "discovery/big_ZNF143all/train.pos.fa.gz"
LENGTH, PEAK_COUNT, SIZES, MIN_TEST_COUNT = 101, 6500, (1000, 5000), 550
BASE_CODES = np.full(256, 4, np.uint8)
BASE_CODES[list(b"ACGTacgt")] = [0, 1, 2, 3] * 2


def encode_rows(text):
    codes = BASE_CODES[np.frombuffer(text.encode(), np.uint8)]
    rows = codes[: len(codes) // LENGTH * LENGTH].reshape(-1, LENGTH)
    return rows[(rows < 4).all(1)]


def decode_rows(rows):
    letters = np.frombuffer(b"ACGT", np.uint8)[rows]
    return ms.read_sequences([row.tobytes().decode() for row in letters])


def drop_shared(rows, reference):
    """Drop the rows that share a 20-mer with `reference`."""
    cores = decode_rows(reference).core, decode_rows(rows).core
    return rows[np.array(_core.compute_shared_fractions(*cores, 20, create_job())) == 0]


def match_gc(positives, pool, rng):
    """Draw a row of `pool` for each positive, from its bin of three G or C, while any remain."""
    pool = rng.permutation(pool)
    targets, bins = (((rows == 1) | (rows == 2)).sum(1) // 3 for rows in (positives, pool))
    matches = [pool[bins == index][:count] for index, count in enumerate(np.bincount(targets))]
    return rng.permutation(np.concatenate(matches))


def build_sets(name, positives, negatives):
    """Yield the arrays of each size. All sizes have one test set."""
    classes = [
        np.split(rows, [min(max(SIZES), len(rows) - MIN_TEST_COUNT)])
        for rows in (positives, negatives)
    ]
    tests = [drop_shared(test, np.concatenate([c[0] for c in classes])) for _, test in classes]
    for size in SIZES:
        training = [rows[:size] for rows, _ in classes]
        svm = ms.train.svm(*map(decode_rows, training), threads=1)
        auroc = ms.metrics.auroc(*(svm.predict(decode_rows(test), threads=1) for test in tests))
        print_row(name, *map(len, training), *map(len, tests), auroc)
        labels = np.repeat([True, False], list(map(len, training)))
        arrays = {"train": np.concatenate(training), "labels": labels, "svm": auroc}
        arrays |= {"positives": tests[0], "negatives": tests[1]}
        yield from ((f"{name} {size}/{key}", value) for key, value in arrays.items())


def write_sets(path):
    rng, windows = np.random.default_rng(1), encode_rows(load_chr20())
    peaks = {
        name: encode_rows("".join(ms.read_sequences(file))) for name, file in PEAK_FILES.items()
    }
    motifs = (motif.trim_to(19).probabilities for motif in load_candidate_motifs())
    margins = ((matrix, (19 - len(matrix)) // 2, (20 - len(matrix)) // 2) for matrix in motifs)
    arrays = {"motifs": [np.pad(m, ((a, b), (0, 0)), constant_values=0.25) for m, a, b in margins]}
    print_header("set", "positives", "negatives", "test positives", "test negatives", "SVM")
    for factor, rows in peaks.items():
        positives = rng.permutation(rows[:PEAK_COUNT])
        others = np.concatenate([peaks[name][:12_000] for name in peaks if name != factor])
        for kind, pool in {"peaks": drop_shared(others, rows), "chr20": windows}.items():
            arrays.update(build_sets(f"{factor} {kind}", positives, match_gc(positives, pool, rng)))
    np.savez_compressed(path, **arrays)


def time_training():
    with tempfile.TemporaryDirectory() as directory:
        peaks, model = Path(directory, "peaks.fa"), Path(directory, "network.model")
        ms.read_sequences(list(ms.read_sequences(PEAK_FILES["SP1"]))[:5000]).write(peaks)
        options = "--positives", peaks, "-o", model, "--device", "cpu", "--threads", 2
        print_header("CPU, s", "wall, s", "MB")
        print_row(*measure_command("train", "neural", *options))


if __name__ == "__main__":
    {"sets": write_sets, "time": time_training}[sys.argv[1]](*sys.argv[2:])
