import itertools
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from simulation import (
    format_fasta,
    generate_sequences,
    get_chip_paths,
    implant_sites,
    reverse_complement,
    simulate_contrast,
)

import motifscan as ms
from motifscan.models.svm import Kernel, KernelSvm

LSGKM_AUROC = {
    **{"GABPA": 0.974, "REST": 0.992, "FOXA1": 0.986, "CTCFL": 0.933},
    **{"SP1": 0.922, "MYC": 0.825, "ARID3A": 0.899, "NFE2": 0.992},
}


def list_kmers(sequence, length, both_strands=True):
    strands = [sequence, reverse_complement(sequence)] if both_strands else [sequence]
    kmers = (s[offset : offset + length] for s in strands for offset in range(len(s) - length + 1))
    return [kmer for kmer in kmers if "N" not in kmer]


def count_shared(first, second, kernel):
    """Count the gapped k-mers that two sequences share, over all pairs of k-mers."""
    length, first_kmers = kernel.word_length, list_kmers(first, kernel.word_length, False)
    pairs = itertools.product(first_kmers, list_kmers(second, length, kernel.both_strands))
    differences = (sum(map(str.__ne__, *pair, strict=False)) for pair in pairs)
    return sum(
        math.comb(length - m, kernel.informative) for m in differences if m <= kernel.mismatches
    )


def compute_cosine(first, second, kernel):
    norms = count_shared(first, first, kernel) * count_shared(second, second, kernel)
    return count_shared(first, second, kernel) / math.sqrt(norms)


def count_features(sequence, model):
    """Count each feature of a linear model, keyed by its weight index."""
    informative, counts = model.kernel.informative, Counter()
    for kmer in list_kmers(sequence, model.kernel.word_length, model.kernel.both_strands):
        for mask_index, mask in enumerate(model.masks):
            codes = ["ACGT".index(base) for offset, base in enumerate(kmer) if mask >> offset & 1]
            high, low = (sum((c >> bit & 1) << i for i, c in enumerate(codes)) for bit in (1, 0))
            counts[(mask_index << informative | high) << informative | low] += 1
    return counts


@pytest.mark.parametrize("name", ["t0", "t1", "t2", "t3", "t4", "t5", "t2_l10k6_norc"])
def test_lsgkm_model_scores_match_gkmpredict(reference, name):
    directory = reference / "learning/data/lsgkm_models"
    expected = pl.read_csv(directory / f"{name}.scores.tsv.gz", separator="\t", has_header=False)
    table = ms.score(directory / f"{name}.model.txt.gz", directory / "test.fa.gz")
    assert table["motif"].unique().to_list() == [name]
    np.testing.assert_allclose(table["score"], expected[:, 1], rtol=0, atol=1e-5)


@pytest.mark.parametrize("kernel", range(6))
def test_svm_training_matches_lsgkm(reference, kernel):
    directory = reference / "learning/data/lsgkm_models"
    rbf_options = {"cost": 10, "gamma": 2} if kernel in (3, 5) else {}
    paths = directory / "train.pos.fa.gz", directory / "train.neg.fa.gz"
    expected = pl.read_csv(directory / f"t{kernel}.scores.tsv.gz", separator="\t", has_header=False)
    scores = ms.train.svm(*paths, kernel=kernel, **rbf_options).predict(directory / "test.fa.gz")
    # Both solvers stop at a tolerance of 1e-3.
    np.testing.assert_allclose(scores, expected[:, 1], rtol=0, atol=2e-3)


@pytest.mark.parametrize("factor", LSGKM_AUROC)
def test_default_svm_matches_lsgkm_accuracy(reference, factor):
    model = ms.train.svm(*get_chip_paths(reference, factor, "train"))
    actual = ms.metrics.auroc(*map(model.predict, get_chip_paths(reference, factor, "test")))
    assert actual >= LSGKM_AUROC[factor] - 0.005


@pytest.mark.parametrize("seed", range(25))
def test_kernel_svm_matches_naive_kernel(seed):
    rng = np.random.default_rng(seed)
    length = 12 if seed == 0 else int(rng.integers(2, 11))
    informative = int(rng.integers(1, length + 1))
    kernel = Kernel(
        "gkm_cnt", length, informative, int(rng.integers(length - informative + 1)), seed % 3 > 0
    )
    # A skewed composition makes near matches common.
    sequences = [
        sequence[: rng.integers(14, 40)]
        for sequence in generate_sequences(rng, 6, 40, (0.45, 0.05, 0.05, 0.45))
    ]
    sequences[0] += "N" + sequences[4]
    sequences[5] = "A" * 20 + "NN" + sequences[5]
    supports, coefficients = sequences[:3], rng.normal(size=3)
    model = KernelSvm(kernel, ms.read_sequences(supports), coefficients, 0.5)
    expected = (
        np.array([[compute_cosine(t, s, kernel) for s in supports] for t in sequences])
        @ coefficients
    )
    np.testing.assert_allclose(model.predict(sequences), expected + 0.5, atol=1e-5)
    # `importance` uses the k-mer index, whereas `predict` uses the lookup table.
    sums = (
        model.importance(sequences)
        .group_by("sequence", maintain_order=True)
        .agg(pl.sum("importance"))
    )
    np.testing.assert_allclose(sums["importance"], expected, atol=1e-9)


def test_kernel_solver_matches_libsvm():
    from sklearn.svm import SVC

    positives, negatives = (
        [sequence[:16] for sequence in sequences[:n]]
        for sequences, n in zip(simulate_contrast(1), (8, 14), strict=True)
    )
    options = {"word_length": 6, "informative": 4, "cost": 2, "positive_weight": 1.5}
    model = ms.train.svm(positives, negatives, kernel="gkm_cnt", tolerance=1e-6, **options)
    gram = np.array(
        [
            [count_shared(a, b, model.kernel) for b in positives + negatives]
            for a in positives + negatives
        ]
    )
    gram = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    estimator = SVC(C=2, kernel="precomputed", class_weight={1: 1.5}, tol=1e-6)
    estimator.fit(gram, [1] * 8 + [0] * 14)
    np.testing.assert_allclose(
        model.predict(positives + negatives), estimator.decision_function(gram), atol=1e-4
    )


@pytest.mark.parametrize("single_strand", [False, True])
def test_linear_solver_matches_liblinear(single_strand):
    from sklearn.svm import LinearSVC

    positives, negatives = simulate_contrast(2, 20)
    options = {"word_length": 6, "informative": 4, "masks": 5, "single_strand": single_strand}
    model = ms.train.svm(positives, negatives, tolerance=1e-5, **options)
    rows = np.zeros((40, len(model.weights)))
    for row, sequence in zip(rows, positives + negatives, strict=True):
        counts = count_features(sequence, model)
        row[list(counts)] = np.divide(
            list(counts.values()), count_shared(sequence, sequence, model.kernel) ** 0.5
        )
    np.testing.assert_allclose(
        model.predict(positives + negatives), rows @ model.weights + model.bias, atol=1e-5
    )
    rows *= (15 / 5 / (2 - single_strand)) ** 0.5
    estimator = LinearSVC(loss="hinge", intercept_scaling=0.1**0.5, tol=1e-7, max_iter=10**5)
    estimator.fit(rows, [1] * 20 + [0] * 20)
    np.testing.assert_allclose(
        model.predict(positives + negatives), estimator.decision_function(rows), atol=1e-3
    )


@pytest.mark.parametrize("kernel", [None, 2, 5])
def test_svm_file_is_invariant_to_threads_and_cache(tmp_path, kernel):
    for threads, cache in (1, 1000), (3, 1):
        model = ms.train.svm(
            *simulate_contrast(3, 350), kernel=kernel, threads=threads, cache=cache
        )
        model.save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("kernel", [None, 2, 3, 4])
def test_importance_sums_to_score_and_peaks_at_site(rng, kernel):
    model = ms.train.svm(*simulate_contrast(4), kernel=kernel)
    left, right = generate_sequences(rng, 2, 25)
    sequences = {
        "site": left + "TGACGTCATC" + right,
        "broken": left.lower() + "TGACATCATCN" + right,
    }
    table = model.importance(sequences)
    site, mutant = table.partition_by("sequence")
    baseline = model.bias + (np.exp(-1) * model.coefficients.sum() if kernel == 3 else 0)
    sums = [part["importance"].sum() + baseline for part in (site, mutant)]
    np.testing.assert_allclose(sums, model.predict(sequences), atol=1e-5)
    assert set(site.top_k(8, by="importance")["position"]) <= set(range(25, 35))
    assert mutant[29, "G"] == max(mutant.select(*"ACGT").row(29)) > mutant[29, "importance"]
    assert mutant.row(35)[2:] == ("N", 0, 0, 0, 0, 0)


def test_importance_of_regions_has_genome_coordinates(example_sequence):
    regions = pl.DataFrame({"sequence": ["chr20_piece"], "start": [500], "end": [530]})
    table = ms.train.svm(*simulate_contrast(4)).importance(regions, genome="example:chr20")
    assert table["position"].to_list() == list(range(500, 530))
    assert "".join(table["base"]) == example_sequence[500:530].upper()


@pytest.mark.parametrize("kernel", [None, 3, 4])
def test_variants_computes_delta_svm(rng, kernel):
    model = ms.train.svm(*simulate_contrast(5), kernel=kernel)
    sequence = "TGACGTCATC".join(generate_sequences(rng, 2, 20))
    rows = [
        (24, "G", "A"),
        (22, "ACG", "A"),
        (23, "C", "CTT"),
        (0, sequence[0], reverse_complement(sequence[0])),
    ]
    frame = pl.DataFrame(rows, schema=["position", "ref", "alt"], orient="row")
    frame, genome = frame.with_columns(sequence=pl.lit("c")), {"c": sequence}
    table = ms.variants(model, frame, genome=genome)
    total = [
        model.predict(
            list_kmers(sequence[:offset] + alt + sequence[offset + len(ref) :], 11, False)
        ).sum()
        for offset, ref, alt in [(0, "", ""), *rows]
    ]
    np.testing.assert_allclose(table["change"], np.subtract(total[1:], total[0]), atol=1e-4)
    assert table["change"][0] < 0
    assert table["ref_pvalue"].null_count() == 4
    motif = ms.Motif.from_sites(["TGACGTCATC"], "site")
    mixed, motif_only = (ms.variants(m, frame, genome=genome) for m in ([model, motif], motif))
    assert mixed.columns == motif_only.columns
    assert mixed["motif"].to_list() == ["site", "svm"] * 3 + ["svm"]
    assert mixed.filter(motif="site").rows() == motif_only.rows()
    assert ms.variants(model, frame.clear(), genome=genome).columns == motif_only.columns


def test_svm_handles_short_ambiguous_and_overlong_sequences():
    positives, negatives = simulate_contrast(6, 20)
    with pytest.warns(ms.MotifscanWarning, match="left out 2 of 22 positives"):
        model = ms.train.svm([*positives, "ACGT", "N" * 50], [*negatives, "ACGT" * 100])
    scores = model.predict(
        ["", "ACGTACGTAC", "N" * 30, positives[0], reverse_complement(positives[0]).lower()]
    )
    assert np.isnan(scores[:3]).all()
    assert scores[3] == pytest.approx(scores[4], abs=1e-6)
    assert scores[3] > model.threshold == 0
    with pytest.raises(ms.InputError, match="at most 100,000"):
        model.predict(["A" * 100_001])


@pytest.mark.parametrize(
    ("positive_count", "negative_count", "message"),
    [(20, 0, "negatives are empty"), (2, 20, "at least 5 positives")],
)
def test_svm_rejects_small_classes(positive_count, negative_count, message):
    positives, negatives = simulate_contrast(6, 20)
    with pytest.raises(ms.InputError, match=message):
        ms.train.svm(positives[:positive_count], negatives[:negative_count])


@pytest.mark.parametrize("kernel", [None, 2])
def test_svm_scores_identical_classes_near_zero(kernel):
    positives, _ = simulate_contrast(7, 10)
    assert np.abs(ms.train.svm(positives, positives, kernel=kernel).predict(positives)).max() < 0.2


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": "6"}, {"word_length": 13}, {"informative": 12}, {"mismatches": 2}),
        *({"kernel": 2, "mismatches": 5}, {"cost": 0}, {"masks": 0}, {"id": "a\tb"}),
    ],
    ids=str,
)
def test_svm_rejects_invalid_options(options):
    with pytest.raises(ms.UsageError):
        ms.train.svm(*simulate_contrast(8, 10), **options)


def test_svm_command_writes_model_usable_by_other_commands(cli, write, rng):
    write("train.fa", format_fasta(simulate_contrast(9)[0]))
    write("test.fa", format_fasta(implant_sites(rng, generate_sequences(rng, 50), "TGACGTCATC")))
    assert cli("train", "svm", "--positives", "train.fa", "-o", "creb.model").code == 0
    table = cli("evaluate", "creb.model", "--positives", "test.fa").table
    assert table["motif"].to_list() == ["creb"]
    assert table["auroc"][0] > 0.95
    command = "train", "svm", "--positives", "train.fa", "--format", "lsgkm", "-o"
    assert cli(*command, "creb.model.txt", "--kernel", "4").code == 0
    assert cli("score", "creb.model.txt", "test.fa").table["score"].min() > -0.5
    cli(*command, "other.txt").assert_error(2, "needs a --kernel")
    cli(*command[:4], "-o", "absent/creb.model").assert_error(1, "absent/creb.model")
