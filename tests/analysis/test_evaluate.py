import naive
import numpy as np
import polars as pl
import pytest
from frames import cast_categoricals
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import motifscan as ms

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot reach")


@pytest.fixture
def planted(rng, ctcf):
    strings = [naive.generate_sequence(rng, 100) for _ in range(900)]
    return [
        t[:40] + ctcf.consensus + t[55:] if i % 2 else t for i, t in enumerate(strings[:300])
    ], strings[300:]


@pytest.mark.parametrize("method", ["best", "occupancy", "count"])
def test_evaluate_ranks_planted_motif_first_with_expected_area(jaspar, ctcf, planted, method):
    motifs = [*jaspar[::100], ctcf]
    table = ms.evaluate(motifs, *planted, method=method, leading=4)
    assert table.columns[:5] == ["motif", "name", "auroc", "auprc", "pauprc"]
    best, second = table[:2].to_dicts()
    scores = ms.score_matrix(ctcf, planted[0] + planted[1], method=method)[:, 0]
    assert (best["motif"], best["auroc"]) == (
        ctcf.id,
        pytest.approx(roc_auc_score([1] * 300 + [0] * 600, scores)),
    )
    assert all(
        best[f"{area}_low"] < best[area] < best[f"{area}_high"]
        for area in ("auroc", "auprc", "pauprc")
    )
    assert best["qvalue"] < 1e-20
    assert (best["difference"], best["difference_pvalue"], best["calibration"]) == (
        0,
        1,
        "negatives",
    )
    assert second["difference_high"] < 0
    assert second["difference_pvalue"] < 1e-4
    assert table["auroc_low"].count() == 4
    assert_frame_equal(table, ms.evaluate(motifs, *planted, method=method, leading=4, threads=3))


def test_evaluate_finds_no_difference_between_near_duplicates(ctcf, planted):
    near_duplicate = ms.Motif.from_counts(ctcf.matrix + 1, "twin")
    row = (
        ms.evaluate([ctcf, near_duplicate], *planted, against=ctcf.id)
        .filter(motif="twin")
        .row(0, named=True)
    )
    assert row["difference_low"] < 0 < row["difference_high"]


def test_evaluate_defaults_to_shuffles_or_matched_regions(cli, reference, chr20_path, planted):
    assert ms.evaluate("jaspar:CTCF", planted[1])["negatives"][0] == "dinucleotide shuffles"
    peaks = reference / "scanning/data/peaks/HepG2_HNF4A.chr20.narrowPeak.gz"
    table = cli(
        "evaluate",
        "jaspar:HNF4A,CTCF,GATA1",
        "--positives",
        peaks,
        "--genome",
        chr20_path,
        "--width",
        100,
    ).table
    assert table.select("name", "negatives").row(0) == ("HNF4A", "matched genomic regions")


def test_evaluate_rejects_empty_sets(ctcf, planted):
    for sets in ([], planted[1]), (planted[0], [""]):
        with pytest.raises(ms.InputError, match="empty"):
            ms.evaluate(ctcf, *sets)


def test_evaluate_returns_null_without_windows(ctcf):
    with pytest.warns(
        ms.MotifscanWarning, match="pauprc is left empty|wider motifs are left empty"
    ):
        table = ms.evaluate(ctcf, ["ACGT"] * 3, ["ACGT"])
    assert table.select("auroc", "pauprc", "pvalue").row(0) == (None, None, None)


def test_evaluate_report_is_self_contained_and_escaped(tmp_path, ctcf, planted):
    motif = ctcf.replace(id="<script>alert(1)</script>", name="$\\x$")
    ms.evaluate([motif, ms.MotifSet([ctcf])], *planted, report=tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;alert" in html
    assert "<script>alert" not in html
    assert html.count("<img") == 2
    assert "http" not in html


def test_compare_jaccard_matches_kmer_enumeration(rng):
    from motifscan.curation.similarity import compute_ape_weights

    a, b = naive.generate_motif(rng, 5, "a"), naive.generate_motif(rng, 4, "b")
    kmers, indices = naive.enumerate_kmer_codes(9), {}

    def match_kmers(grid, start):
        scores = grid[np.arange(len(grid)), kmers[:, start : start + len(grid)]].sum(1)
        return scores >= np.sort(scores)[::-1][int(np.ceil(0.02 * len(kmers))) - 1]

    first, second = (np.ceil(10 * compute_ape_weights(m)) for m in (a, b))
    for shift in range(-4, 6):
        for strand, grid in [("+", second), ("-", second[::-1, ::-1])]:
            x, y = match_kmers(first, max(-shift, 0)), match_kmers(grid, max(shift, 0))
            indices[shift, strand] = (x & y).sum() / (x | y).sum()
    similarity, *alignment = ms.compare(a, b, method="jaccard", pvalue=0.02).row(0)[2:5]
    assert similarity == pytest.approx(max(indices.values())) == indices[tuple(alignment)]


@pytest.mark.parametrize("method", ["jaccard", "columns"])
def test_compare_finds_shift_and_strand_in_both_directions(jaspar, ctcf, method):
    part = ms.Motif.from_counts(ctcf.matrix[1:12], "part").reverse_complement()
    table = ms.compare([ctcf, part, jaspar["MA0035.5"]], method=method, top=1)
    assert table.select("motif_a", "motif_b", "shift", "strand").rows()[:2] == [
        (ctcf.id, "part", 1, "-"),
        ("part", ctcf.id, -3, "-"),
    ]


def test_compare_jaccard_matches_macro_ape(reference):
    directory = reference / "benchmarks"
    expected = pl.read_csv(directory / "expected/jaccard.tsv", separator="\t")
    panel = ms.read_motifs(directory / "data/motifs/panel.pcm.gz")
    actual = ms.compare(panel, panel, method="jaccard", select=expected["query"].unique().to_list())
    joined = expected.join(
        cast_categoricals(actual), left_on=["query", "target"], right_on=["motif_a", "motif_b"]
    )
    assert len(joined) == len(expected)
    np.testing.assert_allclose(joined["similarity"], joined["jaccard"], atol=1e-9, rtol=0)
    assert (joined["shift"] == joined["shift_right"]).mean() > 0.9
