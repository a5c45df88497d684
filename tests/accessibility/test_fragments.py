"""The readers of BAM, CRAM and fragment files."""

import gzip
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import motifscan as ms
from motifscan._core.footprints import Fragments
from motifscan.runtime.jobs import create_job
from motifscan.sequences.genome import Genome

requires_samtools = pytest.mark.skipif(not shutil.which("samtools"), reason="needs samtools")


def read_fragments(path, genome, contigs=None, min_mapq=20, extend_soft_clips=True, aliases=None):
    genome = Genome(genome)
    contigs = contigs or genome.contigs.rows()
    windows = np.array([(i, 0, length) for i, (_, length) in enumerate(contigs)], np.uint64)
    arguments = contigs, aliases or {}, windows, {}, min_mapq, extend_soft_clips, create_job()
    fragments = Fragments.read(path, genome.source, *arguments)
    rows = [(contigs[index][0], start, end) for index, start, end in fragments.to_rows()]
    return rows, fragments.get_statistics()[0]


def test_bam_gives_reference_fragments(reference):
    data = reference / "accessibility/data"
    path = data / "GM12878_atac.chr20_0-4Mb.bam"
    rows, _ = read_fragments(path, "example:chr20", [("20", 63_025_520)])
    actual = sorted((start + 4, end - 5) for _, start, end in rows if start + 4 < 3_999_000)
    table = pl.read_csv(
        data / "GM12878_atac.chr20.fragments.tsv.gz", separator="\t", has_header=False
    )
    expected = sorted(row[1:3] for row in table.rows() if row[1] < 3_999_000)
    assert len(actual) == 14_679
    assert actual == expected


def test_unsorted_single_cell_bam_includes_snapatac2_fragments(reference):
    path = reference / "accessibility/data/muscle_scatac.hg38.bam"
    header = gzip.decompress(path.read_bytes())[: 1 << 16].decode(errors="replace")
    contigs = [(name, int(length)) for name, length in re.findall(r"SN:(\S+)\tLN:(\d+)", header)]
    # SnapATAC2 keeps chrM, and so does the reader under another name.
    rows, _ = read_fragments(path, "example:chr20", contigs, 30, False, {"M": "circle"})
    expected_path = reference / "accessibility/expected/snapatac2_muscle_fragments.tsv.gz"
    expected = pl.read_csv(expected_path, separator="\t", has_header=False)
    actual = {(contig, start + 4, end - 5) for contig, start, end in rows}
    assert {row[:3] for row in expected.rows()} <= actual
    assert len(rows) == 6216 + 64


@pytest.fixture
def alignments(write, example_sequence):
    """Return a genome and SAM text whose usable fragments are (100, 300), (400, 650) and (900, -)."""
    bases = example_sequence[:2000].upper()

    def format_read(name, flag, start, cigar="50M", mapq=60, contig="chr1"):
        fields = name, flag, contig, start + 1, mapq, cigar, "=", 1, 0, bases[start:][:50], "*"
        return "\t".join(map(str, fields)) + "\n"

    pairs = {
        "plain": [(99, 100), (147, 250)],
        "duplicate": [(163, 100), (83, 250)],
        "clipped": [(99, 405, "5S45M"), (147, 598, "20M2D26M4S")],
        "ambiguous": [(99, 700), (147, 800, "50M", 3)],
        "improper": [(65, 700), (129, 1500)],
        "failed": [(99 + 512, 710), (147 + 512, 810)],
        "secondary": [(99 + 256, 720), (147 + 256, 820)],
        "mitochondrial": [(99, 100, "50M", 60, "chrM"), (147, 250, "50M", 60, "chrM")],
        "single": [(0, 900)],
    }
    reads = [format_read(name, *read) for name, reads in pairs.items() for read in reads]
    header = "@SQ\tSN:chr1\tLN:2000\n@SQ\tSN:chrM\tLN:2000\n"
    genome = write("genome.fa", f">chr1\n{bases}\n>chrM\n{bases}\n")
    return genome, write("reads.sam", header + "".join(reversed(reads)))


def convert_alignments(genome, sam, suffix, command="view"):
    path = sam.with_suffix(suffix)
    subprocess.run(["samtools", command, "--reference", genome, "-o", path, sam], check=True)
    return path


@requires_samtools
@pytest.mark.parametrize("command", ["view", "sort"])
@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_alignments_are_filtered_paired_and_deduplicated(alignments, suffix, command):
    actual, counts = read_fragments(convert_alignments(*alignments, suffix, command), alignments[0])
    assert actual == [("chr1", 100, 300), ("chr1", 400, 650), ("chr1", 900, None)]
    assert (counts["usable_count"], counts["duplicate_count"], counts["filtered_count"]) == (
        4,
        1,
        4,
    )


@requires_samtools
@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_truncated_or_corrupt_alignments_are_rejected(alignments, suffix, write, rng):
    data = convert_alignments(*alignments, suffix).read_bytes()
    # CRAM ends in 15 bytes that follow the end marker and hold no data.
    for size in range(20, len(data) - 15, 7):
        with pytest.raises(ms.InputError, match="broken"):
            read_fragments(write("broken", data[:size]), alignments[0])
    expected = read_fragments(write("valid", data), alignments[0])
    for index in rng.integers(30, len(data) - 40, 100):
        corrupt = data[:index] + bytes([data[index] ^ 0x55]) + data[index + 1 :]
        try:
            assert read_fragments(write("broken", corrupt), alignments[0]) == expected
        except ms.InputError as error:
            assert "broken" in str(error)  # noqa: PT017 (an unused byte changes nothing)


@requires_samtools
@pytest.mark.parametrize(
    ("suffix", "length", "message"),
    [(".bam", 1999, "another assembly"), (".cram", 2000, "cannot be decoded with this genome")],
)
def test_alignments_on_another_genome_are_rejected(alignments, suffix, length, message):
    path = convert_alignments(*alignments, suffix)
    with pytest.raises(ms.InputError, match=message):
        read_fragments(path, {"1": "A" * length, "M": "A" * 2000})


@pytest.mark.parametrize(
    "text",
    [
        "1\t10\t90\tA\t7\n1\t10\t90\tB\n1\t10\t90\tA\n1\t5\t50\tA\nX\t1\t9\n",
        "\ufeff# comment\r\nchrom\tstart\tend\r\n\r\nchr1 5 50 A\r\nchr1 10 90 A +\r\nchr1 10 90 B",
    ],
)
def test_fragment_file_counts_each_barcode_once(write, text):
    actual, _ = read_fragments(write("fragments.tsv", text), {"chr1": "A" * 100})
    assert actual == [("chr1", 5, 50), ("chr1", 10, 90), ("chr1", 10, 90)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1\t10\tx", "line 2: expected BAM"),
        ("1\t-5\t9", "line 2: expected BAM"),
        ("1\t50\t10", "line 2: the end 10 is less"),
        ("1\t900\t950", "line 2: .* another assembly"),
    ],
)
def test_fragment_file_error_names_line(write, line, message):
    with pytest.raises(ms.InputError, match=message):
        read_fragments(write("fragments.tsv", f"1\t5\t50\n{line}\n"), {"chr1": "A" * 100})
