import io
import json

import naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import motifscan as ms

MOTIF = ms.Motif.from_sites(["ACGT"], "m")


def encode_err_file(metadata):
    rows = pl.DataFrame({"motif": ["m", "m"], "score": [7.0, 2.0], "err": [1e-3, 1e-2]})
    rows.write_parquet(buffer := io.BytesIO(), metadata={"motifscan.err": json.dumps(metadata)})
    return buffer.getvalue()


def test_calibrate_matches_naive_window_counts(rng, jaspar, example_sequence):
    # The repeat makes the initial estimate of some thresholds wrong.
    sequences = [example_sequence[:60_000], "N" * 50, "AC" * 30_000]
    motifs = [*jaspar[::150], ms.Motif.from_weights(rng.normal(size=(9, 16)))]
    for motif, table in zip(
        motifs, ms.calibrate(motifs, sequences, max_err=0.01).values(), strict=True
    ):
        scores = np.concatenate(
            [
                naive.score_windows(naive.compute_weights(motif), sequence).ravel()
                for sequence in sequences
            ]
        )
        scores = np.sort(scores[~np.isnan(scores)])
        assert table.window_count == len(scores)
        low, high = (
            1 - np.searchsorted(scores, table.scores + d) / len(scores) for d in (1e-7, -1e-7)
        )
        assert ((low - 1e-12 <= table.errs) & (table.errs <= high + 1e-12)).all()
        assert table.errs[-1] > 0.01 >= table.errs[:-1].max(initial=0)


def test_scan_hit_fraction_equals_err(cli, ctcf):
    (row,) = cli(
        "thresholds", "jaspar:MA0139.2", "--calibration", "example:chr20", "--err", 1e-3
    ).table.to_dicts()
    hits = cli(
        "scan", "jaspar:MA0139.2", "example:chr20", "--calibration", "example:chr20", "--err", 1e-3
    ).table
    assert list(row)[:3] == ["motif", "score", "err"]
    assert len(hits) == round(row["err"] * 2 * (200_001 - ctcf.width))
    assert 0.99e-3 < row["err"] <= 1e-3


@pytest.mark.parametrize("name", ["tables.parquet", "directory"])
def test_saved_err_tables_give_same_thresholds(tmp_path, name):
    expected = ms.thresholds("jaspar:CTCF", calibration="example:chr20", save=tmp_path / name)
    assert_frame_equal(
        ms.thresholds("jaspar:CTCF", calibration=tmp_path / name), expected, rel_tol=1e-3
    )
    with pytest.raises(ms.InputError, match="end below"):
        ms.calibrate("jaspar:CTCF", tmp_path / name, max_err=0.1)
    with pytest.raises(ms.InputError, match="no ERR table for MA0035"):
        ms.calibrate("jaspar:GATA1", tmp_path / name)


@pytest.mark.parametrize(
    "options", [{"pseudocount": 1}, {"strand": "+"}, {"background": [3, 2, 2, 3]}, {}]
)
def test_calibrate_rejects_tables_for_other_weights(tmp_path, ctcf, options):
    ms.calibrate(ctcf, "example:chr20").save(tmp_path / "t.parquet")
    with pytest.raises(ms.InputError, match="other weights"):
        ms.calibrate(
            ctcf if options else ctcf.reverse_complement(), tmp_path / "t.parquet", **options
        )


def test_calibrate_reads_format_1(tmp_path):
    path = tmp_path / "t.parquet"
    motifs = {"m": [2, 100_000, 0.002, "6b567ea15083a60f", [-13.8, 7.6]]}
    path.write_bytes(encode_err_file({"version": 1, "motifs": motifs}))
    assert ms.calibrate(MOTIF, path)["m"].find_threshold(0.002) == (7, 1e-3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.parquet", encode_err_file({"version": 2}), "newer"),
        ("truncated", encode_err_file({"version": 2})[:-9], "file is corrupt"),
        ("m.dist", "0.9 4\n0.95 3\n", "line 2"),
    ],
    ids=["newer", "truncated", "unsorted"],
)
def test_calibrate_rejects_invalid_file(write, name, content, message):
    with pytest.raises(ms.InputError, match=message):
        ms.calibrate(MOTIF, write(name, content))


def test_err_table_maps_score_to_highest_threshold_reached(ctcf, rng):
    (table,) = ms.calibrate(ctcf, "example:chr20", max_err=0.05).values()
    scores = np.concatenate([table.scores, rng.normal(0, 15, 2000), [np.nan, np.inf, -np.inf]])
    expected = [-np.log10(table.errs[table.scores <= score].min(initial=1)) for score in scores]
    np.testing.assert_allclose(table.compute_log_errs(scores), expected, rtol=1e-14)


def test_calibrate_rejects_or_warns_on_few_windows(ctcf, example_sequence):
    with pytest.raises(ms.InputError, match="only 172 windows"):
        ms.calibrate(ctcf, example_sequence[:100])
    with pytest.warns(ms.MotifscanWarning, match="approximate"):
        ms.calibrate(ctcf, example_sequence[:5000])


def test_calibrate_detects_flipped_bits(tmp_path, ctcf, rng):
    path = tmp_path / "t.parquet"
    saved = ms.calibrate(ctcf, "example:chr20")
    saved.save(path)
    content, rejected_count = path.read_bytes(), 0
    for bit in rng.integers(8 * len(content), size=300):
        corrupt = bytearray(content)
        corrupt[bit // 8] ^= 1 << bit % 8
        path.write_bytes(corrupt)
        try:
            assert_frame_equal(
                ms.calibrate(ctcf, path).to_frame(), saved.to_frame(), check_exact=True
            )
        except ms.InputError:
            rejected_count += 1
    assert rejected_count > 100


def test_calibrate_detects_corruption_without_checksum(reference):
    directory, motifs = reference / "faults/stress", "jaspar:MA0139.2,MA0037.5"
    assert len(ms.calibrate(motifs, directory / "err_good.parquet")) == 2
    with pytest.raises(ms.InputError, match="file is corrupt"):
        ms.calibrate(motifs, directory / "err_one_bit_flipped.parquet")
