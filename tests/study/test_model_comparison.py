"""The tuning comparison, the scores by position and the SVM directory of `study models`."""

import itertools

import numpy as np
import polars as pl
import pytest

import motifscan as ms
from motifscan.study.model_comparison.tuning import compare_tunings, expand_sizes


@pytest.fixture(scope="module")
def comparison(example_study, tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    sheet = pl.read_csv(example_study / "datasets.csv").filter(kind="peaks").head(2)
    sheet = sheet.select("dataset", "factor", "kind", path=f"{example_study}/" + pl.col("path"))
    sheet = sheet.with_columns(dataset="../" + pl.col("dataset"))
    options = {"genome": example_study / "genome.fa.gz", "sizes": [30, 0], "threads": 1}
    study = ms.study.models(sheet, directory / "results", save_svms=directory / "svms", **options)
    return study, directory / "svms"


def test_save_svms_writes_best_model_of_each_dataset(comparison, cli, write):
    study, directory = comparison
    index = pl.read_csv(directory / "index.tsv", separator="\t")
    rows = study.table("models").filter(
        model="svm", trained_on="biological", tested_on="biological", ratio=1
    )
    expected = dict(rows.group_by("dataset").agg(pl.max("auprc")).rows())
    assert dict(index.select("dataset", "auprc").rows()) == pytest.approx(expected, abs=1e-5)
    assert {path.name for path in directory.iterdir()} == {"index.tsv", *index["file"]}
    write("one.fa", ">a\nACGTTGCCAGCAGGGGGCGCTAGGATCA\n")
    assert len(cli("score", directory, "one.fa").table) == 2
    for file, dataset, factor in index.select("file", "dataset", "factor").rows():
        actual = cli("score", directory, "one.fa", "--select", factor.lower()).table
        assert actual.select("motif", "name").rows() == [(dataset, factor)]
        assert actual.equals(cli("score", directory / file, "one.fa").table)
    cli("score", directory, "one.fa", "--select", "absent").assert_error(1, "absent")


def test_positions_score_highest_near_summit(comparison):
    study, _ = comparison
    positions = study.table("positions")
    assert sorted(set(positions.filter(model="svm")["position"])) == list(range(-40, 41, 2))
    for rows in positions.partition_by("dataset", "model", "trained_on"):
        means = rows.group_by("position").agg(pl.mean("score")).sort("score")
        assert abs(means["position"][-1]) <= 20
    report = (study.directory / "index.html").read_text()
    assert all(
        heading in report for heading in ("Training size", "One tuning", "Scores by position")
    )


def simulate_grid(effects, noise):
    """Simulate the auPRCs of 300 datasets at widths 50 and 100, whose true values are `effects`."""
    rng, rows = np.random.default_rng(0), []
    for dataset, (index, width) in itertools.product(range(300), enumerate([50, 100])):
        folds = effects[dataset % 3][index] + rng.normal(0, noise, 2)
        rows.append((str(dataset), width, folds.mean(), *folds))
    table = pl.DataFrame(
        rows, ["dataset", "width", "auprc", "auprc_fold_0", "auprc_fold_1"], orient="row"
    )
    constants = {"model": "svm", "kernel": "linear", "size": 70, "ratio": 1}
    constants |= dict.fromkeys(("trained_on", "tested_on"), "biological")
    return expand_sizes(
        table.with_columns(**{k: pl.lit(v) for k, v in constants.items()}), [100, 0]
    )


@pytest.mark.parametrize(
    ("effects", "noise", "expected"),
    [
        ([(0.9, 0.6), (0.7, 0.8), (0.5, 0.8)], 0, {"shared": 2.2 / 3, "per dataset": 2.5 / 3}),
        # The maximum of two noisy values would average 0.72.
        ([(0.7, 0.7)] * 3, 0.05, {"shared": 0.7, "per dataset": 0.7}),
    ],
)
def test_compare_tunings_reports_only_real_gains(effects, noise, expected):
    tunings = compare_tunings(simulate_grid(effects, noise))
    assert len(tunings) == 600
    assert tunings.filter(tuning="shared")["width"].n_unique() == 1
    actual = dict(tunings.group_by("tuning").agg(pl.mean("auprc")).rows())
    assert actual == pytest.approx(expected, abs=0.007)
