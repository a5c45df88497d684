"""Studies with discovery, on simulated data with failed experiments and swapped labels."""

import shutil

import polars as pl
import pytest
from studies import (
    CEBP,
    CTCF,
    ETS,
    GATA,
    get_verdicts,
    have_equal_tables,
    run_discovery_study,
    simulate_study,
)

import motifscan as ms

SIMULATED_MOTIFS = {
    "failed": (GATA, "", GATA),
    "left": (CEBP, CEBP, ETS),
    "right": (ETS, ETS, CEBP),
    "null": ("", "", ""),
    "lone": (CTCF, None, None),
}


@pytest.fixture(scope="module")
def simulated_study(tmp_path_factory):
    return run_discovery_study(
        simulate_study(tmp_path_factory.mktemp("planted"), SIMULATED_MOTIFS), count=1
    )


@pytest.fixture
def directory(simulated_study, tmp_path):
    return shutil.copytree(simulated_study.directory.parent, tmp_path / "copy")


def get_reason(study, experiment):
    return study.approval.filter(experiment=experiment)["reason"].item()


def test_approval_rejects_failed_and_swapped_experiments(simulated_study):
    rejected = ["failed_selex", "left_pbm", "right_pbm", "null_peaks", "null_selex", "null_pbm"]
    approved = [
        "failed_peaks",
        "failed_pbm",
        "left_peaks",
        "left_selex",
        "right_peaks",
        "right_selex",
    ]
    expected = dict.fromkeys(rejected, False) | dict.fromkeys(approved, True) | {"lone_peaks": None}
    assert get_verdicts(simulated_study) == get_verdicts(simulated_study, "suggested") == expected
    assert get_reason(simulated_study, "failed_peaks") == "agrees with failed_pbm (PBM)"
    assert get_reason(simulated_study, "failed_selex").startswith("it gave no motif that works")
    assert "resembles that of right, so check its label" in get_reason(simulated_study, "left_pbm")
    assert "resembles that of left, so check its label" in get_reason(simulated_study, "right_pbm")
    assert simulated_study.failures == {}
    assert simulated_study.record["warnings"] == []


def test_agreement_isolates_swapped_experiment(simulated_study):
    pairs = simulated_study.agreement.filter(factor="left")
    assert len(pairs) == 9
    for source, target, works in pairs.select("source", "target", "works").rows():
        assert works == ((source == "left_pbm") == (target == "left_pbm"))
    assert pairs.filter(held_out=False).select("source", "target").rows() == [("left_pbm",) * 2]


def test_approved_motifs_match_simulated_motifs(simulated_study):
    approved = ms.read_motifs(simulated_study.directory / "approved.meme")
    assert [motif.name for motif in approved] == ["failed", "left", "right"]
    for motif in approved:
        assert (
            ms.compare(motif, f"jaspar:{SIMULATED_MOTIFS[motif.name][0]}")["similarity"].item()
            > 0.85
        )
    best = dict(simulated_study.best.filter(node="overall").select("factor", "approved").rows())
    assert best == {"failed": True, "left": True, "right": True, "lone": False}


def test_rejected_experiments_are_measured_but_not_ranked(simulated_study):
    assert "left_pbm.1" in simulated_study.metrics["motif"]
    assert "left_pbm" in simulated_study.metrics["dataset"]
    assert "left_pbm.1" not in simulated_study.ranks["motif"]
    assert simulated_study.ranks.filter(factor="left", platform="PBM").is_empty()
    assert simulated_study.metrics.filter(motif="failed_pbm.1", dataset="failed_pbm").is_empty()


def test_sheet_approval_overrides_suggestions(directory):
    approvals = {"left_pbm": "yes", "failed_peaks": "no"}
    sheet = pl.read_csv(directory / "datasets.csv")
    sheet = sheet.with_columns(approved=pl.col("dataset").replace_strict(approvals, default=None))
    sheet.write_csv(directory / "datasets.csv")
    study = run_discovery_study(directory, count=1)
    assert study.record["tasks_run"] == []
    actual = {
        name: rest
        for name, *rest in study.approval.select("experiment", "approved", "suggested").rows()
    }
    assert actual["left_pbm"] == [True, False]
    assert actual["failed_peaks"] == [False, True]
    # Its only support was the experiment that the sheet rejects.
    assert actual["failed_pbm"] == [None, None]
    assert "left_pbm.1" in study.ranks["motif"]
    assert "failed_peaks.1" not in study.ranks["motif"]
    assert (
        "failed_peaks"
        not in run_discovery_study(directory, count=1, approved=True).table("datasets")["dataset"]
    )


def test_external_motifs_do_not_repeat_discovery(directory):
    motifs = pl.DataFrame({"path": f"jaspar:{CTCF}", "factor": ["lone", "null"], "tool": "JASPAR"})
    study = run_discovery_study(directory, motifs, count=1)
    assert not [task for task in study.record["tasks_run"] if "discovery" in task]
    assert get_reason(study, "lone_peaks") == f"the outside motif {CTCF} works on it"
    assert not study.approval.filter(factor="null")["approved"].any()
    origins = study.table("motifs").filter(factor="lone").select("motif", "tool", "source", "order")
    assert origins.rows() == [
        (CTCF, "JASPAR", None, None),
        ("lone_peaks.1", "motifscan", "lone_peaks", 1),
    ]


def test_discovery_repeats_only_for_changed_dataset(directory, simulated_study):
    assert have_equal_tables(run_discovery_study(directory, count=1), simulated_study)
    shutil.copy(directory / "right.array.tsv", directory / "left.array.tsv")
    study = run_discovery_study(directory, count=1)
    assert [task for task in study.record["tasks_run"] if "discovery" in task] == [
        "discovery in left_pbm"
    ]
    assert get_verdicts(study)["left_pbm"]


def test_discovery_uses_only_training_partition(tmp_path):
    """GATA is in the odd chromosomes and the training reads, and CTCF is in the rest."""
    directories = {"train": simulate_study(tmp_path / "a", {"X": (GATA, GATA, None)})}
    directories["test"] = simulate_study(tmp_path / "b", {"X": (CTCF, CTCF, None)})
    odd, even = (
        ms.read_sequences(directory / "genome.fa.gz") for directory in directories.values()
    )
    directory = directories["train"]
    genome = {"chr1": odd[0], "chr2": even[1], "chr3": odd[2], "chr4": even[3]}
    ms.Sequences(genome).write(directory / "genome.fa.gz")
    for name in ("X.cycle1.fa.gz", "X.cycle2.fa.gz"):
        reads = [
            read
            for split, source in directories.items()
            for read in ms.sample_reads(source / name, split=split)
        ]
        ms.Sequences(reads).write(directory / name)
    study = run_discovery_study(directory, count=2)
    discovered = ms.read_motifs(study.directory / "discovered.meme")
    assert {"X_peaks.1", "X_selex.1"} <= set(discovered.ids)
    assert ms.compare(discovered, f"jaspar:{CTCF}")["similarity"].max() < 0.7
    assert not study.agreement["works"].any()


def test_motifs_table_records_discovery_order(tmp_path):
    study = run_discovery_study(
        simulate_study(tmp_path, {"X": (None, f"{GATA},{CTCF}", None)}), count=2
    )
    motifs = study.table("motifs")
    assert motifs.select("motif", "order").rows() == [("X_selex.1", 1), ("X_selex.2", 2)]
    assert study.table("first_motifs").select("tool", "runs").rows() == [("motifscan", 1)]


def test_run_succeeds_without_discovered_motifs(tmp_path, cli):
    simulate_study(tmp_path, {"X": ("", "", "")})
    result = cli("study", "run", "datasets.csv", "--discover", "-o", "out", "--threads", 1)
    assert result.table.is_empty()
    assert "Rejected: X_peaks, X_selex, X_pbm" in result.stderr
    assert "warning" not in result.stderr
    assert "0 approved, 3 rejected" in (tmp_path / "out/index.html").read_text()


def test_empty_training_partition_fails_only_its_dataset(directory):
    peaks = pl.read_csv(directory / "lone.peaks.tsv", separator="\t")
    peaks.filter(chrom="chr2").write_csv(directory / "lone.peaks.tsv", separator="\t")
    with pytest.raises(ms.study.StudyError, match="0 peaks on the training side") as error:
        run_discovery_study(directory, count=1)
    assert list(error.value.study.failures) == ["discovery in lone_peaks"]
    assert get_verdicts(error.value.study)["lone_peaks"] is False
    assert get_verdicts(error.value.study)["left_peaks"]


def test_cycle_files_are_sorted_numerically(tmp_path):
    simulate_study(tmp_path, {"X": (None, GATA, None)})
    before = run_discovery_study(tmp_path, count=1)
    (tmp_path / "X.cycle2.fa.gz").rename(tmp_path / "X.cycle10.fa.gz")
    (tmp_path / "X.cycle1.fa.gz").rename(tmp_path / "X.cycle9.fa.gz")
    assert "discovery in X_selex" in before.record["tasks_run"]
    assert run_discovery_study(tmp_path, count=1).record["tasks_run"] == []


def test_run_requires_motifs_or_discovery(cli, example_study):
    sheets = example_study / "datasets.csv", example_study / "motifs.csv"
    cli("study", "run", sheets[0], "-o", "out").assert_error(2, "--discover")
    cli("study", "run", *sheets, "-o", "out", "--count", 1).assert_error(2, "only with --discover")
    with pytest.raises(ms.UsageError, match="output="):
        ms.study.run(sheets[0], "out", discover=True)
