"""Regression tests for reference inputs that an earlier release misread."""

import shlex

import pytest

CONTIG = "chr20_piece"
# Maps arguments to the expected start, end, and optional name and strand of each row.
REGION_CASES = {
    "reports/broad.gappedPeak --width 100": "11950 12050; 41450 41550",
    "reports/broad.gappedPeak --top 1": "40000 43000 wide_2",
    "reports/idr_bed.txt": "21000 29000",
    "reports/counts.bed --width 100": "1250 1350; 5250 5350",
    "reports/r_numeric.txt -g numbered.fa": "300 340 2:300-340; 450 500 3:450-500",
    "reports/r_chr.tsv": "2000 2400; 9000 9400",
    "reports/homer_peaks.txt": "3000 3200 pk-2; 7000 7200 pk-1",
    "reports/homer_peaks.txt --top 1": "7000 7200 pk-1",
    "reports/homer_annotated.txt": "5050 5051 s1",
    "reports/homer_strands.txt": "1000 1010 a +; 2000 2010 b -",
    "reports/consensus.saf": "600 900 Interval_1",
    "reports/annotated.csv --top 1": "1000 1200",
    "reports/genes.csv --upstream 50": "1200 1250; 5200 5250",
    "reports/pasted.bed": "100 300; 900 1100; 5000 5200",
    "reports/mart_a.txt --upstream 100": "3000 3100 GA -; 7900 8000 GB +",
    "reports/mart_b.txt -g numbered.fa": "100 300 GA -; 400 500 GB +",
    "reports/anno.bed": "2000 2500; 6000 6500",
    "reports/fimo.tsv": "772 787 M1 +",
    "reports/macs14_peaks.xls --width 2": "4148 4150",
    "reports/peak_numbers.tsv --width 100": "1200 1300; 5200 5300",
    "reports/peak_names.tsv": "1000 1500 peak_1",
    "reports/with_bases.tsv": "1000 1010",
    "reports/regions.txt": "1000 1200; 5000 5200",
    "reports/counts.tsv": "1000 1200; 5000 5200",
    "reports/markers.csv": "1000 1200; 5000 5200",
    "reports/all_peaks.csv": "1000 1200; 5000 5200",
    "reports/name_first.txt": "1000 1200 up_1 +; 5000 5200 up_2 -",
    "reports/accessible.narrowPeak --top 1": "6000 6500 peak_2",
    "reports/idr.narrowPeak --top 1": "6000 6500",
    "reports/sample.stringent.bed --width 100": "13460 13560",
    "reports/short.bed": f"1000 1010 {CONTIG}:1000-1010 -",
    "reports/peaks.gff": "1000 1200; 5000 5200",
    "reports/named.gff": "1000 1200; 5000 5200",
    "reports/with_mito.bed -g numbered.fa": "100 200; 300 400 chrM:300-400",
    "reports/chr1.bed -g refseq.fa": "100 200 chr1:100-200",
    "reports/excel_unicode.txt": "1000 1200",
    "specs/peaks.gappedPeak --width 100 --top 1": "5050 5150",
    "specs/bed6plus4.bed --width 100": "1050 1150; 5050 5150",
    "specs/bed6plus.bed --top 1": "5000 5200 strong",
    "specs/thick_zero.bed --top 1": "5000 5200 strong",
    "specs/signal_minus1.narrowPeak --top 1": "5000 5200 strong",
    "specs/seacr.bed --width 100": f"1075 1175 {CONTIG}:1075-1175; 5275 5375",
    "specs/homer_strand01.txt": "1000 1200 plus +; 5000 5200 minus -",
    "specs/homer_peaks.txt --top 1": "5000 5200 p2",
    "specs/homer_noheader.txt": "1000 1200 p1 +; 5000 5200 p2 -",
    "specs/features.saf": "1000 1200 g1; 5000 5200 g2",
    "specs/r_write_table_numeric_chrom.tsv -g two_chroms.fa": "1000 1200 2:1000-1200; 5000 5200",
    "specs/r_write_table.tsv": "1000 1200; 5000 5200",
    "specs/diffbind.csv": "1000 1200; 5000 5200",
    "specs/ensembl_types.gff3 --upstream 2000 --stop-at-gene": "9500 10000 AAA; 6000 8000; 31000 33000",
    "specs/escapes_name.gff3": "10000 12000 ARG5,6; 20000 22000 b",
    "specs/escapes.gff3": "10000 12000 a,b;c",
    "specs/space_bed9.bed": "1000 1200; 5000 5200",
    "specs/space_bed12.bed": "1000 1200; 5000 5200",
    "specs/mixed_ws.bed": "1000 1200 a; 5000 5200 b",
    "specs/macs14_peaks.xls --width 2": "1049 1051; 5099 5101",
    "stress/one_na.narrowPeak --top 1 --width 100": "9150 9250",
    "stress/quoted_comma_name.csv": "1000 1200 HOXA1,~HOXA2 -; 5000 5200 SOX2 -",
    "stress/strand_words.csv": f"1000 2000 {CONTIG}:1000-2000 -; 3000 4000 {CONTIG}:3000-4000 +",
}


@pytest.fixture
def run_command(reference, cli):
    def run_command(command, line, *extra_arguments):
        file_name, *arguments = shlex.split(line)
        path = reference / "faults" / file_name
        arguments = [path.parent / token if token.endswith(".fa") else token for token in arguments]
        return cli(*command.split(), path, *extra_arguments, *arguments)

    return run_command


@pytest.mark.parametrize(("line", "expected"), REGION_CASES.items(), ids=REGION_CASES)
def test_sequences_reads_region_files(run_command, line, expected):
    result = run_command("sequences", line, "--format", "bed", "-g", "example:chr20")
    assert (result.code, "warning" in result.stderr) == (0, False), result.stderr
    rows = [row.split("\t") for row in result.stdout.decode().splitlines()]
    for row, expected_row in zip(rows, map(str.split, expected.split("; ")), strict=True):
        assert [*row[1:3], row[3].replace(" ", "~"), row[5]][: len(expected_row)] == expected_row


@pytest.mark.parametrize(
    "name", ["sumstats.tsv", "alt_first.tsv", "id_last.tsv", "snps.bed", "gwas.tsv"]
)
def test_variants_reads_tables(run_command, name):
    table = run_command(
        "variants jaspar:MA0139.2", f"reports/{name}", "-g", "example:chr20", "--pvalue", 1
    ).table
    assert (len(table), table.row(0)[1:4]) == (12, (999, "T", "C"))


def test_variants_reads_bed_and_ambiguous_bases(run_command):
    command = "variants jaspar:MA0139.2"
    table = run_command(command, "reports/alleles.bed --pvalue 1 -g example:chr20").table
    assert table["position"].to_list() == [20002, 20158, 20250]
    assert (
        run_command(command, "specs/iupac_ref.vcf --pvalue 1 -g iupac_ref.fa")
        .table["change"]
        .is_not_null()
        .all()
    )
    assert (
        "not scored" not in run_command(command, "specs/ref_NA.vcf --pvalue 1 -g ref_NA.fa").stderr
    )


@pytest.mark.parametrize(
    ("name", "consensus"),
    [
        ("exported.txt", "TGACTCA"),
        ("encode_a.txt", "TGACTCA"),
        ("encode_b.txt", "TGACGTCA"),
        ("homeobox.beeml", "TAATTA"),
        ("database.pfm", "CACGTG"),
        ("meme.html", "GATA"),
        ("known.motifs --select CTCF", "CCCTCC"),
    ],
)
def test_motifs_reads_consensus(run_command, name, consensus):
    assert run_command("motifs", f"reports/{name}").table["consensus"].to_list() == [consensus]


@pytest.mark.parametrize(
    ("command", "line", "expected"),
    [
        ("motifs", "reports/patterns.meme", ["line 9", "contribution"]),
        ("sequences", "stress/first_bad.bed -g example:chr20", ["line 1"]),
        ("scan jaspar:MA0139.2", "reports/summits.bed -g example:chr20", ["--width"]),
        (
            "evaluate jaspar:MA0139.2 --positives",
            "reports/summits.bed -g example:chr20",
            ["--width"],
        ),
    ],
)
def test_commands_report_cause_of_invalid_input(run_command, command, line, expected):
    run_command(command, line).assert_error(1, *expected)


def test_convert_preserves_shared_fields(run_command):
    first_row = run_command("convert", "specs/logodds_only.meme").stdout.decode().splitlines()[13]
    assert [round(float(cell), 3) for cell in first_row.split()] == [0.503, 0.166, 0.166, 0.166]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("specs/bg_line.meme", b"A 0.4 C 0.1 G 0.1 T 0.4"),
        ("specs/streme.txt", b"E= 3e-19"),
        ("specs/known.motif --format homer", b"\t6.05"),
    ],
)
def test_convert_preserves_metadata(run_command, line, expected):
    assert expected in run_command("convert", line).stdout


def test_commands_read_sequence_files(run_command, reference):
    assert len(run_command("scan jaspar:MA0139.2", "specs/parallel.fa.zst").table) == 1
    assert len(run_command("scan jaspar:MA0139.2", "specs/chrM.bed -g mt.fa").table) == 2
    assert (
        "warning" in run_command("scan jaspar:MA0139.2", "specs/odd_names.fa --format bed").stderr
    )
    assert run_command("score jaspar:MA0139.2", "reports/mart_flanks.fa").table[
        "score"
    ].is_null().to_list() == [False, True]
    hits = run_command(
        f"scan {reference}/faults/stress/rbfox.meme", "stress/clip.bed -g clip.fa"
    ).table
    assert hits["region"].n_unique() == 200
