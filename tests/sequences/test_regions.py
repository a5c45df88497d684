import gzip
import os
import random
import shutil
import struct
import subprocess
import warnings

import naive
import polars as pl
import pytest
from fuzzing import mutate_text
from polars.testing import assert_frame_equal

import motifscan as ms

GENOME = {"1": "AAACCCGGGTTTacgtNNACGTACGTTT", "chr2": "GATTACAGGG"}
BED = "chr1\t3\t9\ta\t5\t-\nchr2\t0\t8\tb\t9\t+\n"
GTF = (
    '1\tx\texon\t11\t14\t.\t+\t.\tgene_id "g1"; gene_name "One";\n'
    '1\tx\texon\t19\t20\t.\t+\t.\tgene_id "g1"; gene_name "One";\n'
    '1\tx\texon\t1\t6\t.\t-\t.\tgene_id "g2";\n'
)


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def format_fasta(records, line=60):
    return "".join(
        f">{name} about\n" + "".join(text[i : i + line] + "\n" for i in range(0, len(text), line))
        for name, text in records.items()
    )


def encode_2bit(text):
    """Encode upper-case bases as a 2bit file with one record, x."""
    digits = text.translate(str.maketrans("TCAG", "0123")).ljust(-(-len(text) // 4) * 4, "0")
    packed = bytes(int(digits[i : i + 4], 4) for i in range(0, len(digits), 4))
    return struct.pack("<4IBc5I", 0x1A412743, 0, 1, 0, 1, b"x", 22, len(text), 0, 0, 0) + packed


@pytest.mark.parametrize(
    "genome_format",
    [
        "plain",
        "gzip",
        "2bit",
        pytest.param("fai", marks=require_program("samtools")),
        pytest.param("gzi", marks=require_program("samtools")),
    ],
)
def test_read_sequences_is_invariant_to_genome_format(
    rng, write, tmp_path, example_sequence, genome_format
):
    text = format_fasta({"before": "ACGTN", "x": example_sequence, "after": "AC"})
    path = write(
        "g",
        {"gzip": gzip.compress(text.encode()), "2bit": encode_2bit(example_sequence)}.get(
            genome_format, text
        ),
    )
    if genome_format == "gzi":
        ms.read_sequences(path).write(path := tmp_path / "g.fa.gz")
    if genome_format in ("fai", "gzi"):
        subprocess.run(["samtools", "faidx", path], check=True)
    starts = [0, len(example_sequence) - 90, *rng.integers(0, len(example_sequence) - 90, 60)]
    ends = [90, len(example_sequence), *(starts[2:] + rng.integers(0, 90, 60))]
    initial_files = sorted(tmp_path.iterdir())
    actual = ms.read_sequences(
        pl.DataFrame({"chrom": "chrx", "start": starts, "end": ends}), genome=path
    )
    assert list(actual) == [
        example_sequence[start:end] for start, end in zip(starts, ends, strict=True)
    ]
    assert sorted(tmp_path.iterdir()) == initial_files


def test_read_sequences_uses_index_and_rejects_stale_index(write):
    write("g.fa.fai", "a\t8\t3\t4\t5\nb\t4\t16\t4\t5\n")
    bed = write("r.bed", "a\t2\t6\n")
    assert ms.read_sequences(bed, genome=write("g.fa", ">a\nACGT\nTTGA\n>b\n%%%%\n"))[0] == "GTTT"
    for changed in (">z\nACGT\nTTGA\n", ">a\nAC\nGT\nTTGA\n", ">a\nACGT\nTTGA\nCC\n", ">a\nACG"):
        with pytest.raises(ms.InputError, match="does not match its index"):
            ms.read_sequences(bed, genome=write("g.fa", changed))


@pytest.mark.parametrize("name", ["little_endian", "big_endian", "long_offsets"])
def test_read_2bit_preserves_n_and_lower_case(reference, name):
    directory = reference / "inputs/formats/sequences"
    expected, actual = (
        ms.read_sequences(directory / file) for file in ("twobit_source.fa.gz", f"{name}.2bit.gz")
    )
    assert actual.to_frame().rows() == expected.to_frame().rows()[: len(actual)]


@pytest.mark.parametrize(
    "text",
    [
        BED,
        "\ufefftrack name=x\r\n# note\r\n" + BED.replace("\n", "\t\r\n\r\n"),
        "My peaks\nchrom start end name score strand\n" + BED.replace("\t", "  "),
        BED.replace("\t", ",").replace("9,a", "9e+00,a") + ",,,\n",
        '"name";"chr";"start";"end";"strand";"score"\n"a";"chr1";3;9;"-";5\n"b";"chr2";0;8;"+";9\n',
        "seqnames,start,end,width,strand,name,score\nchr1,4,9,6,-,a,5\nchr2,1,8,8,+,b,9\n",
    ],
)
def test_read_regions_accepts_common_dialects(write, text):
    assert ms.read_regions(write("r", text)).rows() == [
        ("chr1", 3, 9, "a", "-", 5, 6),
        ("chr2", 0, 8, "b", "+", 9, 4),
    ]


@pytest.mark.parametrize(
    "row", ["c\t1.5\t9", "c\t1,000\t2,000", "c\t9\t3", "c\t-1\t3", "c\t4", "c\tx\t9", "c\t1\t1e99"]
)
def test_read_regions_reports_line_of_invalid_coordinates(write, row):
    with pytest.raises(ms.InputError, match=r"r\.bed, line 3"):
        ms.read_regions(write("r.bed", f"# x\nc\t1\t2\n{row}\n"))


def test_read_regions_converts_one_based_macs_tables(reference):
    directory = reference / "inputs/formats/sequences"
    table, narrow = (
        ms.read_regions(directory / name)
        for name in ("macs2_peaks.xls.gz", "summit_missing.narrowPeak.gz")
    )
    assert_frame_equal(table[:9], narrow[:9])
    assert narrow["summit"].gather([0, -1]).to_list() == [569927, 875889]


def test_read_sequences_centers_top_peaks_on_summits(write):
    peaks = write("p", "1\t0\t20\tweak\t9\t.\t1.5\t1\t1\t4\n1\t2\t22\tstrong\t1\t.\t8\t1\t1\t5\n")
    actual = ms.read_sequences(peaks, genome=GENOME, top=1, width=5)
    assert (actual.names.to_list(), actual.regions.row(0)[1:3], actual[0]) == (
        ["strong"],
        (5, 10),
        "CGGGT",
    )


def test_sequences_extracts_promoters_from_gtf_gff_and_bed(cli, write):
    write("g.fa", format_fasta(GENOME))
    gff = "##gff-version 3\n1\tx\tgene\t11\t20\t.\t+\t.\tID=g1;Name=One\n"
    gff += "1\tx\tCDS\t12\t13\t.\t+\t0\tID=c\n1\tx\tgene\t1\t6\t.\t-\t.\tID=g2\n##FASTA\n>1\nAC\n"
    for text in (GTF, gff, "1\t10\t20\tOne\t0\t+\n1\t0\t6\tg2\t0\t-\n"):
        command = (
            "sequences",
            write("genes", text),
            "--genome",
            "g.fa",
            "--upstream",
            7,
            "--downstream",
            1,
        )
        assert cli(*command).stdout == b">One 1:3-11(+)\nCCCGGGTT\n>g2 1:5-13(-)\ntAAACCCG\n"
        assert (
            cli(*command, "--stop-at-gene", "--format", "bed").stdout
            == b"1\t6\t11\tOne\t0\t+\n1\t5\t10\tg2\t0\t-\n"
        )


def test_read_sequences_clips_out_of_bounds_regions(write):
    bed = write("r.bed", "2\t5\t99\n2\t50\t60\n2\t0\t2\n")
    with pytest.warns(ms.MotifscanWarning, match="2 of 3 regions.*1 lie wholly outside.*assembly"):
        assert list(ms.read_sequences(bed, genome=GENOME)) == ["CAGGG", "", "GA"]
    with pytest.raises(ms.InputError, match="2:5-99"):
        ms.read_sequences(bed, genome=GENOME, strict=True)


def test_read_sequences_validates_contig_names(write):
    bed = write("r.bed", "chr1\t0\t2\nII\t0\t2\n")
    with pytest.raises(ms.InputError, match="no II; its sequences are 1, chr2"):
        ms.read_sequences(bed, genome=GENOME)
    with pytest.warns(ms.MotifscanWarning, match="left out 1"):
        assert list(
            ms.read_sequences(bed, genome={"1": "AA", "chr1": "CC"}, skip_missing=True)
        ) == ["CC"]
    with pytest.raises(ms.InputError, match="two sequences named 'a'"):
        ms.read_sequences(bed, genome=write("g.fa", ">a\nAC\n>a\nAC\n"))


def test_scan_reports_genome_coordinates_for_regions(ctcf, example_sequence, write):
    bed = write("r.bed", "chr7\t100000\t150000\tlate\t0\t-\nchr7\t500\t20000\n")
    all_hits = ms.scan(ctcf, {"chr7": example_sequence})
    parts = [("late", 100_000, 150_000), ("chr7:500-20000", 500, 20_000)]
    expected = [
        all_hits.filter(pl.col("start") >= a, pl.col("end") <= b).with_columns(region=pl.lit(n))
        for n, a, b in parts
    ]
    assert_frame_equal(ms.scan(ctcf, bed, genome={"7": example_sequence}), pl.concat(expected))


def test_scan_finds_ctcf_sites_in_majority_of_summit_windows(reference, chr20_path, ctcf):
    peaks = ms.read_sequences(
        reference / "scanning/data/peaks/K562_CTCF.chr20.narrowPeak.gz",
        genome=chr20_path,
        width=100,
    )
    assert ms.scan(ctcf, peaks, index=True)["index"].n_unique() / len(peaks) == pytest.approx(
        0.72, abs=0.015
    )


def test_write_hits_formats_bed_gff_and_fimo(tmp_path):
    motif = ms.Motif.from_sites(["GATTACAG"], "a b;c", "N=1")
    hits = ms.scan(motif, {"s 1": "TTCTGTAATC"}, matched=True, qvalues=True, background="uniform")
    lines = {}
    for format in ("bed", "gff3", "fimo"):
        ms.write_hits(hits, tmp_path / "out", format=format)
        lines[format] = [line.split("\t") for line in (tmp_path / "out").read_text().splitlines()]
    assert lines["bed"] == [["s_1", "2", "10", "a_b;c", "482", "-"]]
    (version,), _provenance, gff = lines["gff3"]
    assert (version, gff[0], gff[3:5], gff[6]) == ("##gff-version 3", "s%201", ["3", "10"], "-")
    assert gff[8].startswith("Name=a b%3Bc;Alias=N%3D1;pvalue=")
    fimo = dict(zip(*lines["fimo"], strict=True))
    assert [fimo[key] for key in ("motif_id", "start", "stop", "matched_sequence")] == [
        "a b;c",
        "3",
        "10",
        "GATTACAG",
    ]
    assert hits["qvalue"].item() == pytest.approx(6 * 0.25**8)
    assert fimo["q-value"] == "9.16e-5"


@require_program("bedtools")
@require_program("tabix")
@pytest.mark.parametrize("name", ["track.bed.gz", "track.gff3.gz"])
def test_scan_track_is_readable_by_bedtools_and_tabix(cli, write, example_sequence, tmp_path, name):
    write("g.fa", format_fasta({"c": example_sequence}))
    assert cli("scan", "jaspar:CTCF", "g.fa", "-o", name).code == 0
    subprocess.run(["tabix", name], cwd=tmp_path, check=True)
    extract = ["bedtools", "getfasta", "-s", "-tab", "-fi", "g.fa", "-bed", name]
    sites = subprocess.run(
        extract, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout.split()[1::2]
    assert sites == ms.scan("jaspar:CTCF", example_sequence, matched=True)["matched"].to_list()


def test_readers_return_or_raise_input_error_on_fuzzed_input(write, rng):
    vcf = "##f\n#CHROM\tPOS\tID\tREF\tALT\n1\t4\t.\tC\tT,CA\n2\t2\trs\tAT\tA\tx\n"
    bed, packed = (
        write("ok.bed", "x\t3\t60\n"),
        encode_2bit(naive.generate_sequence(rng, 80)).decode("latin-1"),
    )
    indexed = write("indexed.fa", ">x\n" + "ACGT\n" * 20)
    readers = [
        *[("r", text, lambda path: ms.read_sequences(path, genome=GENOME)) for text in (BED, GTF)],
        (
            "r",
            "1\t0\t20\tp\t9\t.\t1.5\t1\t1\t4\n" * 2,
            lambda path: ms.read_sequences(path, genome=GENOME, width=4),
        ),
        ("v", vcf, lambda path: ms.variants("iupac:AC", path, genome=GENOME)),
        ("b", "A 0.3\nC 0.2\nG 0.2\nT 0.3\n", ms.read_background),
        (
            "b",
            "#INCLUSive\n#Order = 1\n#oligo frequency\n"
            + "0.25\n" * 4
            + "#transition matrix\n"
            + "1 2 3 4\n" * 4,
            ms.read_background,
        ),
        ("g", packed, lambda path: ms.read_sequences(bed, genome=path)),
        ("g", packed, ms.read_sequences),
        ("indexed.fa.fai", "x\t80\t3\t4\t5\n", lambda _: ms.read_sequences(bed, genome=indexed)),
    ]
    generator, outcomes = random.Random(2), set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 600))):
        name, text, read = generator.choice(readers)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ms.MotifscanWarning)
            try:
                read(write(name, mutate_text(text, generator).encode("latin-1")))
                outcomes.add((name, "read"))
            except ms.InputError:
                outcomes.add((name, "rejected"))
    assert len(outcomes) == 10


@pytest.mark.parametrize("signal", ["35,1", "#DIV/0!", "about 3"])
def test_read_regions_rejects_non_numeric_signal(write, signal):
    path = write("p.bed", f"1\t0\t9\ta\t2.5\n1\t0\t9\tb\t{signal}\n")
    with pytest.raises(ms.InputError, match=r"line 2.*decimal point"):
        ms.read_regions(path)


def test_read_regions_skips_units_and_keeps_missing_signal(write):
    path = write("p.tsv", "chrom\tstart\tend\tsignal\n\tbp\tbp\t-\n1\t0\t9\t2.5\n1\t0\t9\tNaN\n")
    assert ms.read_regions(path)["signal"].to_list() == [2.5, None]


def test_partition_restricts_regions_and_negatives(example_sequence):
    genome = {
        name: example_sequence[i * 50_000 :][:50_000] for i, name in enumerate(["1", "2", "3", "X"])
    }
    peaks = pl.DataFrame({"sequence": [f"chr{name}" for name in genome], "start": 900, "end": 1000})
    for options, expected in [
        ({"split": "train"}, {"chr1", "chr3"}),
        ({"split": "test"}, {"chr2"}),
        ({"chromosomes": "X, 3"}, {"chr3", "chrX"}),
    ]:
        assert (
            set(ms.read_sequences(peaks, genome=genome, **options).regions["sequence"]) == expected
        )
        drawn = ms.negatives(peaks, genome=genome, copies=20, tolerance=0.1, **options)
        assert set(drawn.regions["sequence"]) == expected
    with pytest.raises(ms.InputError, match="on X on the training"):
        ms.read_regions(peaks, split="train", chromosomes=["X"])
    with pytest.raises(ms.UsageError, match="`split` needs regions"):
        ms.read_sequences([example_sequence], split="train")


@pytest.mark.parametrize(
    ("contigs", "excluded_count"),
    [
        (
            ["chr1", "chr2", "chr3", "chr10", "chrX", "chrUn_KI270302v1", "chr1_KI270706v1_random"],
            3,
        ),
        (["2L", "2R", "3L", "3R", "X"], 1),
        (["chrI", "chrII", "chrIII", "chrIV", "chrXI", "chrXVI", "chrM"], 1),
        (["NC_000913.3"], 0),
        ([f"scaffold_{number}" for number in range(7)], 0),
    ],
)
def test_split_divides_any_genome_evenly(contigs, excluded_count, caplog):
    starts = range(0, 4_000_000, 10_000)
    regions = pl.DataFrame(
        [(c, s, s + 200) for c in contigs for s in starts], ["chrom", "start", "end"], orient="row"
    )
    with caplog.at_level("INFO", "motifscan"):
        train, test = (ms.read_regions(regions, split=split) for split in ("train", "test"))
    assert len(train) == len(test) == 200 * (len(contigs) - excluded_count)
    assert train.join(test, on=["sequence", "start"]).is_empty()
    assert f"{400 * excluded_count:,} lie on neither" in caplog.text
