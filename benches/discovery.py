"""Accuracy, stability and time of `discover`, compared with the baselines' results in the reference data.

Name cases to run fewer.
"""

import functools
import time
from unittest import mock

from harness import REFERENCE, load_chr20, print_header, print_row, run_cases

import numpy as np
import polars as pl

import motifscan as ms
from motifscan.discovery import alignments, fits, screens, summary
from motifscan.motifs.stack import compute_cosine_matrix

DATA = REFERENCE / "discovery"
BASELINES = pl.read_csv(DATA / "rivals.tsv", separator="\t")
# Each ChIP-seq set, and JASPAR's name of its factor.
FACTORS = {
    name: {"POU5F1": "POU5F1::SOX2", "TF40": "ESRRB"}.get(name, name)
    for name in sorted(path.parent.name for path in DATA.glob("*/test.shuf.fa.gz"))
}
# The number of columns by which the baselines' scorer lets a motif overhang a read or a probe.
OVERHANG = 5
# The test auROC of STREME 5.4.1, from the notes of the reference data.
STREME_CLIP = {"TIA1": 0.815, "ELAVL1": 0.853, "hnRNPL": 0.616}


@functools.cache
def load_sequences(name, partition):
    return ms.read_sequences(DATA / name / f"{partition}.fa.gz")


@functools.cache
def discover_motifs(name, count=1, seed=1):
    """Return the motifs discovered in a set, and the CPU seconds."""
    options = {"count": count, "seed": seed, "threads": 1}
    start_time = time.process_time()
    if name.startswith("pbm_"):
        motifs = ms.discover(DATA / name / "train.tsv.gz", kind="pbm", linker="CCTGTG", **options)
    elif name.startswith("selex_"):
        library, *cycles = sorted((DATA / name).glob("train.cycle*"))
        motifs = ms.discover(cycles, library, kind="selex", **options)
    elif name.startswith("big_"):
        peaks = load_sequences(name, "train.pos")
        ranks = peaks.names.str.extract(r"rank(\d+)").cast(int).to_numpy()
        motifs = ms.discover(peaks, signal=-ranks, **options)
    else:
        motifs = ms.discover(
            load_sequences(name, "train.pos"), load_sequences(name, "train.neg"), **options
        )
    return motifs, time.process_time() - start_time


def encode_sequences(sequence_strings, overhang):
    bases = np.frombuffer("".join(sequence_strings).upper().encode(), np.uint8).reshape(
        len(sequence_strings), -1
    )
    table = np.full(256, 4)
    table[list(b"ACGT")] = range(4)
    return np.pad(table[bases], [(0, 0), (overhang, overhang)], constant_values=4)


@functools.cache
def load_test_set(name, negatives):
    """Return the base codes of the positives and of the negatives."""
    if name.startswith("pbm_"):
        # pbm_Ar has only one array, on which motifs from ChIP-seq are tested.
        array = ms.read_array(min((DATA / name).glob("*.tsv.gz")), linker="CCTGTG")
        values, probes = array.intensities, encode_sequences(list(array.sequences), OVERHANG)
        bound = values >= min(values.mean() + 4 * values.std(), np.sort(values)[-50])
        return probes[bound], probes[~bound]
    name = name.removeprefix("big_").removesuffix("all")
    parts = "test.pos", "test.shuf" if negatives == "dinucleotide_shuffles" else "test.neg"
    overhang = OVERHANG * name.startswith("selex_")
    return [
        encode_sequences(list(load_sequences(name, partition)), overhang) for partition in parts
    ]


def compute_auroc(motifs, sets, pseudo_weight=1e-4):
    """Compute the first motif's auROC with the baselines' scorer, or 0.5 without motifs."""
    if not motifs:
        return 0.5
    odds = 4 * (motifs[0].probabilities + pseudo_weight) / (1 + 4 * pseudo_weight)

    def compute_occupancy(bases):
        total, windows = 0, bases.shape[1] - len(odds) + 1
        for strand in odds, odds[::-1, ::-1]:
            product = np.ones((len(bases), windows))
            for offset, column in enumerate(strand):
                product *= np.append(column, 1)[bases[:, offset : offset + windows]]
            total += product.sum(axis=1)
        return total

    return ms.metrics.auroc(*map(compute_occupancy, sets))


def get_baseline_result(tools, train, test, negatives, column="auroc_first"):
    rows = BASELINES.filter(
        pl.col("tool").is_in(tools), train=train, test=test, negatives=negatives
    )
    return rows[column].max()


@functools.cache
def load_known_motifs(name):
    return [m for m in ms.read_motifs("jaspar:vertebrates") if m.name.upper() == FACTORS[name]]


def compute_cosine(motifs, name):
    """Compute the cosine of the first motif to the nearest of JASPAR's matrices for the factor."""
    if not motifs:
        return 0.0
    return compute_cosine_matrix([motifs[0]], load_known_motifs(name)).max()


def print_table(columns, rows):
    print_header(*columns)
    values = []
    for label, *numbers in rows:
        values.append(numbers)
        print_row(label, *(f"{number:.3f}" for number in numbers))
    for label, average in ("mean", np.mean), ("median", np.median):
        print_row(label, *(f"{number:.3f}" for number in average(values, axis=0)))


def measure_chip():
    streme = ms.read_motifs(DATA / "motifs/streme.meme.gz")

    def measure_set(name):
        discovered, baseline = discover_motifs(name)[0], [streme[f"{name}.streme.1"]]
        yield name
        for negatives in "dinucleotide_shuffles", "genomic":
            yield compute_auroc(discovered, load_test_set(name, negatives))
            yield get_baseline_result(["streme"], name, name, negatives)
        yield from (compute_cosine(motifs, name) for motifs in (discovered, baseline))
        yield from (motifs[0].information if motifs else 0 for motifs in (discovered, baseline))

    measures = "shuffles", "genomic", "cosine", "bits"
    print_table(
        ["set", *(item for name in measures for item in (name, "STREME"))],
        map(measure_set, FACTORS),
    )


def measure_time():
    rows = (
        (
            name,
            discover_motifs(name, 3)[1],
            get_baseline_result(["streme"], name, name, "genomic", "cpu_s"),
        )
        for name in FACTORS
    )
    print_table(["CPU s, 3 motifs", "discover", "STREME"], rows)


def measure_clip():
    """Evaluate on RNA-binding proteins, on one strand."""
    print_header("set", "motif", "composition", "auROC", "STREME")
    for name, baseline in STREME_CLIP.items():
        train, test = (
            [
                REFERENCE / f"accuracy/data/clip/{name}.{part}.{label}.fa.gz"
                for label in ("pos", "neg")
            ]
            for part in ("train", "test")
        )
        motifs = ms.discover(*train, single_strand=True, count=1, known=None, threads=1)
        scores = (ms.score_matrix(motifs, path, method="occupancy")[:, 0] for path in test)
        is_composition = summary(motifs)["is_composition"].item()
        print_row(
            name, motifs[0].consensus, is_composition, f"{ms.metrics.auroc(*scores):.3f}", baseline
        )


def measure_rna_nulls(runs=40, count=500, length=100):
    """Run on one strand of random windows, against others and against shuffles."""
    print_header("one strand, against", "runs with an unlabelled motif", "only labelled", "runs")
    for label in "other random windows", "shuffles":
        flags = []
        for seed in range(runs):
            tiles = np.random.default_rng(seed).choice(240_000, 2 * count, replace=False)
            windows = [load_chr20()[start : start + length] for start in 1_000_000 + length * tiles]
            negatives = None if label == "shuffles" else windows[count:]
            motifs = ms.discover(
                windows[:count], negatives, single_strand=True, count=1, known=None, threads=1
            )
            flags += summary(motifs)["is_composition"].to_list()
        print_row(label, flags.count(False), flags.count(True), runs)


def measure_platforms():
    """Evaluate on PBM and SELEX test sets, and across platforms in each direction."""
    tests = BASELINES.filter(tool="streme").select(
        "train", "test", "negatives", "auroc_first", "cpu_s"
    )
    in_vitro = {
        subset: pl.col(subset).str.contains("^(pbm|selex)_") for subset in ("train", "test")
    }
    for label, predicate in {
        "in vitro to ChIP-seq": in_vitro["train"] & ~in_vitro["test"],
        "ChIP-seq to in vitro": ~in_vitro["train"] & in_vitro["test"],
        "in vitro": in_vitro["train"] & (pl.col("train") == pl.col("test")),
    }.items():
        rows = []
        for train, test, negatives, baseline, baseline_seconds in tests.filter(predicate).rows():
            motifs, cpu = discover_motifs(train)
            areas = [
                compute_auroc(motifs, load_test_set(test, negatives), weight)
                for weight in (1e-4, 0.01)
            ]
            rows.append((f"{train} to {test}", *areas, baseline, cpu, baseline_seconds))
        print_table([label, "auROC, +0.0001", "+0.01", "STREME", "CPU s", "STREME"], rows)


def measure_ranked():
    """Evaluate on the larger sets, with their ranks and without negatives."""

    def measure_set(name):
        yield name
        for negatives in "dinucleotide_shuffles", "genomic":
            yield compute_auroc(discover_motifs(name)[0], load_test_set(name, negatives))
            yield get_baseline_result(["dimont"], name, name, negatives)
        yield discover_motifs(name)[1]
        yield get_baseline_result(["dimont"], name, name, "genomic", "cpu_s")

    names = BASELINES.filter(pl.col("train").str.starts_with("big_"), tool="dimont")["train"]
    columns = "set", "shuffles", "Dimont", "genomic", "Dimont", "CPU s", "Dimont"
    print_table(columns, map(measure_set, names.unique().sort()))


def measure_seeds():
    def measure_set(name):
        sets = load_test_set(name, "dinucleotide_shuffles")
        areas = [compute_auroc(discover_motifs(name, seed=seed)[0], sets) for seed in range(1, 11)]
        return name, min(areas), max(areas), np.ptp(areas)

    print_table(["ten seeds", "min", "max", "range"], map(measure_set, FACTORS))


def measure_nulls(runs=20, count=1000, length=200):
    """Run on random windows of chromosome 20, in which any motif is false."""
    genome = {"chr20": load_chr20()}
    print_header(f"{count:,} random regions, against", "runs with a motif", "runs")
    false_counts = {"matched regions": 0, "other random regions": 0, "shuffles": 0}
    for seed in range(runs):
        starts = np.random.default_rng(seed).integers(1_000_000, 25_000_000, (2, count))
        first, second = (
            pl.DataFrame({"sequence": "chr20", "start": item, "end": item + length})
            for item in starts
        )
        for label, negatives in zip(false_counts, [None, second, "shuffle"], strict=True):
            false_counts[label] += len(
                ms.discover(first, negatives, genome=genome, count=1, threads=1)
            )
    for label, number in false_counts.items():
        print_row(label, number, runs)


def measure_level(runs=600, count=200, length=100):
    """Count how often two sets of random windows give a p-value at each level."""
    pvalues = []
    for seed in range(runs):
        tiles = np.random.default_rng(seed).choice(240_000, 2 * count, replace=False)
        windows = [load_chr20()[offset : offset + length] for offset in 1_000_000 + length * tiles]
        sets = windows[:count], windows[count:]
        motifs = ms.discover(*sets, count=1, max_pvalue=0.1, known=None, threads=1)
        pvalues += [float(motif.metadata["pvalue"]) for motif in motifs]
    print_header("level", "runs with a motif", "expected", "runs")
    for alpha in 0.1, 0.05, 0.01:
        print_row(alpha, sum(pvalue <= alpha for pvalue in pvalues), alpha * runs, runs)


def measure_settings():
    """Vary each constant in both directions, with cross-validation on the training files."""
    print_header("changed", "auROC, shuffles", "auROC, genomic", "cosine")
    print_row("nothing", *cross_validate())
    for module, name, values in [
        (fits, "PRIOR_SITES", [7.0, 60.0]),
        (fits, "PSEUDOCOUNT", [0.15, 1.0]),
        (alignments, "COLUMN_COST", [0.8, 3.0]),
        (alignments, "MIN_COLUMN_NATS", [0.01, 0.08]),
        (screens, "SHUFFLED_BASES", [60_000]),
    ]:
        for value in values:
            with mock.patch.object(module, name, value):
                print_row(f"{name} = {value}", *cross_validate())


def cross_validate(folds=3):
    results = []
    for name in FACTORS:
        sets = [list(load_sequences(name, partition)) for partition in ("train.pos", "train.neg")]
        for fold in range(folds):
            training = [[s for i, s in enumerate(subset) if i % folds != fold] for subset in sets]
            motifs = ms.discover(*training, count=1, known=None, threads=1)
            positives, negatives = (subset[fold::folds] for subset in sets)
            shuffles = list(ms.negatives(positives, copies=4))
            areas = (
                compute_auroc(motifs, [encode_sequences(positives, 0), encode_sequences(item, 0)])
                for item in (shuffles, negatives)
            )
            results.append([*areas, compute_cosine(motifs, name)])
    return [f"{mean:.4f}" for mean in np.mean(results, axis=0)]


if __name__ == "__main__":
    run_cases(globals())
