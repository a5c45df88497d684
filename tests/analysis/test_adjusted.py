"""The adjusted test: calibration on null data and power on real data."""

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import motifscan as ms
from motifscan.datasets.splits import group_duplicates
from motifscan.sequences.composition import Composition
from motifscan.stats.adjusted import Adjustment, QuantileBins


@pytest.fixture(scope="module")
def genome():
    return ms.read_sequences("example:genome")


def sample_regions(rng, genome, count, widths):
    """Sample non-overlapping regions."""
    starts = rng.choice(len(genome[0]) // 500 - 1, count, replace=False) * 500
    return pl.DataFrame({"chrom": genome.names[0], "start": starts, "end": starts + widths})


def count_significant(table):
    return (table["qvalue"] < 0.05).sum()


def test_score_test_matches_fisher_without_covariates(rng):
    bound = np.arange(3000) < 600
    indicators = rng.random((20, 3000)) < 0.05 + bound * np.linspace(0, 0.2, 20)[:, None]
    adjustment = Adjustment.from_covariates(bound, np.empty((3000, 0)))
    actual = adjustment.run_score_test(QuantileBins.from_scores(indicators.astype(float)))
    expected = np.array(
        [stats.hypergeom.sf(m[bound].sum() - 1, 3000, m.sum(), 600) for m in indicators]
    )
    np.testing.assert_allclose(stats.norm.logsf(actual.z), np.log(expected), rtol=0.02, atol=0.2)


def test_score_test_matches_logistic_regression_with_covariates(rng):
    covariates = rng.normal(size=(20_000, 3))
    bound = rng.random(20_000) < 1 / (1 + np.exp(-covariates @ [0.5, -0.3, 0]))
    indicators = rng.random((9, 20_000)) < 1 / (1 + np.exp(2 - covariates[:, 0] - 0.06 * bound))
    probabilities = (
        LogisticRegression(alpha=1e-9).fit(covariates, bound).predict_proba(covariates)[:, 1]
    )
    z, w = np.c_[np.ones(20_000), covariates], probabilities * (1 - probabilities)
    cross = indicators * w @ z
    variance = indicators @ w - (cross @ np.linalg.inv(z.T * w @ z) * cross).sum(axis=1)
    adjustment = Adjustment.from_covariates(bound, covariates)
    actual = adjustment.run_score_test(QuantileBins.from_scores(indicators.astype(float)))
    np.testing.assert_allclose(
        actual.z, indicators @ (bound - probabilities) / np.sqrt(variance), atol=0.05
    )


def test_composition_counts_only_acgt():
    composition = Composition(ms.Sequences(["acgNCGuu", "", "CNG"]))
    assert composition.length.tolist() == [7, 0, 2]
    assert composition.gc == pytest.approx([4 / 7, 0, 1])
    assert composition.cpg == pytest.approx([2 / 7, 0, 0])


@pytest.mark.parametrize("difference", ["length", "all lengths", "gc", "replicates"])
def test_evaluate_finds_no_motif_in_null_sets(jaspar, genome, rng, difference):
    regions = sample_regions(rng, genome, 2400, rng.integers(100, 300, 2400))
    positives, negatives = regions[:1200], regions[1200:]
    if difference == "length":
        positives = positives.with_columns(pl.col("end") + 50)
    elif difference == "all lengths":
        negatives = negatives.with_columns(end=pl.col("start") + 450)
    elif difference == "gc":
        gc = Composition(ms.read_sequences(regions, genome=genome)).gc + rng.normal(0, 0.1, 2400)
        positives, negatives = (
            regions.filter(gc > np.median(gc)),
            regions.filter(gc <= np.median(gc)),
        )
    else:
        positives = pl.concat(
            positives[:400].with_columns(pl.col("start", "end") + n) for n in (0, 9, 20)
        )
    strings = [list(ms.read_sequences(subset, genome=genome)) for subset in (positives, negatives)]
    for table in (
        ms.evaluate(jaspar, positives, negatives, genome=genome, leading=0),
        ms.evaluate(jaspar, *strings, leading=0),
    ):
        assert count_significant(table) == 0
        assert table["adjusted_auroc"].mean() == pytest.approx(0.5, abs=0.01)


def test_evaluate_gives_zero_pauprc_on_random_dna(jaspar, rng):
    positives, negatives = (
        [naive.generate_sequence(rng, 200) for _ in range(2000)] for _ in range(2)
    )
    assert ms.evaluate(jaspar[::4], positives, negatives, leading=0)["pauprc"].abs().max() < 0.08


def test_evaluate_gives_shuffle_pvalues_only_on_request(cli, genome, rng, tmp_path):
    ms.read_sequences(sample_regions(rng, genome, 300, 200), genome=genome).write(tmp_path / "p.fa")
    ranked = cli("evaluate", "jaspar:CTCF,SP1", "--positives", "p.fa")
    assert (ranked.table["pvalue"].count(), "--negatives shuffle" in ranked.stderr) == (0, True)
    tested = cli("evaluate", "jaspar:CTCF,SP1", "--positives", "p.fa", "--negatives", "shuffle")
    assert tested.table["qvalue"].null_count() == 0
    assert tested.table["auroc"].to_list() == ranked.table["auroc"].to_list()


def test_copy_groups_merges_copies_but_not_tiles_or_adapters(rng):
    text, adapter = naive.generate_sequence(rng, 60_000), naive.generate_sequence(rng, 60)
    distinct = [text[start : start + 150] + adapter for start in range(0, 60_000, 200)]
    reverse = distinct[7][::-1].translate(str.maketrans("ACGT", "tgca"))
    groups = group_duplicates(ms.Sequences([*distinct, text[230:380], reverse, "ACGT", "ACGT"]))
    assert groups.tolist() == [*range(300), 1, 7, 302, 302]
    tiles = ms.read_sequences(
        [f"c:{start}-{start + 100}" for start in range(0, 400, 50)], genome={"c": text}
    )
    assert group_duplicates(tiles).tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


@pytest.mark.filterwarnings("ignore:found 1")
def test_negatives_match_cpg_content(genome, rng):
    regions = ms.read_sequences(sample_regions(rng, genome, 3000, 200), genome=genome)
    cpg_rich = regions.take(np.argsort(-Composition(regions).cpg)[:150])
    expected = Composition(cpg_rich).cpg.mean()
    drawn = [ms.negatives(cpg_rich, method="gc", copies=1, cpg=cpg) for cpg in (True, False)]
    matched, unmatched = (Composition(subset).cpg.mean() for subset in drawn)
    assert matched == pytest.approx(expected, rel=0.05)
    assert unmatched < 0.85 * expected


TOP_FAMILIES = {
    "GM12878_SPI1": "SPI", "HepG2_CEBPB": "CEBP", "HepG2_CTCF": "CTCF", "HepG2_FOXA1": "FOX",
    "HepG2_HNF4A": "HNF4|RXR", "HepG2_JUND": "JUN|FOS", "HepG2_MAFK": "MAF", "HepG2_REST": "REST",
    "HepG2_MAX": "MAX|MYC|MXI1|CLOCK", "K562_CEBPB": "CEBP", "K562_CTCF": "CTCF",
}  # fmt: skip


def test_evaluate_ranks_bound_family_first_on_real_peaks(jaspar, reference, chr20):
    directory, genome = reference / "scanning/data/peaks", ms.Sequences({"chr20": chr20})
    for name, family in TOP_FAMILIES.items():
        peaks = directory / f"{name}.chr20.narrowPeak.gz"
        table = ms.evaluate(jaspar, peaks, genome=genome, leading=0)
        assert table["name"].cast(pl.String).str.contains(f"(?i){family}")[0], name
    cells = [directory / f"{cell}_CTCF.chr20.narrowPeak.gz" for cell in ("K562", "HepG2")]
    contrast = ms.evaluate(jaspar, *cells, genome=genome, leading=0)
    assert contrast.filter(pl.col("qvalue") < 0.05)["name"].to_list() == ["CTCF"] * 3


def test_adjustment_memory_is_linear_in_sequence_count(rng):
    bound = np.arange(2_000_000) % 2 == 0
    assert Adjustment.from_covariates(
        bound, rng.normal(size=(len(bound), 2))
    ).information_fraction == pytest.approx(1, abs=0.01)
