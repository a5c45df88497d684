import numpy as np
import polars as pl
import pytest

import motifscan as ms


@pytest.fixture
def genes(rng, write):
    """The GTF path, and each gene's name, start site and direction."""
    rows, lines = [], []
    for index, start in enumerate(rng.choice(190_000, 60, replace=False)):
        is_minus_strand = index % 2
        rows.append((f"G{index}", start + 999 * is_minus_strand, 1 - 2 * is_minus_strand))
        location = f"{start + 1}\t{start + 1000}\t.\t{'+-'[is_minus_strand]}"
        lines.append(
            f'20_piece\tx\tgene\t{location}\t.\tgene_id "E{index}"; gene_name "G{index}";\n'
        )
    return write("genes.gtf", "".join(lines)), rows


def test_scan_nearest_gene_matches_brute_force(genes):
    path, rows = genes
    hits = ms.scan("jaspar:CTCF", "example:chr20", annotation=path)
    assert len(hits) > 100
    for start, end, gene, distance in hits.select("start", "end", "gene", "distance").rows():
        center = (start + end) // 2
        name, tss, direction = rows[np.argmin([abs(center - row[1]) for row in rows])]
        assert (gene, distance) == (name, (center - tss) * direction)


def test_scan_command_writes_gene_columns(cli, genes):
    command = ["scan", "jaspar:MA0139.2", "example:chr20", "--annotation", genes[0]]
    expected = ms.scan("jaspar:MA0139.2", "example:chr20", annotation=genes[0])
    assert cli(*command).table["distance"].to_list() == expected["distance"].to_list()
    assert f"gene={expected['gene'][0]}".encode() in cli(*command, "--format", "gff3").stdout
    assert cli(*command, "--score", 100, "-q").table.columns[-2:] == ["gene", "distance"]


def test_scan_warns_on_unannotated_contig(genes):
    with pytest.warns(ms.MotifscanWarning, match="no gene on other"):
        hits = ms.scan("jaspar:MA0139.2", {"other": "TTGCCACCAGGGGGCGCTA"}, annotation=genes[0])
    assert hits.select(pl.col("gene", "distance").count()).row(0) == (0, 0)
