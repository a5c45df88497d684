import naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import motifscan as ms


def decode_kmers(kmers):
    return ["".join("ACGT"[base] for base in kmer) for kmer in kmers]


@pytest.mark.parametrize("order", [0, 1, 2])
def test_scan_matches_enumeration_under_markov_background(rng, order):
    motif, kmers = naive.generate_motif(rng, 7), naive.enumerate_kmer_codes(7)
    joint = rng.dirichlet([8] * 4 ** (order + 1)).reshape((4,) * (order + 1))
    probabilities = joint[tuple(kmers[:, : order + 1].T)]
    for j in range(1, 7 - order):
        probabilities = (
            probabilities
            * (joint / joint.sum(-1, keepdims=True))[tuple(kmers[:, j : j + order + 1].T)]
        )
    prior = joint.reshape(4, -1).sum(1)
    cells = (motif.matrix + 0.1 * prior) / (motif.matrix.sum(1, keepdims=True) + 0.1)
    scores = np.log2(cells[np.arange(7), kmers].prod(1) / probabilities)

    actual = ms.scan(motif, decode_kmers(kmers), pvalue=1, strand="+", background=joint.ravel())
    np.testing.assert_allclose(actual["score"], scores, atol=1e-4, rtol=0)
    naive.assert_pvalues(
        scores, actual["pvalue"], naive.make_survival_function(scores, probabilities)
    )
    strict = ms.scan(motif, decode_kmers(kmers), pvalue=2e-3, strand="+", background=joint.ravel())
    assert_frame_equal(strict, actual.filter(actual["pvalue"] <= 2e-3))


def test_thresholds_match_enumeration(jaspar):
    motifs = [motif for motif in jaspar if motif.width == 9][:25]
    kmers = naive.enumerate_kmer_codes(9)
    for motif, row in zip(motifs, ms.thresholds(motifs).iter_rows(named=True), strict=True):
        scores = naive.compute_weights(motif)[np.arange(9), kmers].sum(1)
        tail = naive.make_survival_function(scores, np.full(len(kmers), 0.25**9))
        assert tail(row["score"]) <= row["pvalue"] <= 1e-4
        assert tail(row["score"] - 0.021) >= row["pvalue"]
        assert tail(scores[scores < row["score"]].max() - 0.02) > 1e-4
        assert (row["min_score"], row["max_score"]) == pytest.approx((scores.min(), scores.max()))
        assert row["relative_score"] == pytest.approx(
            (row["score"] - scores.min()) / np.ptp(scores)
        )


def test_scan_is_strand_symmetric_under_skewed_background(ctcf, example_sequence):
    options = {
        "background": ms.read_background(
            "AAAC" * 50 + example_sequence[:3000], order=1, single_strand=True
        )
    }
    forward = ms.scan(ctcf, example_sequence, **options)
    backward = ms.scan(ctcf, naive.reverse_complement(example_sequence), **options)
    assert sorted(forward.select("score", "pvalue").rows()) == sorted(
        backward.select("score", "pvalue").rows()
    )
    assert forward["score"].to_list() != ms.scan(ctcf, example_sequence)["score"].to_list()


def test_thresholds_warns_once_for_unreachable_motifs(jaspar):
    with pytest.warns(
        ms.MotifscanWarning, match=r"1 of 2 .*Arnt \(MA0004.1.*0.00024\). Without"
    ) as caught:
        table = ms.thresholds([jaspar["MA0004.1"], jaspar["MA0139.2"]], pvalue=1e-4)
    assert len(caught) == 1
    assert table["score"].is_null().to_list() == [True, False]


def test_default_threshold_is_between_zero_and_max_score(jaspar, example_sequence):
    table = ms.thresholds(jaspar)
    strict = ms.thresholds(jaspar, pvalue=1e-4, warn_unreachable=False)["score"]
    expected = strict.fill_null(table["max_score"]).clip(0)
    np.testing.assert_allclose(table["score"], expected, atol=1e-5)
    assert (strict.null_count(), (strict < 0).sum() > 0) == (115, True)
    assert ms.scan(jaspar, example_sequence)["score"].min() >= 0
    assert ms.scan("jaspar:MA0058.4", "TTCACGTGTT")["start"].to_list() == [2, 2]


def test_qvalues_control_fdr_on_skewed_random_dna(jaspar, rng):
    sequence = naive.generate_sequence(rng, 200_000, [0.4, 0.1, 0.1, 0.4])
    actual = ms.scan(jaspar[::5], sequence, qvalues=True).filter(pl.col("qvalue") < 0.05)
    assert actual["motif"].n_unique() <= 0.05 * len(jaspar[::5])


def test_scan_pvalues_are_exact_for_integer_weights(rng):
    motif = ms.Motif.from_weights(rng.integers(-900, 200, (6, 4)))
    kmers = naive.enumerate_kmer_codes(6)
    scores = motif.matrix[np.arange(6), kmers].sum(1)
    actual = ms.scan(motif, decode_kmers(kmers), pvalue=1, strand="+")
    np.testing.assert_allclose(
        actual["pvalue"], naive.make_survival_function(scores, np.full(4**6, 0.25**6))(scores)
    )


def test_read_background_counts_both_strands_and_round_trips(tmp_path):
    sequence = "AACGNTTaaC"
    with pytest.warns(ms.MotifscanWarning, match="never occur"):
        background = ms.read_background(sequence, order=1)
    pairs = [
        t[i : i + 2]
        for t in (sequence.upper(), naive.reverse_complement(sequence.upper()))
        for i in range(9)
    ]
    pairs = [pair for pair in pairs if "N" not in pair]
    for kmer, fraction in background.to_dict().items():
        assert fraction == pytest.approx((pairs.count(kmer) + 0.1 / 16) / (len(pairs) + 0.1))
    background.write(tmp_path / "model.txt")
    np.testing.assert_allclose(
        ms.read_background(tmp_path / "model.txt").frequencies, background.frequencies
    )


@pytest.mark.parametrize("suffix", ["inclusive", "meme_bfile"])
def test_read_background_agrees_across_formats(reference, suffix):
    data = reference / "quality/data"
    expected = ms.read_background(data / "ecoli_upstream_order1.oligos.gz").to_dict()
    assert expected["AA"] == expected["TT"] == pytest.approx(0.2038245720510 / 2)
    actual = ms.read_background(data / f"ecoli_upstream_order1.{suffix}.gz").to_dict()
    # The other two were written with 1% of a uniform background mixed in.
    assert actual == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    "content", ["A 0.3\nC 0.2\nG 0.2\n", "A 0.5\nC 0\nG 0\nT 0.5\n", "A x\n", "hello\n"]
)
def test_read_background_rejects_incomplete_file(write, content):
    with pytest.raises(ms.InputError, match=r"bg\.txt"):
        ms.read_background(write("bg.txt", content))
