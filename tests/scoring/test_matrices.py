import json

import anndata
import numpy as np
import polars as pl
import pytest
import scipy.io

import motifscan as ms

MOTIFS = "jaspar:CTCF,GATA1,SP1,MAX"


@pytest.fixture
def peaks(write, rng):
    starts = rng.permutation(150) * 1000
    rows = [f"chr20_piece\t{start}\t{start + 500}\n" for start in starts]
    return write("peaks.bed", "".join(rows)), [
        f"chr20_piece:{start}-{start + 500}" for start in starts
    ]


def count_scan_hits(path, names):
    """Build the expected count matrix from the hits of `scan`."""
    ids = ms.read_motifs(MOTIFS).ids
    counts = np.zeros((len(names), len(ids)), int)
    for region, motif in (
        ms.scan(MOTIFS, path, genome="example:chr20").select("region", "motif").rows()
    ):
        counts[names.index(region), ids.index(motif)] += 1
    assert counts.sum() > 50
    return counts


def test_count_matrix_matches_scan_in_every_format(cli, peaks, tmp_path):
    (path, names), expected, ids = peaks, count_scan_hits(*peaks), ms.read_motifs(MOTIFS).ids
    sparse = ms.score_matrix(MOTIFS, path, genome="example:chr20", sparse=True)
    np.testing.assert_array_equal(sparse.toarray(), expected)
    command = ["score", MOTIFS, path, "-g", "example:chr20", "--method", "count"]
    wide = cli(*command, "--wide").table
    assert (wide["sequence"].to_list(), wide.columns[1:]) == (names, ids)
    np.testing.assert_array_equal(wide.drop("sequence"), expected)

    assert cli(*command, "-o", "x.mtx").code == cli(*command, "-o", "x.h5ad").code == 0
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "x.mtx").toarray(), expected)
    assert pl.read_csv(tmp_path / "x.rows.tsv", separator="\t")["sequence"].to_list() == names
    assert pl.read_csv(tmp_path / "x.columns.tsv", separator="\t")["motif"].to_list() == ids
    data = anndata.read_h5ad(tmp_path / "x.h5ad")
    assert (list(data.obs_names), list(data.var_names)) == (names, ids)
    np.testing.assert_array_equal(data.X.toarray(), expected)
    assert json.loads(data.uns["motifscan"])["databases"] == ["JASPAR 2026 CORE"]


def test_score_matrix_writes_best_scores_dense(peaks, tmp_path):
    expected = ms.score_matrix(MOTIFS, peaks[0], genome="example:chr20")
    for name, read in {
        "x.mtx": lambda path: scipy.io.mmread(path).toarray(),
        "x.h5ad": lambda path: anndata.read_h5ad(path).X,
    }.items():
        ms.score_matrix(MOTIFS, peaks[0], genome="example:chr20", output=tmp_path / name)
        np.testing.assert_allclose(read(tmp_path / name), expected, atol=1e-4)


def test_score_matrix_keeps_rows_of_skipped_regions():
    regions = ["chrUn:0-500", "chr20_piece:22000-22500", "chrUn:600-900", "chr20_piece:0-20"]
    options = {"genome": "example:chr20", "skip_missing": True}
    with pytest.warns(ms.MotifscanWarning, match="chrUn"):
        counts = ms.score_matrix("jaspar:MA0139.2", regions, sparse=True, **options)
    assert counts.toarray().ravel().tolist() == [0, 1, 0, 0]
    with pytest.warns(ms.MotifscanWarning, match="chrUn"):
        wide = ms.score("jaspar:MA0139.2", regions, wide=True, **options)
    assert wide["sequence"].to_list() == regions
    assert wide["MA0139.2"].is_null().to_list() == [True, False, True, False]


def test_matrix_files_are_invariant_to_threads_and_directory(peaks, tmp_path):
    for suffix in ("h5ad", "mtx"):
        paths = [tmp_path / f"{threads}.{suffix}" for threads in (1, 2)]
        for threads, path in enumerate(paths, 1):
            ms.score_matrix(
                MOTIFS, peaks[0], genome="example:chr20", sparse=True, output=path, threads=threads
            )
        assert paths[0].read_bytes() == paths[1].read_bytes()
        assert b"peaks.bed" in paths[0].read_bytes()
        assert str(tmp_path).encode() not in paths[0].read_bytes()
