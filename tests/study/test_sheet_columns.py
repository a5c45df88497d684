"""Column names in a study's sheets."""

import pytest

import motifscan as ms
from motifscan.study.sheets import SheetReader


def read_errors(write, header, cells):
    reader = SheetReader()
    reader.read_motif_sheet(write("m.csv", f"path,factor,{header}\niupac:ACGT,X,{cells}\n"), [])
    return "\n".join(reader.errors)


@pytest.mark.parametrize("column", ["datasets", "Data set", "datset", "training_dataset"])
def test_sheet_reader_rejects_misspelt_column(write, column):
    assert "rename it to dataset" in read_errors(write, column, "a")


def test_sheet_reader_ignores_unrelated_column(write):
    with pytest.warns(ms.MotifscanWarning, match="ignored the columns notes"):
        assert read_errors(write, "notes", "a") == ""


def test_sheet_reader_rejects_split_without_dataset(write):
    assert "line 2: split is all" in read_errors(write, "split", "all")
