import math

import numpy as np
import polars as pl
import pytest
import simulation

import motifscan as ms
from motifscan.analysis.sites import compute_central_probabilities
from motifscan.curation.taxa import identify_collection
from motifscan.stats.adjusted import Adjustment, QuantileBins, run_log_rank_test
from motifscan.stats.multiple_testing import (
    adjust_benjamini_hochberg,
    adjust_log10_benjamini_hochberg,
)

GATA, AP1 = "AGATAAGA", "ATGACTCAT"
MOTIFS = "jaspar:MA0476.2,MA0036.4,MA0139.2"


def implant_at(sequences, pattern, start):
    return [text[:start] + pattern + text[start + len(pattern) :] for text in sequences]


def mutate(rng, text, rate):
    return "".join(rng.choice(list("ACGT")) if rng.random() < rate else base for base in text)


def get_names(table):
    return table["name"].cast(pl.String).str.to_uppercase().to_list()


def test_central_motif_outranks_more_enriched_uniform_motif(rng):
    positives = simulation.implant_sites(
        rng, simulation.generate_sequences(rng, 600, 200), AP1, fraction=0.7
    )
    positives[:200] = implant_at(positives[:200], GATA, 96)
    table = ms.enrich(MOTIFS, positives, simulation.generate_sequences(rng, 600, 200))
    assert get_names(table)[:2] == ["GATA2", "FOS"]
    assert table["independent"].to_list() == [1, 2, None]
    assert table["z"][0] < table["z"][1]
    assert table["central_z"][1] < 3 < 10 < table["central_z"][0]
    assert table["rank_score"][0] == pytest.approx(table["z"][0] + 2 * (table["central_z"][0] - 3))
    assert table["signal_z"].count() == 0


def test_motif_of_strong_peaks_outranks_more_enriched_motif(rng):
    sequences = simulation.generate_sequences(rng, 1200, 200)
    sequences[:600] = simulation.implant_sites(rng, sequences[:600], AP1, fraction=0.6)
    sequences[:200] = simulation.implant_sites(rng, sequences[:200], GATA)
    starts = 200 * np.arange(1200)
    regions = pl.DataFrame(
        {"sequence": "chr1", "start": starts, "end": starts + 200, "signal": 1e6 - starts}
    )
    table = ms.enrich(MOTIFS, regions[:600], regions[600:], genome={"chr1": "".join(sequences)})
    assert get_names(table)[:2] == ["GATA2", "FOS"]
    assert table["z"][0] < table["z"][1]
    assert table["signal_z"][1] < 3 < 8 < table["signal_z"][0]


@pytest.mark.parametrize(("length", "summit", "width"), [(200, 100, 8), (60, 3, 11), (30, 29, 30)])
def test_central_probabilities_match_enumeration(length, summit, width):
    expected = np.mean(np.abs(np.arange(length - width + 1) + width // 2 - summit) <= 25)
    actual = compute_central_probabilities(np.array([length]), np.array([summit]), width, 25)
    assert actual.item() == pytest.approx(expected)


def test_log_rank_test_is_calibrated_and_adjusts_for_covariates(rng):
    covariate = rng.normal(size=(300, 1))
    bins = QuantileBins.from_scores(rng.normal(size=(2000, 300)) + covariate.T)
    signals = covariate[:, 0] + rng.normal(size=300)
    assert (run_log_rank_test(bins, signals, covariate[:, :0]) > 3).mean() > 0.9
    assert (run_log_rank_test(bins, signals, covariate ** np.arange(1, 4)) > 3).mean() < 0.02


def test_tested_fractions_have_sign_of_z_under_confounding(rng):
    covariate = rng.normal(size=(2000, 1))
    is_bound = rng.random(2000) < 1 / (1 + np.exp(1 - 2 * covariate[:, 0]))
    bins = QuantileBins.from_scores(rng.normal(size=(300, 2000)) + covariate.T)
    result = Adjustment.from_covariates(is_bound, covariate).run_score_test(bins, two_sided=True)
    assert (result.z < 0).sum() > 50
    np.testing.assert_array_equal(np.sign(np.subtract(*result.fractions.T)), np.sign(result.z))


def test_tested_fractions_are_plain_fractions_without_covariates(rng):
    is_bound = np.arange(900) < 300
    bins = QuantileBins.from_scores(rng.normal(size=(5, 900)) + is_bound)
    result = Adjustment.from_covariates(is_bound, np.empty((900, 0))).run_score_test(bins)
    passes = bins.values >= result.min_bin[:, None]
    expected = np.column_stack([passes[:, :300].mean(axis=1), passes[:, 300:].mean(axis=1)])
    np.testing.assert_allclose(result.fractions, expected, atol=1e-6)


def test_log10_qvalues_match_qvalues_and_do_not_underflow(rng):
    pvalues = np.append(rng.random(50) ** 4, np.nan)
    actual = adjust_log10_benjamini_hochberg(np.log10(pvalues))
    np.testing.assert_allclose(10**actual, adjust_benjamini_hochberg(pvalues))
    actual = adjust_log10_benjamini_hochberg(np.array([-400.0, -900.0]))
    np.testing.assert_allclose(actual, [-400, -900 + math.log10(2)])


def test_central_sites_in_repeat_are_not_flagged(rng):
    left, right, *backgrounds = simulation.generate_sequences(rng, 302, 200)
    element = left[:50] + AP1 + right[:50]
    positives = [implant_at([text], mutate(rng, element, 0.15), 45)[0] for text in backgrounds]
    table = ms.enrich(MOTIFS, positives, simulation.generate_sequences(rng, 300, 200))
    assert table.select("independent", "repeat").row(0) == (1, False)


@pytest.mark.parametrize(
    ("names", "lengths", "expected"),
    [
        (["4"], [1_531_933], "fungi"),
        (["chr2L", "chr2R", "chr3L", "chr3R", "chrX"], [], "insects"),
        (["Chr1", "ChrC", "ChrM"], [], "plants"),
        (["NC_000913.3"], [4_641_652], "bacteria"),
        (["1", "19", "X", "MT"], [], "vertebrates"),
        (["chr1", "chr2", "chrM"], [5000], None),
    ],
)
def test_identify_collection_uses_lengths_and_names(names, lengths, expected):
    collection = identify_collection(names, lengths)
    assert (collection and collection.taxon) == expected
