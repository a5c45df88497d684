"""The accuracy and speed of `patterns`, on one thread.

    python benches/patterns.py [baselines] [planted] [nulls] [instances] [relatives] [scale]

`scale` writes 100,000 regions of 1,000 bases to a temporary file, and runs only if named.
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import (
    REFERENCE,
    ROOT,
    load_chr20,
    measure_command,
    ms,
    print_header,
    print_row,
    run_cases,
)

import numpy as np
import polars as pl

from motifscan.alphabet import BASE_CODES
from motifscan.discovery.attributions.inputs import open_attributions
from motifscan.discovery.attributions.instances import call_instances
from motifscan.discovery.attributions.search import find_patterns
from motifscan.discovery.attributions.storage import load_patterns
from motifscan.discovery.attributions.tracks import Tracks
from motifscan.runtime.jobs import use_threads

sys.path.append(str(ROOT / "tests"))
import attribution_maps as maps

DATA, EXPECTED = REFERENCE / "attributions/data", REFERENCE / "attributions/expected"
PLANTED = DATA / "planted.regions.npz"
RELATIVES = (
    "SPI1", "GABPA", "FOS::JUN", "CREB1", "USF1", "MYC", "SOX2", "YY1", "FOXA1", "MEF2A",
    "ESRRA", "HNF4A", "SP1", "KLF4", "GATA1", "GATA1::TAL1", "IRF1", "IRF4", "CEBPB", "ATF4",
)  # fmt: skip


def load_tracks(name):
    files = DATA / f"{name}.shap.npz", DATA / f"{name}.ohe.npz"
    with open_attributions(
        *((PLANTED, None) if name == "planted" else files), None, None
    ) as loaded:
        return loaded.tracks


def build_tracks(codes, scores):
    offsets = np.arange(len(codes) + 1) * codes.shape[1]
    return Tracks(codes.ravel(), scores.astype(np.float32).ravel(), offsets)


def time_call(function, *arguments):
    start = time.process_time()
    with use_threads(1):
        result = function(*arguments)
    return result, f"{time.process_time() - start:.3f}"


def sample_codes(rng, count, length):
    genome = BASE_CODES[np.frombuffer(load_chr20().replace("N", "").encode(), np.uint8)] % 4
    windows = np.lib.stride_tricks.sliding_window_view(genome, length)
    if count * length > len(genome):
        return windows[rng.integers(len(windows), size=count)]
    return windows[rng.choice(len(genome) // length, count, replace=False) * length]


def print_recovery(label, tracks, expected, min_cosine, one_to_one=True):
    patterns, seconds = time_call(find_patterns, tracks)
    recovered = maps.count_recovered(
        expected, [p.contributions for p in patterns], min_cosine, one_to_one
    )
    print_row(label, seconds, len(patterns), f"{recovered} of {len(expected)}")


def measure_baselines():
    print_header("Maps", "CPU seconds", "Patterns", "TF-MoDISco's recovered, cosine 0.8")
    for name in ("legnet_hepg2", "bpnet_ctcf", "modisco_test"):
        expected = [p.contributions for p in load_patterns(EXPECTED / f"modisco.{name}.h5")]
        print_recovery(name, load_tracks(name), expected, 0.8, one_to_one=False)


def measure_planted():
    print_header("Maps", "CPU seconds", "Patterns", "Planted recovered, cosine 0.9")
    expected = [p.contributions for p in load_patterns(DATA / "planted.patterns.h5")]
    print_recovery("planted", load_tracks("planted"), expected, 0.9)


def measure_nulls():
    print_header("Null", "Sets", "Patterns")
    real = load_tracks("legnet_hepg2").scores.reshape(-1, 200)
    generators = {
        "noise": lambda rng, codes: maps.simulate_noise(rng, codes.shape),
        "noise, larger on G and C": lambda rng, codes: (
            maps.simulate_noise(rng, codes.shape) * np.where(np.isin(codes, [1, 2]), 1.5, 1)
        ),
        "noise, shifted by GC": lambda rng, codes: (
            maps.simulate_noise(rng, codes.shape) + np.where(np.isin(codes, [1, 2]), 0.03, -0.02)
        ),
        "real scores on other sequences": lambda rng, codes: rng.permutation(real)[: len(codes)],
    }
    for index, (label, generate) in enumerate(generators.items()):
        count = 0
        for seed in range(5):
            rng = np.random.default_rng([index, seed])
            codes = sample_codes(rng, 4000, 200)
            count += len(time_call(find_patterns, build_tracks(codes, generate(rng, codes)))[0])
        print_row(label, 5, count)


def measure_instances():
    print_header(
        "First 1,000 regions", "CPU seconds", "Instances", "Fi-NeMo's", "Recall, precision"
    )
    files = {
        "planted": DATA / "planted.patterns.h5",
        "legnet_hepg2": EXPECTED / "modisco.legnet_hepg2.h5",
    }
    for name, path in files.items():
        tracks = load_tracks(name)
        tracks = Tracks(tracks.codes, tracks.scores, tracks.offsets[:1001])
        instances, seconds = time_call(call_instances, tracks, load_patterns(path), 0.7, True)
        hits = maps.read_finemo_hits(EXPECTED / f"finemo.{name}.tsv.gz")
        accuracy = ""
        if name == "planted":
            sites = maps.read_planted_sites(DATA).filter(pl.col("index") < 1000)
            pairs = (sites, instances), (instances, sites)
            accuracy = ", ".join(f"{maps.compute_overlap_fraction(*pair):.3f}" for pair in pairs)
        shared = maps.compute_overlap_fraction(hits, instances)
        print_row(name, seconds, len(instances), f"{shared:.1%}", accuracy)


def simulate_relatives(rng, count, length, sites_per_region):
    """Plant 100 motifs: ten pairs of relatives, and others below a cosine of 0.85 to all."""
    jaspar = ms.read_motifs("jaspar:vertebrates")
    motifs = [jaspar.select(name)[0] for name in RELATIVES]
    matrices = [maps.build_contributions(m) * m.base_probabilities for m in motifs]
    for index in rng.permutation(len(jaspar)).tolist():
        motif = jaspar[index]
        matrix = maps.build_contributions(motif) * motif.base_probabilities
        is_candidate = len(motifs) < 100 and 7 <= motif.width <= 25
        if is_candidate and all(maps.compute_cosine(matrix, other) < 0.85 for other in matrices):
            motifs, matrices = [*motifs, motif], [*matrices, matrix]
    codes = sample_codes(rng, count, length)
    scores, _, matrices = maps.plant_sites(rng, codes, motifs, [1] * 100, sites_per_region, 0.7)
    return codes, scores, matrices


def measure_relatives():
    print_header("Maps", "CPU seconds", "Patterns", "Planted recovered, cosine 0.9")
    codes, scores, matrices = simulate_relatives(np.random.default_rng(0), 10_000, 500, 3)
    print_recovery("100 motifs, 10,000 x 500", build_tracks(codes, scores), matrices, 0.9)


def measure_scale():
    print_header("Maps", "Time and memory", "Patterns", "Planted recovered, cosine 0.9")
    codes, scores, matrices = simulate_relatives(np.random.default_rng(0), 100_000, 1000, 3)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        one_hot = maps.to_one_hot(codes)
        np.savez(directory / "ohe.npz", one_hot)
        np.savez(directory / "shap.npz", one_hot * scores.astype(np.float16)[:, None])
        del codes, scores, one_hot
        inputs = directory / "shap.npz", "--sequences", directory / "ohe.npz"
        usage = measure_command("patterns", *inputs, "-o", directory / "out", "--threads", 1)
        actual = [p.contributions for p in load_patterns(directory / "out/patterns.h5")]
    print_row("100,000 x 1,000", usage, len(actual), maps.count_recovered(matrices, actual, 0.9))


if __name__ == "__main__":
    run_cases(globals(), optional=["scale"])
