"""What motifscan writes, it and other programs read back unchanged."""

import csv

import anndata
import duckdb
import fastparquet
import numpy as np
import polars as pl
import pytest
import scipy.io

import motifscan as ms

CTCF, GENOME = "jaspar:MA0139.2", "example:chr20"
FORMULAS = ["=1+1", "@SUM(A1)", "+Dox", "-2+3", '=HYPERLINK("x")', "'=escaped"]
ORDINARY_NAMES = ["-35_box", "-10", "-1.5e-3", "+", "+/-", "5'UTR", "'quoted'", "a\\tb"]
QUOTED_NAMES = ['"open', 'close"', '"both"', "a\tb", "a,b", "a\nb"]


def make_regions(names):
    starts = 1000 + 100 * np.arange(len(names))
    columns = {"chrom": "chr20_piece", "start": starts, "end": starts + 50, "name": names}
    return pl.DataFrame(columns)


@pytest.mark.parametrize(("suffix", "separator"), [("tsv", "\t"), ("csv", ",")])
def test_text_table_guards_only_formulas_and_reads_back(tmp_path, suffix, separator):
    names, path = FORMULAS + ORDINARY_NAMES + QUOTED_NAMES, tmp_path / f"regions.{suffix}"
    ms.write_table(make_regions(names), path)
    assert ms.read_regions(path)["name"].to_list() == names
    with path.open(newline="") as file:
        actual = [row["name"] for row in csv.DictReader(file, delimiter=separator)]
    assert actual == [f"'{name}" for name in FORMULAS] + ORDINARY_NAMES + QUOTED_NAMES


def test_bed_with_leading_quote_reads_back(tmp_path):
    names = ['"open', "plain", 'close"', "=1+1"]
    ms.read_sequences(make_regions(names), genome=GENOME).write(tmp_path / "regions.bed")
    assert ms.read_regions(tmp_path / "regions.bed")["name"].to_list() == names


@pytest.mark.parametrize("row_count", [1, 2, 129, 130, 5000])
def test_parquet_is_readable_by_fastparquet(tmp_path, rng, row_count):
    columns = {f"step{bits}": rng.integers(0, 2**bits, row_count) for bits in (3, 27, 28, 31, 62)}
    columns |= {
        "narrow": rng.integers(-(2**31), 2**31, row_count, np.int32),
        "small": rng.integers(-9, 9, row_count, np.int32),
        "single": rng.random(row_count, np.float32),
        "distinct": rng.random(row_count),
        "repeated": rng.choice([0.5, 1e-300, np.inf, -0.0], row_count),
    }
    frame = pl.DataFrame(columns)
    is_even = pl.int_range(row_count) % 2 == 0
    frame = frame.with_columns(
        pl.when(is_even).then(pl.col("step3", "repeated", "single")).name.suffix("_with_nulls")
    )
    ms.write_table(frame, path := tmp_path / "table.parquet")
    assert pl.read_parquet(path).equals(frame)
    with path.open("rb") as file:
        actual = fastparquet.ParquetFile(file).to_pandas()
    for name in frame.columns:
        values = actual[name].astype(float) if "nulls" in name else actual[name]
        np.testing.assert_array_equal(values, frame[name].to_numpy(), name)


def test_parquet_hits_are_small_and_use_portable_encodings(tmp_path, jaspar):
    hits = ms.scan(jaspar, GENOME, threads=1)
    ms.write_hits(hits, path := tmp_path / "hits.parquet", threads=1)
    assert path.stat().st_size < 11 * len(hits)
    rows = duckdb.sql(f"select encodings from parquet_metadata('{path}')").fetchall()
    actual = {encoding for (encodings,) in rows for encoding in encodings.split(", ")}
    assert actual <= {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}


def test_matrix_market_is_coordinate_with_short_lines(tmp_path, write):
    content = "A [9 0 9]\nC [0 9 0]\nG [0 0 0]\nT [1 1 1]\n"
    paths = [write(f"{'long' * 20}{index}.jaspar", content) for index in range(20)]
    expected = ms.score_matrix(paths, ["ACACAT", "NNNN"], output=tmp_path / "x.mtx")
    lines = (tmp_path / "x.mtx").read_text().splitlines()
    assert lines[0] == "%%MatrixMarket matrix coordinate real general"
    assert max(map(len, lines)) <= 1024
    np.testing.assert_allclose(scipy.io.mmread(tmp_path / "x.mtx").toarray(), expected, rtol=1e-6)


def test_h5ad_has_unique_obs_names(tmp_path):
    regions = ["chr20_piece:0-100"] * 3
    ms.score_matrix(CTCF, regions, genome=GENOME, output=tmp_path / "x.h5ad")
    actual = list(anndata.read_h5ad(tmp_path / "x.h5ad").obs_names)
    assert actual == [regions[0] + suffix for suffix in ("", "_2", "_3")]


def test_score_matrix_rejects_sparse_best_scores():
    with pytest.raises(ms.UsageError, match="method='best'"):
        ms.score_matrix(CTCF, GENOME, method="best", sparse=True)


def test_provenance_keeps_slash_in_label(tmp_path, ctcf):
    ms.convert(ctcf.replace(name="KO/WT"), tmp_path / "a.meme", select="KO/WT")
    assert '"select": "KO/WT"' in (tmp_path / "a.meme").read_text()


@pytest.mark.parametrize("suffix", ["meme", "jaspar", "transfac", "homer", "pcm.gz"])
def test_empty_motif_file_reads_back(tmp_path, suffix):
    ms.convert(ms.Motifs([]), path := tmp_path / f"none.{suffix}")
    assert len(ms.read_motifs(path)) == 0
    assert ms.read_motifs([path, CTCF]).ids == ["MA0139.2"]
    assert ms.score([path, CTCF], ["A" * 30]).height == 1
    with pytest.warns(ms.MotifscanWarning, match="no motifs"):
        assert ms.scan(path, GENOME).schema == ms.scan(CTCF, GENOME).schema


@pytest.mark.parametrize(
    "command",
    [
        "motifs none.meme",
        "scan none.meme example:chr20",
        "score none.meme example:tp73",
        "thresholds none.meme",
        "compare none.meme jaspar:CTCF",
        "compare jaspar:CTCF none.meme",
        "cluster none.meme",
        "artifacts none.meme --flank ACGTACGTACGTAAGGT",
        "enrich none.meme --positives example:tp73",
        "evaluate none.meme --positives example:tp73",
        "pairs none.meme --positives example:tp73",
        "spacing jaspar:CTCF --anchor none.meme --positives example:tp73",
        "quality none.meme --sequences example:tp73",
        "variants none.meme a.vcf -g example:chr20",
    ],
)
def test_command_gives_empty_table_for_empty_motif_file(cli, write, tmp_path, command):
    ms.convert(ms.Motifs([]), tmp_path / "none.meme")
    write("a.vcf", "chr20_piece\t199744\tv1\tT\tA\n")
    table = cli(*command.split()).table
    assert table.is_empty()
    assert {"motif", "motif_a", "anchor"} & set(table.columns)


def test_empty_motif_file_replaces_all_outputs(cli, write, tmp_path):
    ms.convert(ms.Motifs([]), tmp_path / "none.meme")
    merged, report = write("merged.meme", "previous"), write("report.html", "previous")
    assert cli("cluster", "none.meme", "--save", merged, "--report", report).code == 0
    assert len(ms.read_motifs(merged)) == 0
    assert "no motifs" in report.read_text()
    assert cli("logo", "none.meme", "-o", "none.svg").code == 0
    assert cli("score", "none.meme", "example:tp73", "-o", "x.mtx").code == 0
    assert scipy.io.mmread(tmp_path / "x.mtx").shape == (1000, 0)


def test_spacing_replaces_saved_motifs_with_empty_file(tmp_path):
    ms.convert(CTCF, path := tmp_path / "composite.meme")
    ms.spacing("jaspar:FOS", anchor="jaspar:TP73", positives="example:tp73", save=path)
    assert len(ms.read_motifs(path)) == 0
