"""`deviations` against chromVAR, on nulls, and from each kind of input."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io, sparse, stats

import motifscan as ms
from motifscan.accessibility.deviations.matches import Matches
from motifscan.sequences.genome import EXAMPLES

MOTIFS = "jaspar:GATA1,SPI1,EBF1,CTCF,FOS,SP1"


@pytest.fixture(scope="module")
def cells():
    """The example's cells three times, so that they span two blocks."""
    data = anndata.read_h5ad(EXAMPLES["example:cells"])
    data = anndata.concat([data] * 3, index_unique="-")
    data.X = data.X.astype(np.float32)
    return data


@pytest.fixture(scope="module")
def run():
    defaults = {"genome": ms.read_sequences("example:genome"), "motifs": ms.read_motifs(MOTIFS)}
    return lambda *arguments, **options: ms.deviations(*arguments, **(defaults | options))


@pytest.fixture(scope="module")
def expected(run, cells):
    return run(cells)


@pytest.fixture(scope="module")
def blood(reference, chr20):
    """The arguments for the sorted blood cells."""
    directory = reference / "accessibility/data"
    return {
        "counts": io.mmread(directory / "blood_scatac.chr20.mtx.gz", spmatrix=False),
        "regions": ms.read_regions(directory / "blood_scatac.chr20.peaks.bed.gz"),
        "cells": pl.read_csv(directory / "blood_scatac.cells.tsv.gz", separator="\t"),
        "genome": ms.read_sequences({"chr20": chr20}),
        "by": "cell_type",
    }


@pytest.mark.parametrize("max_count", [1, 3, 2**32 - 1])
def test_sum_counts_equals_matrix_products(max_count, rng):
    has_motif = rng.random((300, 700)) < rng.random(700)
    counts = rng.integers(0, max_count + 1, (9, 300)) * (
        rng.random((9, 300)) < np.linspace(0, 1, 9)[:, None]
    )
    bins = rng.integers(0, 6, 300).astype(np.uint32)
    matches = Matches.create_empty(*has_motif.shape)
    matches.add_pairs(*np.nonzero(has_motif))
    in_bin = bins[:, None] == np.arange(5)
    expected = counts @ has_motif, counts @ in_bin, counts.astype(float) ** 2 @ in_bin
    for actual, sums in zip(
        matches.sum_counts(sparse.csr_array(counts), bins, 5), expected, strict=True
    ):
        np.testing.assert_allclose(actual, sums, rtol=1e-7)


def write_h5ad(convert):
    def write_source(cells, directory):
        anndata.AnnData(convert(cells.X), obs=cells.obs, var=cells.var).write_h5ad(
            directory / "x.h5ad"
        )
        return directory / "x.h5ad", {}

    return write_source


def open_backed(cells, directory):
    return anndata.read_h5ad(write_h5ad(sparse.csc_matrix)(cells, directory)[0], backed="r"), {}


def write_layer(cells, directory):
    var = pd.DataFrame(index=cells.var_names.str.replace(":", "-"))
    data = anndata.AnnData(cells.X * 0.3, obs=cells.obs, var=var, layers={"counts": cells.X})
    data.write_h5ad(directory / "x.h5ad")
    return directory / "x.h5ad", {}


def add_genes(cells):
    """Return the matrix, identifiers and types of a multiome, whose first two features are genes."""
    matrix = sparse.hstack([np.full((cells.n_obs, 2), 99), cells.X], "csr", int)
    return (
        matrix,
        ["ENSG1", "ENSG2", *cells.var_names],
        ["Gene Expression"] * 2 + ["Peaks"] * cells.n_vars,
    )


def write_10x_file(cells, directory):
    matrix, ids, types = add_genes(cells)
    arrays = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    strings = {
        "barcodes": list(cells.obs_names),
        "features/id": ids,
        "features/feature_type": types,
    }
    arrays |= {name: np.array(values, bytes) for name, values in strings.items()}
    with h5py.File(directory / "x.h5", "w") as file:
        for name, values in (arrays | {"shape": matrix.shape[::-1]}).items():
            file[f"matrix/{name}"] = values
    return directory / "x.h5", {}


def write_multiome_directory(cells, directory):
    matrix, ids, types = add_genes(cells)
    with gzip.open(directory / "matrix.mtx.gz", "wb", 1) as file:
        io.mmwrite(file, matrix.T)
    pd.DataFrame([ids, ids, types, ids]).T.to_csv(
        directory / "features.tsv.gz", sep="\t", header=False, index=False
    )
    (directory / "barcodes.tsv").write_text("\n".join(cells.obs_names))
    return directory, {}


def write_atac_directory(cells, directory):
    io.mmwrite(directory / "matrix.mtx", cells.X.T.tocsr())
    (directory / "peaks.bed").write_text(
        "\n".join(cells.var_names.str.replace("[:-]", "\t", regex=True))
    )
    (directory / "barcodes.tsv").write_text("\n".join(cells.obs_names))
    return directory, {}


def write_matrix_market(cells, directory):
    write_atac_directory(cells, directory)
    return directory / "matrix.mtx", {
        "regions": directory / "peaks.bed",
        "cells": directory / "barcodes.tsv",
    }


def get_scipy_matrix(cells, _):
    return cells.X.T.tocoo(), {"regions": list(cells.var_names), "cells": cells.obs}


@pytest.mark.parametrize(
    "write_source",
    [
        *map(write_h5ad, [sparse.csr_matrix, sparse.csc_matrix, lambda matrix: matrix.toarray()]),
        *(open_backed, write_layer, write_10x_file, write_multiome_directory),
        *(write_atac_directory, write_matrix_market, get_scipy_matrix),
    ],
)
def test_deviations_are_invariant_to_the_source(write_source, run, cells, expected, tmp_path):
    source, options = write_source(cells, tmp_path)
    actual = run(source, **options)
    assert list(actual.obs_names) == list(cells.obs_names)
    np.testing.assert_allclose(actual.X, expected.X, atol=1e-4)


def test_command_writes_anndata_signac_table_and_groups(cli, tmp_path):
    options = "--genome", "example:genome", "--motifs", MOTIFS, "--by", "cell_type"
    result = cli("deviations", "example:cells", *options, "-o", "r")
    assert result.code == 0, result.stderr
    actual = anndata.read_h5ad(tmp_path / "r/deviations.h5ad")
    pd.testing.assert_frame_equal(actual.obs, anndata.read_h5ad(EXAMPLES["example:cells"]).obs)
    assert (list(actual.var_names), actual.X.dtype) == (ms.read_motifs(MOTIFS).ids, np.float32)
    signac = pd.read_csv(tmp_path / "r/signac.tsv.gz", sep="\t", index_col=0)
    np.testing.assert_allclose(
        signac.loc[actual.var_names, actual.obs_names].T, actual.X, atol=6e-4
    )
    groups = pl.read_csv(tmp_path / "r/groups.tsv", separator="\t")
    higher = groups.filter(pl.col("qvalue") < 0.01, pl.col("replicate_t") > 0)
    factors = set(higher.select("group", pl.col("name").str.to_uppercase()).rows())
    assert factors == {("erythroid", "GATA1"), ("monocyte", "SPI1"), ("b_cell", "EBF1")}
    first = groups.row(0, named=True)
    z, is_member = actual[:, first["motif"]].X, actual.obs["cell_type"] == first["group"]
    assert first["effect"] == pytest.approx(z[is_member].mean() - z[~is_member].mean(), abs=1e-4)
    assert "GATA1 in erythroid" in json.loads((tmp_path / "r/run.json").read_text())["conclusion"]


def test_group_test_uses_the_error_between_replicates(run, cells):
    """Only one of the two donors of group a is erythroid."""
    donors = cells.obs["cell_type"].astype(str) + cells.obs["donor"].astype(str).str[-1]
    groups = {"erythroid1": "a", "monocyte1": "a", "monocyte2": "b", "monocyte3": "b"}
    table = pd.DataFrame({"group": donors.map(groups), "donor": donors}).iloc[::-1]
    results = (run(cells, cells=table, by="group", replicates=name) for name in ("none", None))
    pooled, replicated = (
        r.uns["groups"].query("group == 'a' and name == 'GATA1'") for r in results
    )
    assert pooled["qvalue"].item() < 0.01
    assert replicated["qvalue"].item() > 0.2


def test_empty_cells_and_peaks_change_nothing_else(run, cells, expected):
    matrix = sparse.block_diag([np.zeros((1, 1)), cells.X], "csr")
    with pytest.warns(ms.MotifscanWarning, match="1 cells have no counts"):
        actual = run(matrix.T, regions=["chr20_2mb:0-300", *cells.var_names])
    assert not actual.X[0].any()
    assert np.isnan(actual.layers["deviations"][0]).all()
    np.testing.assert_allclose(actual.X[1:], expected.X, atol=1e-4)
    np.testing.assert_allclose(actual.var["variability"], expected.var["variability"], rtol=1e-5)


@pytest.mark.parametrize("value", [-1, np.nan, 0.5, np.inf])
def test_deviations_rejects_values_that_are_not_counts(value, run, cells):
    invalid = cells.copy()
    peak = invalid.X.indices[invalid.X.indptr[600]]
    invalid.X[600, peak] = value
    with pytest.raises(ms.InputError, match=f"cell 601 in peak {peak + 1} is {value}"):
        run(invalid)


def test_deviations_rejects_inconsistent_inputs(run, cells, write):
    regions = list(cells.var_names)
    header = "%%MatrixMarket matrix coordinate integer general\n1500 3 2\n1 1 1\n"
    cases = {
        "1,500 peaks and 810 cells, but there are 1,499": (cells.X.T, {"regions": regions[1:]}),
        "1,500 peaks, but `regions` has 1,499": (cells, {"regions": regions[1:]}),
        "`regions` must list": (cells.X.T, {}),
        "has 9 rows, but the matrix has 810": (
            cells.X.T,
            {"regions": regions, "cells": cells.obs[:9]},
        ),
        "names such as chr1:100-600": (anndata.AnnData(cells.X), {}),
        "none of the columns: cell_type, donor": (cells, {"by": "type"}),
        "not a complete AnnData": (
            write("x.h5ad", EXAMPLES["example:cells"].read_bytes()[:9000]),
            {},
        ),
        "has 1 entries, but line 2 says 2": (write("a.mtx", header), {"regions": regions}),
        "line 4: the count must be": (write("b.mtx", f"{header}2 2 -1\n"), {"regions": regions}),
        "line 4: the column must be at most 3": (
            write("c.mtx", f"{header}2 4 1\n"),
            {"regions": regions},
        ),
    }
    for message, (source, options) in cases.items():
        with pytest.raises(ms.MotifscanError, match=message):
            run(source, **options)


def test_deviations_match_chromvar_with_5000_draws(reference, jaspar, chr20):
    z, deviations = (
        pd.read_csv(
            reference / f"everyday/expected/chromvar_{name}_5000.tsv.gz", sep="\t", index_col=0
        ).T
        for name in ("z", "deviations")
    )
    options = {"genome": {"chr20": chr20}, "motifs": [jaspar[name.split("_")[0]] for name in z]}
    counts = reference / "everyday/data/scatac_GM12878_H1.chr20.tsv.gz"
    uncorrected, corrected = (
        ms.deviations(counts, **options, correction=flag) for flag in (False, True)
    )
    is_defined = z.notna().to_numpy()
    for actual, expected in ((uncorrected.X, z), (corrected.layers["deviations"], deviations)):
        assert np.corrcoef(actual[is_defined], expected.to_numpy()[is_defined])[0, 1] >= 0.998
    assert np.sqrt(np.nanmean((uncorrected.X - z.to_numpy()) ** 2)) < 0.06
    factors = np.linalg.norm(corrected.X, axis=0) / np.linalg.norm(uncorrected.X, axis=0)
    np.testing.assert_allclose(corrected.X, uncorrected.X * factors, atol=1e-4)


def test_deviations_separate_sorted_blood_cells(blood, jaspar):
    expected = {
        "mono": ("MA0102.5", 0.92),
        "MEP": ("MA0140.3", 0.90),
        "pDC": ("MA0830.3", 0.87),
        "CLP": ("MA0154.5", 0.68),
    }
    data = ms.deviations(**blood, motifs=[jaspar[motif] for motif, _ in expected.values()])
    for z, (cell_type, (_, auroc)) in zip(data.X.T, expected.items(), strict=True):
        is_member = (data.obs["cell_type"] == cell_type).to_numpy()
        statistic = stats.mannwhitneyu(z[is_member], z[~is_member]).statistic
        assert statistic / is_member.sum() / (~is_member).sum() >= auroc - 0.01


def test_deviations_are_calibrated_on_permuted_peaks(blood, jaspar, rng):
    regions = blood["regions"][rng.permutation(len(blood["regions"]))]
    data = ms.deviations(**(blood | {"regions": regions}), motifs=jaspar[::4])
    assert 0.97 <= data.X.std() <= 1.03
    assert data.var["qvalue"].min() > 0.05
    assert 0.035 <= (data.uns["groups"]["pvalue"] < 0.05).mean() <= 0.065


def test_scanpy_ranks_and_plots_the_result(run, tmp_path):
    """scanpy needs numba, which holds numpy back, so it runs in its own environment."""
    uv = shutil.which("uv", path=Path(__file__).parents[2] / ".uv/bin") or shutil.which("uv")
    if uv is None:
        pytest.skip("uv is not installed")
    run("example:cells", tmp_path)
    script = Path(__file__).with_name("scanpy_example.py")
    command = [uv, "run", "--quiet", "--script", script, "deviations.h5ad"]
    actual = subprocess.check_output(command, cwd=tmp_path, text=True).upper().split()
    assert actual == ["B_CELL", "EBF1", "ERYTHROID", "GATA1", "MONOCYTE", "SPI1"]
    assert (tmp_path / "motifs.png").stat().st_size > 5000
