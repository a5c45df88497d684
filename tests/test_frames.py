"""Frames from different functions combine, and their results share one report."""

import polars as pl
import pytest

import motifscan as ms

REGIONS = pl.DataFrame({"chrom": "chr20_piece", "start": [0, 50_000], "end": [40_000, 90_000]})


def test_frames_join_and_concatenate_without_cast():
    motifs = ms.read_motifs("jaspar:MA0139.2,MA0138.3")
    hits = ms.scan(motifs, "example:chr20")
    assert len(pl.concat([hits, ms.scan("jaspar:MA0035.5", "example:chr20", pvalue=1e-3)])) > len(
        hits
    )
    tables = [
        motifs.table(),
        ms.thresholds(motifs),
        ms.score(motifs, "example:chr20"),
        ms.quality(motifs, "example:chr20"),
        ms.evaluate(motifs, "example:tp73", bootstrap=0),
        ms.artifacts(motifs, flanks="ACGTACGT"),
    ]
    for table in tables:
        assert len(hits.join(table, on=["motif", "name"])) == len(hits)
    assert len(
        hits.join(ms.compare(motifs), left_on=["motif", "strand"], right_on=["motif_a", "strand"])
    )
    assert hits.drop("sequence").estimated_size() / len(hits) < 40


def test_scores_and_hits_join_on_region():
    hits, scores = (
        f("jaspar:MA0139.2", REGIONS, genome="example:chr20") for f in (ms.scan, ms.score)
    )
    joined = scores.join(hits, on=["region", "motif", "start", "strand"])
    assert joined["score"].to_list() == pytest.approx(scores["score"].to_list(), abs=1e-4)


def test_report_collects_sections_of_several_analyses(tmp_path):
    report = ms.Report("Mine <b>")
    table = ms.evaluate("jaspar:TP73,FOS", "example:tp73", report=report, bootstrap=0)
    ms.artifacts("jaspar:TP73", flanks="ACGTACGT", report=report)
    assert report.results[0].table.equals(table)
    assert set(report.results[0].frames()["curves"]["name"]) == {"TP73", "FOS"}
    report.write(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    assert all(part in html for part in ("Mine &lt;b&gt;", "Motifs ranked on", "Artifacts among"))


def test_logo_and_convert_return_notebook_objects_without_output(capsys):
    assert ms.logo("jaspar:MA0139.2")._repr_svg_().startswith("<svg")
    assert "<svg" in ms.convert("jaspar:MA0139.2", trim_to=6)._repr_html_()
    assert capsys.readouterr().out == ""


def test_sequences_from_strings_can_be_scored_and_sliced():
    sequences = ms.Sequences(["ACGT", "GG"])
    assert ms.Scorer("iupac:CG").rows(sequences).shape == (1, 2)
    assert list(sequences.extract_subsequences([0], [1], [3])) == ["CG"]


@pytest.mark.parametrize(("index", "start", "end"), [(0, 1, 5), (2, 0, 1), (1, -1, 1), (0, 3, 2)])
def test_sequences_reject_invalid_slice(index, start, end):
    with pytest.raises(ms.UsageError):
        ms.Sequences(["ACGT", "GG"]).extract_subsequences([index], [start], [end])


@pytest.mark.parametrize("name", ["human", "rat", "cat", "hg38"])
def test_background_rejects_species_name(cli, name):
    result = cli("scan", "jaspar:MA0139.2", "example:chr20", "--background", name)
    result.assert_error(1, name, "no such file")
