"""No call replaces an input or an unmanaged file, and its files are committed together."""

import json
from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

import motifscan as ms
from motifscan.errors import warn
from motifscan.report.directory import ResultDirectory
from motifscan.report.sections import Section
from motifscan.runtime.public_api import public_api

REGIONS = "chrom\tstart\tend\tnote\nchr20_piece\t1000\t9000\tfirst\n"
CTCF, GENOME = "jaspar:MA0139.2", "example:chr20"


def read_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


@public_api()
def write_results(output, *, value=1, kind="example", figures=("a",), source=None, error=None):
    results = ResultDirectory.open(output, kind, ["table.tsv"])
    if value < 0:
        warn("`value` is <negative>")
    section = Section("Heading").add_figures([Figure().add_subplot().figure])
    results.write(
        "Title",
        "Conclusion.",
        [section],
        tables={"table.tsv": pl.DataFrame({"value": [value]})},
        figures={name: Figure() for name in figures},
    )
    if error:
        raise error


@pytest.mark.parametrize(
    "call",
    [
        lambda path: ms.cluster(path, save=path),
        lambda path: ms.cluster([str(path)], report=str(path)),
        lambda path: ms.cluster(path.parent, save=path),
        lambda path: ms.convert(path, path.parent / ".." / path.parent.name / path.name),
        lambda path: ms.logo(path, path, format="svg"),
        lambda path: ms.write_table(ms.cluster(path), path, format="tsv"),
        lambda path: ms.write_hits(ms.scan_batches(path.parent, GENOME), path, format="tsv"),
    ],
)
def test_function_rejects_output_that_is_input(tmp_path, call):
    path = tmp_path / "own.meme"
    ms.convert("jaspar:SP1,SP2,KLF4", path)
    expected = read_tree(tmp_path)
    with pytest.raises(ms.UsageError, match="would be overwritten"):
        call(path)
    assert read_tree(tmp_path) == expected


def test_reader_result_can_be_saved_to_its_file(tmp_path):
    path = tmp_path / "own.meme"
    ms.convert(CTCF, path)
    ms.convert(ms.read_motifs(path), path, trim_to=8)
    assert ms.read_motifs(path)[0].width == 8


def test_function_rejects_two_outputs_with_one_path(tmp_path):
    with pytest.raises(ms.UsageError, match="both `save` and `report`"):
        ms.cluster("jaspar:SP1,SP2", save=tmp_path / "a.meme", report=tmp_path / "a.meme")


def test_command_keeps_all_files_if_last_output_fails(cli, write, tmp_path):
    write("merged.meme", "previous")
    result = cli("cluster", "jaspar:SP1,SP2", "--save", "merged.meme", "-o", "/dev/full")
    result.assert_error(1)
    assert read_tree(tmp_path) == {"merged.meme": b"previous"}


def test_result_directory_has_page_record_figures_and_warnings(tmp_path):
    directory = tmp_path / "missing" / "run.v1.2"
    with pytest.warns(ms.MotifscanWarning):
        write_results(directory, value=-1)
    files = read_tree(directory)
    record = json.loads(files.pop("run.json"))
    expected = {"table.tsv", "index.html", "figures/Heading.svg", "figures/a.svg"}
    assert set(record["files"]) == set(files) == expected
    assert record["warnings"] == ["`value` is <negative>"]
    assert b"`value` is &lt;negative&gt;" in files["index.html"]


def test_rerun_replaces_generated_files_and_keeps_others(tmp_path):
    write_results(tmp_path)
    (tmp_path / "figures/mine.svg").write_text("mine")
    write_results(tmp_path, value=2, figures=["b"])
    files = read_tree(tmp_path)
    assert files["table.tsv"] == b"value\n2\n"
    assert {Path(name).stem for name in files if "/" in name} == {"Heading", "b", "mine"}


@pytest.mark.parametrize("has_previous_run", [False, True])
@pytest.mark.parametrize("name", ["index.html", "run.json", "table.tsv", "figures/a.svg"])
def test_result_directory_rejects_unmanaged_or_edited_file(tmp_path, name, has_previous_run):
    if has_previous_run:
        write_results(tmp_path)
    (tmp_path / "figures").mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    expected = read_tree(tmp_path)
    with pytest.raises(ms.UsageError, match=f"would overwrite.*{name}"):
        write_results(tmp_path, value=2)
    assert read_tree(tmp_path) == expected


def test_result_directory_rejects_other_kind_and_input(tmp_path):
    write_results(tmp_path)
    with pytest.raises(ms.UsageError, match="this kind of result"):
        write_results(tmp_path, kind="other")
    with pytest.raises(ms.UsageError, match="both `output` and `source`"):
        write_results(tmp_path, source=tmp_path / "table.tsv")


def test_result_directory_accepts_record_without_checksums(write, tmp_path):
    write("run.json", '{"version": "0.2.0", "command": "example", "conclusion": ""}')
    write("table.tsv", "previous")
    write_results(tmp_path)
    assert (tmp_path / "table.tsv").read_text() == "value\n1\n"


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_failed_run_changes_nothing(tmp_path, error):
    write_results(tmp_path / "old")
    expected = read_tree(tmp_path)
    for name in ("old", "new"):
        with pytest.raises(error):
            write_results(tmp_path / name, value=2, figures=["b"], error=error())
    assert read_tree(tmp_path) == expected
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("failing_index", [0, 4, 6, 9])
def test_interrupted_commit_restores_previous_files(tmp_path, monkeypatch, failing_index):
    write_results(tmp_path)
    expected, replace, indices = read_tree(tmp_path), Path.replace, iter(range(100))

    def replace_and_interrupt(source, target):
        replace(source, target)
        if next(indices) == failing_index:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_results(tmp_path, value=2, figures=["b"])
    assert read_tree(tmp_path) == expected


def test_command_report_shows_warnings_despite_quiet(cli, write, tmp_path):
    write("a.jaspar", ">empty\n>m\nA [9 0 9]\nC [0 9 0]\nG [0 0 0]\nT [1 1 1]\n")
    assert cli("cluster", "a.jaspar", "--report", "a.html", "--quiet").stderr == ""
    assert "skipped motifs without a matrix" in (tmp_path / "a.html").read_text()


def test_report_shows_warnings_of_each_result(write, tmp_path):
    path = write("a.jaspar", ">empty\n>m\nA [9 0 9]\nC [0 9 0]\nG [0 0 0]\nT [1 1 1]\n")
    report = ms.Report("Title")
    with pytest.warns(ms.MotifscanWarning):
        ms.cluster(path, report=report)
    ms.cluster(CTCF, report=report)
    report.write(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text().count("skipped motifs without a matrix") == 1


def test_matrix_labels_replace_neither_input_nor_unmanaged_file(write, tmp_path):
    regions = write("atac.rows.tsv", REGIONS)
    with pytest.raises(ms.UsageError, match="both `output` and `sequences`"):
        ms.score_matrix(CTCF, regions, genome=GENOME, output=tmp_path / "atac.mtx")
    with pytest.raises(ms.UsageError, match=r"would overwrite .*atac\.rows\.tsv"):
        ms.score_matrix(CTCF, GENOME, output=tmp_path / "atac.mtx")
    assert read_tree(tmp_path) == {"atac.rows.tsv": REGIONS.encode()}
    for _ in range(2):
        ms.score_matrix(CTCF, regions, genome=GENOME, output=tmp_path / "other.mtx")


@pytest.mark.parametrize(
    ("suffix", "call"),
    [
        ("svg", lambda path: ms.logo(CTCF, path)),
        ("png", lambda path: ms.logo(CTCF, path, format="png")),
        ("pdf", lambda path: ms.logo(CTCF, path, format="pdf")),
        ("dist", lambda path: ms.thresholds(CTCF, calibration=GENOME, err=1e-3, save=path)),
    ],
)
def test_directory_of_files_replaces_only_generated_files(tmp_path, suffix, call):
    call(tmp_path)
    call(tmp_path)
    (tmp_path / f"MA0139.2.{suffix}").write_text("mine")
    with pytest.raises(ms.UsageError, match="would overwrite"):
        call(tmp_path)
    assert list(read_tree(tmp_path).values()) == [b"mine"]


@pytest.mark.parametrize(
    "call",
    [
        lambda path: ms.negatives(path).write(path),
        lambda path: ms.read_sequences(["chr1:0-20"], genome=path).write(path),
        lambda path: ms.score_matrix(CTCF, path.parent, output=path),
    ],
)
def test_result_is_not_saved_over_its_sequences(write, call):
    path = write("chr1.fa", content := ">chr1\n" + "ACGGTCA" * 10 + "\n")
    with pytest.raises(ms.UsageError, match="would be overwritten"):
        call(path)
    assert path.read_text() == content
