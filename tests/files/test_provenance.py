"""Parquet, GFF3 and MEME files record their provenance, identically from the CLI and Python."""

import json
import re
from importlib.metadata import version

import polars as pl
import pytest
from Bio import motifs as biopython

import motifscan as ms


def read_provenance(path):
    if path.suffix == ".parquet":
        return json.loads(pl.read_parquet_metadata(path)["motifscan"])
    return json.loads(re.search(r"(?m)^#[! ]motifscan (.*)", path.read_text())[1])


@pytest.fixture
def fasta(write, example_sequence):
    return write("in.fa", f">a\n{example_sequence}\n")


@pytest.mark.parametrize("name", ["h.parquet", "h.gff3"])
def test_scan_provenance_is_identical_in_cli_and_python(cli, tmp_path, fasta, name):
    path = tmp_path / name
    assert cli("scan", "jaspar:CTCF", fasta, "--pvalue", 1e-5, "-o", name, "--threads", 2).code == 0
    expected = {
        "version": version("motifscan-rs"),
        "command": "scan",
        "options": {
            "motifs": "jaspar:CTCF",
            "sequences": "in.fa",
            "pvalue": 1e-5,
            "pseudocount": 0.1,
        },
        "databases": ["JASPAR 2026 CORE"],
    }
    assert read_provenance(path) == expected
    cli_bytes = path.read_bytes()
    ms.write_hits(ms.scan("jaspar:CTCF", fasta, pvalue=1e-5), path)
    assert path.read_bytes() == cli_bytes
    scanner = ms.Scanner("jaspar:CTCF", pvalue=1e-5)
    for batches in (
        ms.scan_batches("jaspar:CTCF", fasta, pvalue=1e-5),
        scanner.scan_batches(fasta),
    ):
        ms.write_hits(batches, path)
        assert read_provenance(path) == expected | {"command": "scan_batches"}


def test_write_table_records_command(cli, tmp_path, fasta):
    path = tmp_path / "t.parquet"
    cli("kmers", "count", fasta, "-o", path)
    assert read_provenance(path)["command"] == "kmers count"
    ms.write_table(ms.score(ms.read_motifs("hocomoco:CTCF"), fasta), path, about={"lab": "ours"})
    record = read_provenance(path)
    assert record["options"]["motifs"] == 'read_motifs(source="hocomoco:CTCF")'
    assert (record["command"], record["databases"]) == ("score", ["HOCOMOCO v13 CORE"])
    assert pl.read_parquet_metadata(path)["lab"] == "ours"


def test_write_hits_omits_scan_provenance_for_modified_frame(tmp_path, fasta):
    path = tmp_path / "h.parquet"
    ms.write_hits(ms.scan("jaspar:CTCF", fasta).head(3), path)
    assert read_provenance(path)["options"] == {"hits": "<DataFrame of 3>"}


def test_convert_records_provenance_in_valid_meme(cli, tmp_path):
    path = tmp_path / "m.meme"
    cli("convert", "jaspar:CTCF", "--trim-to", 8, "-o", path)
    cli_bytes = path.read_bytes()
    written = ms.convert("jaspar:CTCF", path, trim_to=8)
    assert path.read_bytes() == cli_bytes
    assert read_provenance(path)["options"] == {"motifs": "jaspar:CTCF", "trim_to": 8}
    with path.open() as file:
        assert [motif.name for motif in biopython.parse(file, "minimal")] == written.ids
    assert ms.read_motifs(path).ids == written.ids
