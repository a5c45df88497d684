import json

import numpy as np
import polars as pl
import pytest

import motifscan as ms

FILES = {
    "index.html",
    "signals.tsv",
    "enrichment.tsv",
    "discovered.meme",
    "spacing.tsv",
    "sites.bed",
    "run.json",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tp73")
    return ms.analyze(
        "example:tp73", directory, genome="example:genome", count=2, threads=1
    ), directory


def test_analyze_ranks_bound_factor_first_from_both_sources(results):
    signals, directory = results
    first = signals.row(0, named=True)
    assert "TP73" in first["factors"]
    assert first["source"] == "both"
    assert first["fold"] > 5
    assert {path.name for path in directory.iterdir()} == FILES | {"figures"}
    html = (directory / "index.html").read_text()
    assert "The strongest signal is the motif of TP" in html
    assert "JASPAR 2026 CORE" in html
    assert "http://" not in html.replace("http://www.w3.org", "")


def test_analyze_writes_sites_in_genome_coordinates(results):
    _, directory = results
    sites = ms.read_regions(directory / "sites.bed")
    peaks = ms.read_regions(ms.read_sequences("example:tp73").names.to_list())
    inside = (
        sites.with_row_index()
        .join(peaks, on="sequence")
        .filter(pl.col("start") >= pl.col("start_right"), pl.col("end") <= pl.col("end_right"))
    )
    assert inside["index"].n_unique() == len(sites) > 500


def test_analyze_output_is_invariant_to_threads_and_directory(results, tmp_path):
    ms.analyze("example:tp73", tmp_path, genome="example:genome", count=2, threads=2)
    for name in FILES:
        assert (tmp_path / name).read_bytes() == (results[1] / name).read_bytes(), name
    assert json.loads((tmp_path / "run.json").read_text())["options"]["count"] == 2


@pytest.mark.parametrize("with_genome", [True, False])
def test_analyze_reports_no_signal_for_null_input(tmp_path, with_genome):
    contig = ms.read_sequences("example:genome").names[0]
    starts = np.random.default_rng(3).choice(3900, 600, replace=False) * 500
    peaks = pl.DataFrame({"sequence": contig, "start": starts, "end": starts + 200})
    if with_genome:
        signals = ms.analyze(peaks, tmp_path, genome="example:genome")
    else:
        signals = ms.analyze(list(ms.read_sequences(peaks, genome="example:genome")), tmp_path)
    assert not (~signals["repeat"]).any()
    assert "Nothing was found" in (tmp_path / "index.html").read_text()


def test_analyze_creates_no_directory_for_invalid_input(cli, write, tmp_path):
    write("empty.bed", "")
    write("few.fa", ">a\n" + "ACGGT" * 20 + "\n")
    cli("analyze", "empty.bed", "-g", "example:genome", "-o", "out").assert_error(1, "empty")
    cli("analyze", "example:tp73", "-o", "few.fa").assert_error(2, "is a file")
    assert not (tmp_path / "out").exists()
