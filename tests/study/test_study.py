import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from studies import have_equal_tables, run_study

import motifscan as ms


@pytest.fixture
def directory(example_study, tmp_path):
    """Return a copy of the finished example study."""
    return shutil.copytree(example_study, tmp_path / "study")


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_run_selects_true_motifs_and_matches_benchmark_metrics(example_study, study_results):
    winners = study_results.best.filter(node="overall").join(
        study_results.table("motifs"), on=["factor", "motif"]
    )
    assert set(winners["tool"]) <= {"jaspar", "hocomoco"}
    assert (
        ms.read_motifs(study_results.directory / "best.meme").ids
        == winners.sort("factor")["motif"].to_list()
    )
    flanks = ms.study.simulation.FLANKS
    expected = pl.concat(
        [
            ms.benchmark.peaks(
                "jaspar:MA0139.2",
                example_study / "CTCF.peaks.tsv",
                genome=example_study / "genome.fa.gz",
                split="test",
            ),
            ms.benchmark.selex(
                "jaspar:MA0139.2", sorted(example_study.glob("CTCF.cycle*")), split="test", **flanks
            ),
            ms.benchmark.pbm("jaspar:MA0139.2", example_study / "CTCF.array.tsv"),
        ]
    )
    columns = ["motif", "protocol", "metric", "value"]
    assert (
        study_results.metrics.filter(motif="MA0139.2")
        .select(columns)
        .equals(expected.select(columns))
    )
    assert study_results.metrics.columns[:5] == ["motif", "dataset", "protocol", "metric", "value"]
    motifs = study_results.table("motifs")
    assert motifs.drop_nulls("artifact")["motif"].to_list() == [
        f"{f}_adapter" for f in ("CTCF", "GATA3", "CEBPB")
    ]
    assert not study_results.ranks["motif"].cast(str).str.contains("adapter").any()
    assert motifs.filter(motif="CTCF_blurred")["nearest_name"][0] == "CTCF"
    nearest = dict(motifs.select("motif", "nearest_qvalue").rows())
    assert nearest["MA0139.2"] < 1e-10
    assert nearest["CTCF_adapter"] > 0.05
    assert len(study_results.record["inputs"]["../genome.fa.gz"]) == 64


def test_run_repeats_only_tasks_with_changed_inputs(directory, study_results):
    assert run_study(directory).record["tasks_run"] == []
    assert have_equal_tables(run_study(directory), study_results)
    replace_in_file(directory / "GATA3.array.tsv", "signal\n", "signal\nACGTACGTACGTACGT\t5\n")
    assert run_study(directory).record["tasks_run"] == ["dataset GATA3_pbm"]
    assert run_study(directory, seed=2).record["tasks_run"] == [
        f"dataset {f}_selex" for f in ("CEBPB", "CTCF", "GATA3")
    ]
    filtered = run_study(
        directory, seed=2, catalogue=["jaspar:MA0139.2", "jaspar:MA0037.5"], exempt="CTCF"
    )
    assert filtered.record["tasks_run"] == ["motifs of CEBPB", "motifs of GATA3"]
    assert "MA0139.2" in filtered.metrics["motif"]
    assert "MA0037.5" not in filtered.metrics["motif"]


def test_run_never_tests_motif_on_its_training_data(directory):
    (directory / "again.tsv").write_text((directory / "CTCF.array.tsv").read_text())
    (directory / "datasets.csv").write_text(
        "dataset,factor,kind,path,experiment,processing,approved\n"
        "raw,CTCF,pbm,CTCF.array.tsv,e,raw,\nscaled,CTCF,pbm,again.tsv,e,scaled,yes\n"
        "reads,CTCF,selex,CTCF.cycle1.fa.gz,,,\nreads,CTCF,selex,CTCF.cycle2.fa.gz,,,\n"
        "peaks,CTCF,peaks,CTCF.peaks.tsv,,,\npoor,CTCF,pbm,GATA3.array.tsv,,,no\n"
    )
    (directory / "motifs.csv").write_text(
        "path,factor,dataset,split\njaspar:MA0139.2,CTCF,raw,\nCTCF.blurred.meme,CTCF,reads,all\nCTCF.shortened.meme,CTCF,peaks,\n"
    )
    study = run_study(directory, genome=directory / "genome.fa.gz", approved=True, known=None)
    tested = dict(study.metrics.group_by("motif").agg(pl.col("dataset").unique().sort()).rows())
    assert tested["MA0139.2"] == ["peaks", "reads"]
    assert tested["CTCF_blurred"] == ["peaks", "raw", "scaled"]
    assert study.table("datasets").drop_nulls("split")["dataset"].to_list() == ["peaks"]


def test_run_accepts_models_and_disambiguates_ids(directory):
    reads = ms.sample_reads(directory / "GATA3.cycle2.fa.gz", split="train")
    ms.train.svm(reads, word_length=8, informative=6).save(directory / "svm.model")
    shutil.copy(directory / "GATA3.blurred.meme", directory / "copy.meme")
    sheet = pl.DataFrame(
        {
            "path": ["svm.model", "GATA3.blurred.meme", "copy.meme"],
            "factor": "GATA3",
            "dataset": "GATA3_selex",
        }
    )
    sheet.write_csv(directory / "motifs.csv")
    with pytest.warns(ms.MotifscanWarning, match="no motif can be tested on CTCF_peaks"):
        study = run_study(directory, known=None)
    coverage = dict(study.ranks.filter(level="overall").select("motif", "coverage").rows())
    assert coverage == {
        "svm": 16 / 18,
        "GATA3.blurred.meme:GATA3_blurred": 1,
        "copy.meme:GATA3_blurred": 1,
    }


def test_run_reports_all_sheet_errors_together(directory, cli):
    replace_in_file(directory / "datasets.csv", "CTCF.array.tsv", "lost.tsv")
    replace_in_file(directory / "datasets.csv", "GATA3,selex", "GATA3,chip")
    replace_in_file(directory / "datasets.csv", "CEBPB_pbm,CEBPB", "CEBPB_pbm,")
    replace_in_file(directory / "motifs.csv", "CEBPB_peaks", "nothing")
    replace_in_file(directory / "motifs.csv", "hocomoco:CTCF,CTCF", "hocomoco:CTCF,Ctcf")
    (directory / "GATA3.blurred.meme").write_text("no motif\n")
    result = cli("study", "run", directory / "datasets.csv", directory / "motifs.csv", "-o", "new")
    for substring in [
        "line 4: there is no file",
        "line 6: kind must be",
        "line 10: no factor",
        "no dataset 'nothing'",
        "factor 'Ctcf'",
        "GATA3.blurred.meme",
    ]:
        assert substring in result.stderr
    result.assert_error(1, "problems")
    assert not (directory.parent / "new").exists()


def test_run_reads_spreadsheet_exports(directory, study_results):
    for name in ("datasets.csv", "motifs.csv"):
        header, *rows = (directory / name).read_text().replace(",", ";").splitlines()
        (directory / name).write_text(
            "\r\n".join(["\ufeffMy study;;", "", header.title(), *rows, ";;;", ""])
        )
    assert have_equal_tables(run_study(directory), study_results)


def test_run_keeps_other_results_when_dataset_fails(directory, study_results, cli):
    content = (directory / "CTCF.cycle2.fa.gz").read_bytes()
    (directory / "CTCF.cycle2.fa.gz").write_bytes(content[:2000])
    replace_in_file(
        directory / "GATA3.peaks.tsv", "signal\n", "signal\nchr2\t9000000\t9000100\t1\n"
    )
    result = cli(
        "study",
        "run",
        directory / "datasets.csv",
        directory / "motifs.csv",
        "-o",
        directory / "out",
        "--threads",
        1,
    )
    result.assert_error(1, "2 failed")
    study = ms.study.read(directory / "out")
    assert "truncated" in study.failures["dataset CTCF_selex"]
    assert "another assembly" in study.failures["dataset GATA3_peaks"]
    assert study.metrics.equals(
        study_results.metrics.filter(~pl.col("dataset").is_in(["CTCF_selex", "GATA3_peaks"]))
    )
    assert "another assembly" in (directory / "out/index.html").read_text()


def test_run_rejects_locked_directory(directory):
    with (
        FileLock(directory / "out/.lock"),
        pytest.raises(ms.InputError, match="another study is running"),
    ):
        run_study(directory)


def test_run_does_not_overwrite_unmanaged_files(directory):
    (directory / "site").mkdir()
    (directory / "site/index.html").write_text("mine")
    with pytest.raises(ms.UsageError, match=r"would overwrite index\.html"):
        run_study(directory, "site")


def test_run_does_not_overwrite_inputs(directory):
    replace_in_file(directory / "motifs.csv", "CTCF.blurred.meme", "out/best.meme")
    with pytest.raises(ms.UsageError, match="is an input"):
        run_study(directory)


def test_read_rejects_newer_format_version(directory):
    replace_in_file(directory / "out/study.json", '"version": 3', '"version": 4')
    with pytest.raises(ms.InputError, match="newer motifscan"):
        ms.study.read(directory / "out")


def test_read_accepts_format_version_1(tmp_path):
    record = {
        "format": "motifscan-study",
        "version": 1,
        "kind": "run",
        "finished": True,
        "inputs": {},
    }
    (tmp_path / "study.json").write_text(json.dumps(record | {"tables": ["best"], "failures": {}}))
    (best := pl.DataFrame({"factor": "CTCF", "motif": "m"})).write_parquet(
        tmp_path / "best.parquet"
    )
    assert ms.study.read(tmp_path).best.equals(best)


def test_models_evaluates_on_held_out_chromosomes(directory, cli):
    genome = ms.read_sequences(directory / "genome.fa.gz")
    chromosomes = dict(zip(genome.names, genome, strict=True))
    # The first five peaks of the test chromosome are copies of training peaks.
    chromosomes["chr2"] = chromosomes["chr1"][:18_000] + chromosomes["chr2"][18_000:]
    ms.read_sequences(chromosomes).write(directory / "genome.fa.gz")
    (directory / "one.csv").write_text(
        "dataset,factor,kind,path,genome\nd,CTCF,peaks,CTCF.peaks.tsv,genome.fa.gz\n"
    )
    arguments = [
        "study",
        "models",
        directory / "one.csv",
        "-o",
        "m",
        "--size",
        60,
        "--size",
        0,
        "--size",
        900,
        "--threads",
        1,
    ]
    table = cli(*arguments, "--model", "pwm", "--model", "svm").table
    assert (
        len(table.unique(["model", "size", "trained_on", "tested_on", "ratio"]))
        == len(table)
        == 2**5
    )
    assert set(table["size"]) == {60, 300}
    assert set(table["positives"]) == {95}
    assert table.filter(tested_on="shuffled").select("negatives", "shared").unique().sort(
        "negatives"
    ).rows() == [(100, 5), (1000, 5)]
    assert table.filter(size=300)["auroc"].min() > 0.75
    by_ratio = table.group_by("ratio").agg(pl.mean("auprc", "f1")).sort("ratio").rows()
    assert by_ratio[1][1] < by_ratio[0][1]
    resumed = cli(*arguments, "--model", "pwm", "--model", "forest").table
    assert resumed.filter(model="pwm").equals(table.filter(model="pwm"))
    assert "Models compared" in (directory.parent / "m/index.html").read_text()
    cli(*arguments, "--test-chromosomes", "chr9").assert_error(1, "1 failed")


def test_models_tests_external_motifs_as_pwm(directory, cli):
    sheet = pl.read_csv(directory / "datasets.csv").filter(dataset="CTCF_peaks")
    sheet.write_csv(directory / "one.csv")
    (directory / "given.csv").write_text(
        "path,factor,dataset,split\njaspar:MA0139.2,CTCF,,\njaspar:MA0037.5,CTCF,,\n"
        "CTCF.blurred.meme,CTCF,CTCF_peaks,train\nhocomoco:CTCF,CTCF,CTCF_peaks,all\n"
    )
    arguments = ["study", "models", directory / "one.csv", directory / "given.csv", "-o", "m"]
    arguments += ["--model", "svm", "--size", 60, "--threads", 1]
    result = cli(*arguments)
    assert "left out CTCF.H13CORE" in result.stderr
    external = result.table.drop_nulls("motif")
    assert external.select("model", "size", "trained_on").unique().rows() == [("pwm", None, None)]
    aurocs = dict(external.group_by("motif").agg(pl.mean("auroc")).rows())
    assert aurocs["MA0139.2"] > aurocs["CTCF_blurred"] > 0.6 > aurocs["MA0037.5"]
    tests = ["tested_on", "ratio", "positives", "negatives"]
    assert len(external) == 3 * len(result.table.unique(tests)) == 12
    assert "Only datasets with outside" in (directory.parent / "m/index.html").read_text()
    assert "CTCF_blurred" not in cli(*arguments, "--test-chromosomes", "chr1").table["motif"]


def test_summaries_are_consistent_with_ranks(directory):
    """Tool a reports the true motif first, and tool b reports it second."""
    ctcf, gata = ms.read_motifs(["jaspar:MA0139.2", "jaspar:MA0037.5"])
    ms.convert([ctcf.replace(id="a1"), gata.replace(id="a2")], directory / "a.meme")
    ms.convert([gata.replace(id="b1"), ctcf.trim_to(8).replace(id="b2")], directory / "b.meme")
    (directory / "motifs.csv").write_text(
        "path,factor,tool,dataset\na.meme,CTCF,a,CTCF_peaks\nb.meme,CTCF,b,CTCF_selex\n"
    )
    pl.read_csv(directory / "datasets.csv").filter(factor="CTCF").write_csv(
        directory / "datasets.csv"
    )
    study = run_study(directory, known=None)
    assert study.table("first_motifs").rows() == [("a", 1, 1), ("b", 1, 0)]
    wins = study.table("wins")
    assert wins.row(0) == ("overall", None, "a", "ChIP-seq", 1, 1)
    assert wins.filter(scope="across", platform="ChIP-seq")["tool"].item() == "b"
    transfer = study.table("transfer").filter(source_platform="HT-SELEX", target_platform="PBM")
    measured = study.metrics.filter(motif="b2", protocol="pbm", metric="auroc")
    assert transfer["auroc"].item() == pytest.approx(measured["value"].item())
    motif = study.table("motifs").filter(motif="a1").row(0, named=True)
    assert (motif["width"], motif["information"]) == (15, pytest.approx(ctcf.information, abs=1e-3))


def test_run_writes_no_absolute_paths(directory):
    (directory / "CTCF.cycle2.fa.gz").write_bytes(
        (directory / "CTCF.cycle2.fa.gz").read_bytes()[:2000]
    )
    (directory / "other").mkdir()
    paths = [
        directory / "CTCF.blurred.meme",
        shutil.copy(directory / "CTCF.blurred.meme", directory / "other"),
    ]
    motifs = pl.DataFrame({"path": list(map(str, paths)), "factor": "CTCF"})
    pl.read_csv(directory / "datasets.csv").filter(factor="CTCF").write_csv(
        directory / "datasets.csv"
    )
    with pytest.raises(ms.study.StudyError, match=r"CTCF\.cycle2\.fa\.gz") as error:
        ms.study.run(
            directory / "datasets.csv", motifs, directory / "new", known=paths[0], threads=1
        )
    assert "other/CTCF.blurred.meme:CTCF_blurred" in error.value.study.ranks["motif"]
    for file in filter(Path.is_file, (directory / "new").rglob("*")):
        table = pl.read_parquet(file).write_json() if file.suffix == ".parquet" else ""
        assert str(directory) not in table + file.read_text(errors="replace"), file


def test_run_creates_nested_output_directory_with_dot(cli, example_study, tmp_path):
    sheets = example_study / "datasets.csv", example_study / "motifs.csv"
    result = cli("study", "run", *sheets, "-o", "runs/2027.01", "--known", "none", "--threads", 1)
    assert result.code == 0, result.stderr
    assert ms.study.read(tmp_path / "runs/2027.01").record["finished"]
