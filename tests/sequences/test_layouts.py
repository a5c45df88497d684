"""Every region layout, and every library's frame, yields the same regions."""

import gzip
import logging
import os
import threading

import bioframe
import numpy as np
import pandas as pd
import polars as pl
import pyranges
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

import motifscan as ms
from motifscan.files import text

CTCF, SITE = "jaspar:MA0139.2", "ACGTACGTACTTGCCACCAGGGGGCGCTAACGTTTTT"
# Each layout's file name, header and row, and whether it has a summit and a signal.
LAYOUTS = {
    "narrowPeak": ("p.narrowPeak", "", "{c} {s} {e} p 7 . {x} 1 1 {o}", True, True),
    "narrowPeak, as ENCODE names it": ("p.bed.gz", "", "{c} {s} {e} . 0 . {x} -1 2.5 {o}", True, True),
    "idr": ("p.txt", "", "{c} {s} {e} . 9 . {x} 1 1 {o} 2.5 2.5" + " 5 90 3.5 7" * 2, True, True),
    "broadPeak": ("p.txt", "", "{c} {s} {e} p 7 . {x} 1.5 1.5", False, True),
    "gappedPeak": ("p.txt", "", "{c} {s} {e} p 7 . 0 0 0 2 1,1 0,99 {x} 1.5 1.5", False, True),
    "bed, with 12 columns": ("p.txt", "", "{c} {s} {e} p {x} + {s} {e} 0 2 9,9, 0,90,", False, True),
    "bed, with counts": ("p.txt", "", "{c} {s} {e} p {x} + 12 40 33 21", False, True),
    "macs": ("p.xls", "chr start end length abs_summit pileup p fold_enrichment q name",
             "{c} {s1} {e} {w} {a1} 3 4.5 {x} 2 p", True, True),
    "macs, without its header": ("p.xls", "", "{c} {s1} {e} {w} {a1} 3 4.5 {x} 2 p", True, True),
    "macs14": ("p.xls", "chr start end length summit tags p fold_enrichment",
               "{c} {s1} {e} {w} {o1} 3 4 {x}", True, True),
    "codebook": ("p.txt", "#CHROM START END abs_summit pileup p fold_enrichment",
                 "{c} {s} {e} {a} 3 4 {x}", True, True),
    "seacr": ("p.bed", "", "{c} {s} {e} {x} 4.1 {c}:{a}-{a}", True, True),
    "homer": ("p.txt", "#PeakID chr start end strand Peak_Score", "p {c} {s1} {e} 0 {x}", False, True),
    "homer, without its header": ("p.txt", "", "p {c} {s1} {e} +", False, False),
    "saf": ("p.txt", "GeneID Chr Start End Strand", "p {c} {s1} {e} -", False, False),
    "fimo": ("p.tsv", "motif_id motif_alt_id sequence_name start stop strand score",
             "m a {c} {s1} {e} + {x}", False, True),
    "biomart": ("p.tsv", "chromosome_name start_position end_position strand", "{c} {s1} {e} -1", False, False),
    "bioconductor": ("p.tsv", "seqnames start end width strand score", "{n} {c} {s1} {e} {w} * {x}", False, True),
    "table": ("p.tsv", "peak chr start end summit signal", "{n} {c} {s} {e} {o} {x}", True, True),
    "words": ("p.tsv", "peak signal", "{c}_{s}_{e} {x}", False, True),
    "gff3": ("p.txt", "", "{c} caller peak {s1} {e} {x} + . ID=p", False, True),
}  # fmt: skip


@pytest.mark.parametrize("encoding", ["tabs", "commas", "utf-16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_regions_detects_every_layout(layout, encoding, rng, write, caplog):
    name, header, row, has_summit, has_signal = LAYOUTS[layout]
    starts, widths = rng.integers(1000, 10**6, 30), rng.integers(100, 900, 30)
    offsets, signals = rng.integers(0, 100, 30), rng.integers(9, 999, 30) + 0.5
    lines = [header] * bool(header) + [
        row.format(
            n=n, c="2", s=s, s1=s + 1, e=s + w, w=w, o=o, o1=o + 1, a=s + o, a1=s + o + 1, x=x
        )
        for n, (s, w, o, x) in enumerate(zip(starts, widths, offsets, signals, strict=True))
    ]
    if encoding == "commas":
        content = "".join('"' + line.replace(" ", '","') + '"\r\n' for line in lines).encode()
    else:
        content = (
            "\n".join(lines)
            .replace(" ", "\t")
            .encode("utf-16" if encoding == "utf-16" else "ascii")
        )
    with caplog.at_level(logging.INFO, "motifscan"):
        actual = ms.read_regions(write(name, gzip.compress(content) if ".gz" in name else content))
    assert actual.select("sequence", "start", "end").rows() == [
        ("2", s, s + w) for s, w in zip(starts, widths, strict=True)
    ]
    assert actual["summit"].to_list() == list(starts + (offsets if has_summit else widths // 2))
    assert actual["signal"].to_list() == (list(signals) if has_signal else [None] * 30)
    assert f"read as {layout.partition(',')[0]}".lower() in caplog.text.lower()


def test_read_regions_options_override_layout_and_signal(write):
    path = write(
        "counts.bed", "c\t100\t300\ta\t9\t+\t1\t2\t3\t40\nc\t500\t700\tb\t1\t+\t5\t1\t3\t50\n"
    )
    assert ms.read_regions(path, region_format="narrowPeak")["summit"].to_list() == [140, 550]
    assert [ms.read_regions(path, top=1, signal=s)["name"].item() for s in (None, 7, "8")] == [
        "a",
        "b",
        "a",
    ]
    with pytest.raises(ms.InputError, match="numbered 1 to 10"):
        ms.read_regions(path, signal="fold")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1\t2\t301\t340\t+\n2\t3\t451\t500\t-\n", "could be BED .* or a name"),
        ("a\tchr1\t301\t340\n", "could be a name .* or a row name"),
        ("chr,start,end,summit\nc,10,200,50\n", "a position or an offset"),
        ("chr1\t\t\nchr1\t5\t9\nchr1\t5\t9\n", "line 1: expected a region"),
        ("scaffold_7\t12x\t40\nchr1\t5\t9\nchr1\t5\t9\n", "line 1: expected a region"),
        (f"c\t1\t{2**41}\n", "limit of 2\\^40"),
        ("c\t1\t2\n" + "x" * 1_000_001, "line 2: longer than the limit of 1 MB"),
    ],
    ids=range(7),
)
def test_read_regions_rejects_ambiguous_and_malformed_rows(write, content, expected):
    with pytest.raises(ms.InputError, match=expected):
        ms.read_regions(write("r.txt", content))


def test_read_regions_handles_quoted_cells_across_chunks(write, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_SIZE", 37)
    rows = "".join(f'c,{n},{n + 9},"one\ntwo, {n}"\n' for n in range(500))
    assert (
        ms.read_regions(write("r.csv", "chr,start,end,name\n" + rows))["name"][-1]
        == "one\ntwo, 499"
    )
    with pytest.raises(ms.InputError, match="line 1002: the start"):
        ms.read_regions(write("r.csv", f"chr,start,end,name\n{rows}c,x,9\n"))


@pytest.mark.parametrize("name", ["h.tsv", "h.csv", "h.parquet", "h.bed.gz", "h.gff3", "h.fimo"])
def test_read_regions_reads_written_hits(tmp_path, name):
    hits = ms.scan(CTCF, "example:chr20")
    ms.write_hits(hits, tmp_path / name)
    columns = ["sequence", "start", "end", "strand"]
    assert ms.read_regions(tmp_path / name).select(columns).equals(hits.select(columns))


@pytest.mark.parametrize("name", ["r.tsv", "r.csv", "r.parquet"])
def test_read_regions_reads_written_tables(tmp_path, name):
    genes = ["chr20_piece:900-2000(-)", "chr20_piece:5,000-7,000"]
    with pytest.warns(ms.MotifscanWarning, match="no strand"):
        actual = ms.read_sequences(genes, genome="example:chr20", upstream=50)
    actual.write(tmp_path / name)
    assert ms.read_regions(tmp_path / name).equals(actual.regions)


def test_read_regions_accepts_frames_of_any_library(write):
    path = write(
        "p.narrowPeak", "c\t100\t300\ta\t9\t-\t1.5\t2\t3\t40\nc\t500\t700\tb\t1\t+\t5\t1\t3\t50\n"
    )
    expected, frame = ms.read_regions(path), bioframe.read_table(path, schema="narrowPeak")
    names = [
        "Chromosome",
        "Start",
        "End",
        "Name",
        "Score",
        "Strand",
        "SignalValue",
        "PValue",
        "QValue",
        "Peak",
    ]
    renamed = frame.set_axis(names, axis=1)
    headerless = [
        pd.read_csv(path, sep="\t", header=None),
        pl.read_csv(path, separator="\t", has_header=False),
    ]
    for source in [frame, renamed, pyranges.PyRanges(renamed), *headerless]:
        assert ms.read_regions(source).sort("start").equals(expected)
    by_index = pd.DataFrame({"count": [3, 4]}, index=["c-100-300", "c-500-700"])
    assert ms.read_regions(by_index)["start"].to_list() == [100, 500]


@pytest.mark.parametrize(
    "source",
    [Seq(SITE), SeqRecord(Seq(SITE), "x"), [Seq(SITE)], {"x": SeqRecord(Seq(SITE))}, (SITE,),
     np.array([SITE]), pd.Series([SITE]), pd.DataFrame({"dna": [SITE], "n": 1}), pl.DataFrame({"dna": [SITE]})],
    ids=range(9),
)  # fmt: skip
def test_scan_accepts_sequence_objects(source):
    assert ms.scan(CTCF, source)["start"].to_list() == [12]


@pytest.mark.parametrize(
    "source", [7, None, b"ACGT", [1, 2], np.zeros((2, 4)), {SITE}, object()], ids=range(7)
)
def test_scan_lists_accepted_types_on_type_error(source):
    with pytest.raises(TypeError, match="SeqRecord"):
        ms.scan(CTCF, source)


def test_from_counts_orders_columns_by_name():
    counts = {"A": [9, 0, 0], "T": [0, 9, 0], "G": [0, 0, 9], "C": [0, 0, 0]}
    for matrix in (counts, pd.DataFrame(counts), pd.DataFrame(counts).T, pl.DataFrame(counts)):
        assert ms.Motif.from_counts(matrix).consensus == "ATG"


def test_aliases_apply_to_regions_and_negatives(write, example_sequence):
    genome = {"NC_1.1": example_sequence[:50_000], "NC_2.1": example_sequence[50_000:100_000]}
    aliases = write("a.txt", "# ucsc\trefseq\nchr1\tNC_1.1\nchr2\tNC_2.1\n")
    train = ms.read_sequences(
        ["chr1:100-300", "chr2:100-300"], genome=genome, aliases=aliases, split="train"
    )
    assert list(train) == [example_sequence[100:300]]
    assert set(ms.negatives(train, method="gc").regions["sequence"]) == {"chr1"}


def test_single_strand_scan_uses_region_strand(ctcf, example_sequence):
    rna = ctcf.replace(single_strand=True)
    regions = ["chr20_piece:0-90000(+)", "chr20_piece:100000-190000(-)"]
    options = {"genome": "example:chr20", "background": [3, 2, 1, 4]}
    hits = ms.scan(rna, regions, matched=True, **options)
    strings = list(ms.read_sequences(regions, genome="example:chr20", stranded=True))
    expected = ms.scan(rna, strings, background=options["background"], matched=True)
    assert sorted(hits.select("matched", "score").rows()) == sorted(
        expected.select("matched", "score").rows()
    )
    assert set(hits.select(pl.col("start") < 95_000, "strand").rows()) == {
        (True, "+"),
        (False, "-"),
    }
    best = ms.score(rna, regions, **options)
    assert len(best.join(hits, on=["start", "strand"])) == 2
    assert ms.score(rna, regions, method="count", **options)["score"].sum() == len(hits)


@pytest.mark.parametrize("option", ["genome", "background", "model"])
def test_evaluate_reads_pipe_once(tmp_path, example_sequence, option):
    content = "A 0.3\nC 0.2\nG 0.2\nT 0.3\n" if option == "model" else f">c\n{example_sequence}\n"
    (tmp_path / "file").write_text(content)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[content], daemon=True).start()
    peaks = [f"c:{start}-{start + 100}" for start in range(1000, 99_000, 2000)]
    keyword = "genome" if option == "genome" else "background"
    tables = [
        ms.evaluate(
            CTCF,
            peaks,
            calibration="example:chr20",
            bootstrap=0,
            **{"genome": {"c": example_sequence}, keyword: tmp_path / name},
        )
        for name in ("pipe", "file")
    ]
    assert tables[0].equals(tables[1])
