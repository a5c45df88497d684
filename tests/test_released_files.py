"""Files stored by earlier releases remain readable. `released/make.py` wrote these files."""

import json
from pathlib import Path

import pytest

import motifscan as ms


@pytest.fixture(params=sorted(Path(__file__).parent.glob("released/[0-9]*")), ids=lambda p: p.name)
def release(request):
    return request.param, json.loads((request.param / "expected.json").read_text())


@pytest.mark.parametrize(
    "kind", ["linear", "kernel", "forest", pytest.param("network", marks=pytest.mark.neural)]
)
def test_released_model_reproduces_scores(release, kind):
    directory, expected = release
    actual = ms.score_matrix(directory / f"{kind}.model", expected["sequences"])[:, 0]
    assert actual == pytest.approx(expected[kind], abs=1e-5)


def test_released_err_table_reproduces_threshold(release):
    directory, expected = release
    table = ms.thresholds("jaspar:MA0035.5", calibration=directory / "err.parquet")
    assert table["score"].item() == expected["err"]


def test_released_study_has_all_tables(release):
    directory, expected = release
    study = ms.study.read(directory / "study")
    assert {name: len(study.table(name)) for name in expected["rows"]} == expected["rows"]
    assert study.best["motif"].to_list() == expected["best"]
    assert ms.study.best(study.ranks)["motif"].to_list() == expected["best"]
