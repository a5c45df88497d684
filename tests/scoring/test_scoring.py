import naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import motifscan as ms

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot reach")


@pytest.fixture
def motifs(rng):
    mononucleotide = [
        naive.generate_motif(rng, width, f"m{i}")
        for i, width in enumerate([1, 3, *[8] * 6, 13, 40])
    ]
    return [*mononucleotide, ms.Motif.from_weights(rng.normal(size=(6, 16)), "pairs")]


@pytest.fixture
def sequences(rng):
    return [
        naive.generate_sequence(rng, 200),
        "",
        "NNNNNNNNNN",
        "ACGTACGTA",
        naive.generate_sequence(rng, 30) + "n" + naive.generate_sequence(rng, 50).lower(),
        naive.generate_sequence(rng, 150_000),
    ]


@pytest.mark.parametrize(
    ("options", "reduce"),
    [
        ({"method": "best"}, np.max),
        ({"method": "occupancy"}, lambda scores: np.exp2(scores).sum()),
        ({"method": "count", "score": 1.5}, lambda scores: (scores >= 1.5).sum()),
    ],
)
@pytest.mark.filterwarnings("ignore:these log-odds")
def test_score_matches_naive_scorer(motifs, sequences, options, reduce):
    windows = [
        [naive.score_windows(naive.compute_weights(m), sequence) for m in motifs]
        for sequence in sequences
    ]
    expected = [
        [reduce(w[~np.isnan(w)]) if np.isfinite(w).any() else np.nan for w in row]
        for row in windows
    ]
    matrix = ms.score_matrix(motifs, sequences, **options)
    np.testing.assert_allclose(matrix, expected, rtol=1e-5)
    table = ms.score(motifs, sequences, **options, threads=3)
    assert table.columns[:3] == ["sequence", "motif", "score"]
    assert table["motif"].to_list() == [m.id for m in motifs] * len(sequences)
    np.testing.assert_array_equal(table["score"].to_numpy(), matrix.ravel())
    assert table["score"].null_count() == np.isnan(matrix).sum()


@pytest.mark.filterwarnings("ignore:skipped 1 of . records")
def test_score_best_hit_is_first_top_hit_of_scan(motifs, sequences, write):
    path = write(
        "s.fa", "".join(f">s{i}\n{sequence[:3000]}\n" for i, sequence in enumerate(sequences))
    )
    options = {
        "background": ms.read_background("example:chr20", order=1),
        "select": ["m1", "m2", "m8", "pairs"],
    }
    hits = ms.scan(motifs, path, pvalue=1, **options).sort(
        "score", descending=True, maintain_order=True
    )
    actual = (
        ms.score(motifs, path, **options)
        .drop_nulls("score")
        .with_columns(pl.col("score").cast(pl.Float32))
    )
    assert actual.columns == ["sequence", "motif", "score", "start", "strand", "pvalue", "name"]
    expected = hits.unique(["sequence", "motif"], keep="first").select(actual.columns)
    assert_frame_equal(actual, expected, check_row_order=False)


def test_score_reports_genome_coordinates_for_regions(cli, write, ctcf):
    write("g.fa", f">7\n{'T' * 50}{ctcf.consensus}{'T' * 50}\n")
    write("r.bed", "chr7\t20\t90\tpeak\n")
    table = cli("score", "jaspar:MA0139.2", "r.bed", "--genome", "g.fa").table
    assert table.select("sequence", "contig", "start", "strand").rows() == [
        ("peak", "chr7", 50, "+")
    ]


def test_score_of_no_sequences_is_empty(motifs):
    assert ms.score(motifs, []).shape == (0, 7)
    assert ms.score_matrix(motifs, [], method="count").shape == (0, len(motifs))


def test_occupancy_handles_weights_beyond_float32():
    motif = ms.Motif.from_weights(np.tile([2.0, -40, -40, -40], (12, 1)))
    actual = ms.score_matrix(motif, ["A" * 12, "C" * 12], method="occupancy")[:, 0]
    np.testing.assert_allclose(np.log2(actual), [24, -479])


def test_score_matrix_mixes_motifs_sets_and_custom_models(motifs, sequences):
    class Length(ms.Model):
        def predict(self, sequences, *, threads=None):
            return sequences.lengths

    for method, reduce in [("best", np.max), ("occupancy", np.sum)]:
        single = ms.score_matrix(motifs[2:6], sequences, method=method)
        mixed = ms.score_matrix(
            [ms.MotifSet(motifs[2:6]), Length(), motifs[2]], sequences, method=method
        )
        np.testing.assert_allclose(
            mixed.T, [reduce(single, axis=1), list(map(len, sequences)), single[:, 0]]
        )
        np.testing.assert_allclose(
            ms.score(motifs[2:6], sequences, method=method, combine=True)["score"], mixed[:, 0]
        )


def test_occupancy_rescales_hundredths_and_reports_overflow(ctcf, rng):
    bits, sequences = (
        naive.compute_weights(ctcf),
        [naive.generate_sequence(rng, 30) + ctcf.consensus * n for n in (0, 1, 2)],
    )
    unscaled, hundredths, overflowing = (ms.Motif.from_weights(bits * n) for n in (1, 100, 500))
    actual, expected = (
        ms.score_matrix(m, sequences, method="occupancy") for m in (hundredths, unscaled)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
    with pytest.raises(ms.InputError, match="overflows"):
        ms.score_matrix(overflowing, sequences, method="occupancy")
    negatives = [naive.generate_sequence(rng, 300) for _ in range(200)]
    assert (
        ms.evaluate(overflowing, sequences[1:] * 9, negatives, method="occupancy")["auroc"].item()
        == 1
    )
