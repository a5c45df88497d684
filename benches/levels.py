"""Scans and best hits at one SIMD level, compared with another build and lightmotif. About 15 minutes.

    python benches/levels.py OTHER/.venv/bin/python [--level avx2] [CASE ...]

Each timing runs in a separate process and includes setup. lightmotif supports at most AVX2.
A build that ignores MOTIFSCAN_SIMD runs at the best level of the CPU, so it is rejected
unless that is the requested level.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from harness import REFERENCE, load_chr20, ms, print_header, print_row, time_isolated

import numpy as np
from baselines import build_queries, compute_weights
from isolated.common import time_job


def load_jaspar():
    return ms.read_motifs("jaspar:vertebrates")


def load_hocomoco():
    return ms.read_motifs("hocomoco:core")


def load_shuffled():
    """Return JASPAR with the columns of each motif in random order, which leaves no compact core."""
    rng = np.random.default_rng(1)
    return [motif.replace(matrix=rng.permutation(motif.matrix)) for motif in load_jaspar()]


def load_ctcf():
    return [load_jaspar()["MA0139.2"]]


def load_ten():
    return load_jaspar()[5::102]


def load_hundred():
    return load_jaspar()[5::10][:100]


def slice_chr20(base_count=None):
    return lambda: [load_chr20()[1_000_000:][:base_count] if base_count else load_chr20()]


def load_ecoli():
    return [ms.read_sequences(REFERENCE / "quality/data/ecoli_k12_genome.fa.gz")[0]]


def split_chr20(count, min_length, max_length=None):
    """Return a loader of evenly spaced subsequences of the p arm of chr20."""

    def load_subsequences():
        step = min(25_000_000 // count, 1000)
        starts = 1_000_000 + step * np.arange(count)
        lengths = np.random.default_rng(1).integers(
            min_length, (max_length or min_length) + 1, count
        )
        ends = starts + lengths
        return [load_chr20()[start:end] for start, end in zip(starts, ends, strict=True)]

    return load_subsequences


@dataclass
class Scan:
    label: str
    load_motifs: Callable
    load_sequences: Callable
    pvalue: float = 1e-4

    def time_motifscan(self, motifs, sequences):
        return time_job(
            lambda: ms.scan(motifs, sequences, pvalue=self.pvalue, threads=1), timeout=20
        )

    def time_baseline(self, motifs, sequences):
        queries = build_queries(motifs, self.pvalue)
        return time_isolated("lightmotif", "scan", queries=queries, sequence="N".join(sequences))


@dataclass
class BestHits:
    label: str
    load_motifs: Callable
    load_sequences: Callable

    def time_motifscan(self, motifs, sequences):
        return time_job(lambda: ms.score_matrix(motifs, sequences, threads=1))

    def time_baseline(self, motifs, sequences):
        # The baseline needs equal-length sequences that are no shorter than any motif.
        lengths = {len(sequence) for sequence in sequences}
        if len(lengths) > 1 or min(lengths) < max(motif.width for motif in motifs):
            return float("nan")
        weights = compute_weights(motifs)
        return time_isolated(
            "lightmotif", "score", weights=weights, sequences=sequences, method="best"
        )


CASES = {
    "jaspar": Scan("JASPAR, chr20", load_jaspar, slice_chr20()),
    "shuffled": Scan("JASPAR with shuffled columns, chr20", load_shuffled, slice_chr20()),
    "hocomoco": Scan("HOCOMOCO, chr20", load_hocomoco, slice_chr20()),
    "coli": Scan("JASPAR, E. coli", load_jaspar, load_ecoli),
    "one": Scan("1 motif, chr20", load_ctcf, slice_chr20()),
    "ten": Scan("10 motifs, chr20", load_ten, slice_chr20()),
    "hundred": Scan("100 motifs, chr20", load_hundred, slice_chr20()),
    "reads": Scan("JASPAR, a million 40 bp reads", load_jaspar, split_chr20(1_000_000, 40)),
    "one-reads": Scan("1 motif, a million 40 bp reads", load_ctcf, split_chr20(1_000_000, 40)),
    "loose": Scan("JASPAR, 2 Mb, 1e-3", load_jaspar, slice_chr20(2_000_000), 1e-3),
    "strict": Scan("JASPAR, 10 Mb, 1e-5", load_jaspar, slice_chr20(10_000_000), 1e-5),
    "best": BestHits("best hits, JASPAR, 5,000 x 200 bp", load_jaspar, split_chr20(5000, 200)),
    "best-hocomoco": BestHits(
        "best hits, HOCOMOCO, 5,000 x 200 bp", load_hocomoco, split_chr20(5000, 200)
    ),
    "best-one": BestHits("best hits, 1 motif, 5,000 x 200 bp", load_ctcf, split_chr20(5000, 200)),
    "best-ten": BestHits("best hits, 10 motifs, 5,000 x 200 bp", load_ten, split_chr20(5000, 200)),
    "best-mixed": BestHits(
        "best hits, JASPAR, 2,000 x 50-950 bp", load_jaspar, split_chr20(2000, 50, 950)
    ),
    "best-reads": BestHits(
        "best hits, JASPAR, 20,000 x 20-40 bp", load_jaspar, split_chr20(20_000, 20, 40)
    ),
}


def run_python(python, level, *arguments):
    """Return the stdout of `python` with MOTIFSCAN_SIMD set to `level`."""
    environment = os.environ | {"MOTIFSCAN_SIMD": level}
    return subprocess.check_output([python, *arguments], env=environment, text=True).strip()


def get_simd_level(python, level):
    """Return a build's level under the cap `level`, or the CPU's best if it cannot report one."""
    # Released builds name the function `simd_level`.
    getter = "getattr(_core, 'get_simd_level', getattr(_core, 'simd_level', str))"
    script = f"from motifscan import _core; print({getter}())"
    return run_python(python, level, "-c", script) or run_python(sys.executable, "", "-c", script)


def require_level(baseline, level):
    for python in (sys.executable, baseline):
        if (actual := get_simd_level(python, level)) != level:
            sys.exit(f"{python} runs at SIMD level {actual}; expected {level}")


def compare_builds(baseline, level, names):
    require_level(baseline, level)
    print_header(
        f"CPU seconds at {level}", "this", "baseline", "lightmotif", "x baseline", "x lightmotif"
    )
    runs = [(sys.executable, "motifscan"), (baseline, "motifscan"), (sys.executable, "baseline")]
    for name in names:
        current, previous, lightmotif = (
            float(run_python(python, level, __file__, "--time", implementation, baseline, name))
            for python, implementation in runs
        )
        print_row(
            CASES[name].label,
            current,
            previous,
            lightmotif,
            previous / current,
            lightmotif / current,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", help="the python of the build to compare with")
    parser.add_argument("cases", nargs="*", help=f"all by default: {', '.join(CASES)}")
    parser.add_argument("--level", default="avx2")
    parser.add_argument("--time", choices=["motifscan", "baseline"], help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if options.time:
        case = CASES[options.cases[0]]
        print(getattr(case, f"time_{options.time}")(case.load_motifs(), case.load_sequences()))
    else:
        compare_builds(options.baseline, options.level, options.cases or CASES)
