import itertools
import math

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats

import motifscan as ms
from motifscan.analysis.quality.evalue import compute_log_tail

pytestmark = pytest.mark.filterwarnings("ignore:leave-one-out is undefined")


@pytest.fixture(scope="module")
def data(reference):
    return reference / "quality/data"


@pytest.fixture(scope="module")
def expected(reference):
    directory = reference / "quality/expected"
    return lambda name: pl.read_csv(
        directory / name, separator="\t", null_values="NA", infer_schema_length=None
    )


@pytest.fixture(scope="module")
def motifs(data):
    return ms.read_motifs([data / "study_motifs.tf.gz", data / "mouse_motifs.tf.gz"])


def assess_reference(
    data, motifs, order, sequences="lexa_chip_chip", background="ecoli_upstream", **options
):
    model = data / f"{background}_order{order}.oligos.gz"
    return ms.assess(
        motifs, data / f"{sequences}.fa.gz", background=model, **{"permutations": 0} | options
    )


def test_theoretical_distribution_is_within_exact_bounds(data, expected, motifs):
    for (background, order), rows in expected("pvalues.tsv").group_by("background", "order"):
        curves = assess_reference(
            data, motifs.select(*rows["motif"]), order, background=background
        ).distributions
        fractions = {(m, s): p for m, _, _, s, p in curves.filter(curve="theoretical").rows()}
        for motif, _, _, weight, _, low, high in rows.rows():
            assert low * 0.98 <= fractions.get((motif, weight), 0) <= high * 1.02, (
                motif,
                order,
                weight,
            )


def test_descriptors_match_rsat(data, expected):
    for (file,), rows in expected("descriptors.tsv").group_by("file"):
        table = assess_reference(data, data / f"{file}.tf.gz", 0).table
        assert (
            table.select("width", "sites", "distinct_sites", "consensus").rows()
            == rows.drop("file", "motif", "ic").rows()
        )
        np.testing.assert_allclose(table["information"], rows["ic"], atol=1e-3)


@pytest.mark.parametrize(("order", "rule"), list(itertools.product(range(3), ["paper", "dedup"])))
def test_site_scores_and_fprs_match_reference(data, expected, motifs, order, rule):
    assessment = assess_reference(data, motifs[:10], order, cross_validation=rule)
    scores = {(m, c, site): score for m, _, c, score, *_, site in assessment.roc.rows()}
    for row in expected("site_scores.tsv").iter_rows(named=True):
        for curve, column in [("sites", f"score_m{order}"), ("loo", f"loo_{rule}_m{order}")]:
            actual = scores.get((row["motif"], curve, row["site"]))
            assert actual == pytest.approx(row[column], abs=2e-3)
    table = {row["motif"]: row for row in assessment.table.iter_rows(named=True)}
    for motif, _, kind, percent, _, _, fpr in expected("fpr.tsv").filter(order=order).rows():
        if kind in ("sites", f"loo_{rule}"):
            assert table[motif]["loo_" * (kind != "sites") + f"fpr{percent}"] == pytest.approx(
                fpr, rel=0.03
            )


def test_empirical_distribution_matches_rsat(data, expected, motifs):
    for (sequences, background, order), rows in expected("scans.tsv").group_by(
        "sequences", "background", "order"
    ):
        assessment = assess_reference(
            data, [motifs[m] for m in rows["motif"]], order, sequences, background
        )
        assert assessment.table["windows"].to_list() == rows["windows"].to_list()
        np.testing.assert_allclose(assessment.table["best_score"], rows["best_score"], atol=2e-3)
        np.testing.assert_allclose(assessment.table["mnwd"], rows["mnwd"], atol=0.01)
        fractions = {
            (m, s): p for m, _, _, s, p in assessment.distributions.filter(curve="empirical").rows()
        }
        for motif, _, _, _, windows, *counts, _, _, _ in rows.rows():
            actual = [fractions.get((motif, score), 0) * windows for score in (0, 5, 10, 15)]
            assert actual == pytest.approx(counts, abs=3 + 1e-6)


def test_quality_matches_published_table(data, expected, motifs):
    table = ms.quality(motifs[:10], data / "ecoli_k12_upstream.fa.gz", order=0)
    rows = {row["motif"]: row for row in table.iter_rows(named=True)}
    for row in expected("paper_comparison.tsv").filter(table=1).iter_rows(named=True):
        for kind, percent in itertools.product(["sites", "loo"], [50, 90, 100]):
            actual = rows[row["motif"]]["loo_" * (kind == "loo") + f"fpr{percent}"]
            if (row["motif"], kind) == ("NanR", "loo"):
                assert actual is None
            else:
                assert actual == pytest.approx(row[f"{kind}{percent}_paper"], rel=0.15)
    assert [rows[m]["verdict"] for m in ("CysB", "HipB", "CRP", "FNR")] == ["over-fitted"] * 2 + [
        "sound"
    ] * 2


def test_evalue_matches_published_lexa_value(data, motifs):
    prior = [0.296739, 0.202174, 0.173913, 0.327174]
    table = ms.quality(
        motifs["LexA"],
        data / "lexa_chip_chip.fa.gz",
        background=prior,
        pseudo_frequency=0,
        source_lengths=40,
    )
    assert 10 ** table["log10_evalue"][0] == pytest.approx(8.0e-48, rel=0.06)
    assert table["information"][0] == pytest.approx(10.40, abs=0.005)


def test_log_tail_matches_enumeration():
    prior = np.array([0.3, 0.2, 0.15, 0.35])
    columns = np.array([c for c in itertools.product(range(6), repeat=4) if sum(c) == 5])
    ratios = (columns * np.log(np.maximum(columns, 1) / (5 * prior))).sum(axis=1)
    probabilities = stats.multinomial.pmf(columns, 5, prior)
    sums = (ratios[:, None, None] + ratios[:, None] + ratios).ravel()
    products = (probabilities[:, None, None] * probabilities[:, None] * probabilities).ravel()
    for ratio in np.quantile(sums, [0, 0.3, 0.9, 0.999, 1], method="nearest"):
        actual = math.exp(compute_log_tail(ratio, 5, 3, prior))
        assert (
            products[sums >= ratio - 1e-9].sum() * 0.98
            <= actual
            <= products[sums >= ratio - 0.015].sum() * 1.02
        )


def compute_weight(frequencies, background, kmer):
    """Compute the paper's weight, for a Markov chain without pseudo-frequency."""
    order, total = background.order, 0.0
    for j, base in enumerate(kmer):
        kmer_frequencies = background.reduce_order(min(j, order)).to_dict()
        context = kmer[max(j - order, 0) : j]
        total += math.log(
            frequencies[j, "ACGT".index(base)]
            / kmer_frequencies[context + base]
            * sum(kmer_frequencies[context + b] for b in "ACGT")
        )
    return total


@pytest.mark.parametrize("order", range(5))
def test_distributions_match_enumeration(rng, order):
    motif, background = (
        naive.generate_motif(rng, 5),
        ms.Background(rng.dirichlet([8] * 4 ** (order + 1))),
    )
    strings = [
        naive.generate_sequence(rng, n) + "N" + naive.generate_sequence(rng, 70) for n in range(12)
    ]
    curves = ms.assess(motif, strings, background=background, pseudo_frequency=0).distributions
    prior = background.frequencies.reshape(-1, 4).sum(axis=0)
    frequencies = (motif.counts + prior) / (motif.counts.sum(axis=1, keepdims=True) + 1)
    kmers = list(map("".join, itertools.product("ACGT", repeat=5)))
    tables = [background.reduce_order(m).frequencies.reshape(-1, 4) for m in range(order + 1)]
    codes, probabilities = naive.enumerate_kmer_codes(5), np.ones(1024)
    for j in range(5):
        m = min(j, order)
        context = codes[:, j - m : j] @ 4 ** np.arange(m)[::-1]
        probabilities *= tables[m][context, codes[:, j]] / tables[m][context].sum(axis=1)
    scores = np.log(frequencies[np.arange(5), codes].prod(axis=1) / probabilities)
    assert scores[77] == pytest.approx(compute_weight(frequencies, background, kmers[77]))
    tail, theory = (
        naive.make_survival_function(scores, probabilities),
        curves.filter(curve="theoretical"),
    )
    assert (theory["share"] >= tail(theory["score"] + 0.03) * (1 - 1e-9)).all()
    assert (theory["share"] <= tail(theory["score"] - 0.03) * (1 + 1e-9)).all()
    by_kmer = dict(zip(kmers, scores, strict=True))
    strands = [s for text in strings for s in (text, naive.reverse_complement(text))]
    observed = np.array(
        [by_kmer[s[i : i + 5]] for s in strands for i in range(len(s)) if s[i : i + 5] in by_kmer]
    )
    tail, empirical = (
        naive.make_survival_function(observed, np.full(len(observed), 1 / len(observed))),
        curves.filter(curve="empirical"),
    )
    assert (empirical["share"] >= tail(empirical["score"] + 1e-4) - 1e-12).all()
    assert (empirical["share"] <= tail(empirical["score"] - 1e-4) + 1e-12).all()


def test_theoretical_far_tail_matches_binomial():
    """Each of the 26 columns is a Bernoulli trial, so the tail is binomial."""
    motif = ms.Motif.from_counts([[20, 0, 0, 0]] * 26)
    theory = ms.assess(
        motif, ["ACGT" * 20], background="uniform", permutations=0
    ).distributions.filter(curve="theoretical")
    match, miss = math.log(4 * 20.25 / 21), math.log(1 / 21)
    for hits in (26, 25, 23, 20):
        fraction = theory.filter(pl.col("score") < hits * match + (26 - hits) * miss - 0.1)[
            "share"
        ][0]
        assert fraction == pytest.approx(stats.binom.sf(hits - 1, 26, 0.25), rel=1e-9)


def test_quality_assigns_expected_verdicts(rng, ctcf):
    random_strings = [naive.generate_sequence(rng, 500) for _ in range(400)]
    bound = [
        text[:200] + ctcf.consensus + text[200:] for text in random_strings[:60]
    ] + random_strings[60:]
    skewed = [naive.generate_sequence(rng, 500, [0.12, 0.38, 0.38, 0.12]) for _ in range(400)]
    table = ms.quality(ctcf, [random_strings, bound, skewed])
    assert table["verdict"].to_list() == ["not enriched", "enriched", "not enriched"]
    assert table["sites"].null_count() == table["loo_fpr50"].null_count() == 3
    assert ms.quality(ctcf, skewed, background="uniform")["verdict"][0] == "background does not fit"
    assert ms.quality([ctcf, "iupac:AAAAAAAA"], random_strings)["too_simple"].to_list() == [
        False,
        True,
    ]
    assert table.equals(
        ms.quality(["jaspar:SP1", ctcf], [random_strings, bound, skewed], threads=1)[-3:]
    )


def test_kfold_excludes_held_out_sites(rng):
    sites = [naive.generate_sequence(rng, 8) for _ in range(7)]
    motif, strings = ms.Motif.from_sites(sites + sites[:2]), [naive.generate_sequence(rng, 100)]
    by_rule = {
        rule: ms.assess(motif, strings, cross_validation=rule, folds=7).roc
        for rule in ("dedup", "kfold")
    }
    assert by_rule["dedup"].equals(by_rule["kfold"])
    held_out = ms.assess(
        motif, strings, cross_validation="kfold", folds=2, background="uniform"
    ).roc.filter(curve="loo")
    for site, score in held_out.select("site", "score").rows():
        training_sets = (c for n in (3, 4) for c in itertools.combinations(set(sites) - {site}, n))
        scores = [
            sum(
                math.log(
                    (4 * [s[j] for s in training_sites].count(site[j]) + 1)
                    / (len(training_sites) + 1)
                )
                for j in range(8)
            )
            for training_sites in training_sets
        ]
        assert np.isclose(scores, score).any()


def test_quality_reports_degenerate_input(cli, write, rng):
    write("s.fa", f">s\n{naive.generate_sequence(rng, 3000)}\n")
    write("same.fa", ">a\nACGTAC\n>b\nacgtac\n")
    write("unequal.fa", ">a\nACGTAC\n>b\nACGTA\n")
    run = cli("quality", "iupac:ACGTAC", "--sequences", "s.fa", "--sites", "same.fa")
    assert "single distinct site" in run.stderr
    assert run.table.select("sites", "loo_fpr50", "verdict").row(0) == (2, None, "over-fitted")
    cli("quality", "iupac:ACGTAC", "--sequences", "s.fa", "--sites", "unequal.fa").assert_error(
        1, "lengths 5, 6"
    )
    cli("quality", "iupac:ACGTAC", "--sequences", "s.fa", "--order", 4).assert_error(
        1, "order of at most 3"
    )


def test_rebuild_recovers_planted_sites(rng, cli, tmp_path):
    kmer, sites = "TGACCTTGAACC", []
    for i in range(40):
        site = "".join(base if rng.random() < 0.93 else "A" for base in kmer)
        text = naive.generate_sequence(rng, i % 9) + site + naive.generate_sequence(rng, 14 - i % 9)
        sites.append(naive.reverse_complement(text) if i % 3 == 0 else text)
    ms.read_sequences(sites).write(tmp_path / "sites.fa")
    ms.read_sequences([naive.generate_sequence(rng, 2000) + site for site in sites]).write(
        tmp_path / "s.fa"
    )
    options = [
        "--width",
        6,
        "--width",
        12,
        "--width",
        24,
        "--save",
        "m.transfac",
        "--report",
        "r.html",
    ]
    table = cli("rebuild", "sites.fa", "--sequences", "s.fa", "sites.fa", *options).table
    assert (len(table), table["width"][0], table["verdict"][0]) == (12, 12, "sound")
    saved = ms.read_motifs(tmp_path / "m.transfac")
    assert (saved[0].consensus, len(saved[0].sites)) == (kmer, 40)
    cli("quality", "m.transfac", "--sequences", "s.fa", "--curves", "c.parquet")
    assert set(pl.read_parquet(tmp_path / "c.parquet")["plot"]) == {"distribution", "roc", "nwd"}
