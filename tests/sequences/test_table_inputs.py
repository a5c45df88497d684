"""Regions and sequences in the tables of spreadsheets, R and single-cell tools."""

import gzip

import polars as pl
import pytest
import xlsxwriter

import motifscan as ms

GENOME = {"chr1": "ACGT" * 100}
ROWS = [("chr1", 10, 20, 0.5), ("chr1", 100_000, 100_020, 1e-10), ("chr1", 50, 60, 0.001)]


def list_spans(source, **options):
    return ms.read_regions(source, **options).select("start", "end").rows()


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def test_read_regions_reads_workbook(tmp_path):
    rows = [["Table S1"], [], ["Chr", "Start", "End", "score"], *ROWS, ["Total", None, None, 0.5]]
    path = write_workbook(tmp_path / "a.xlsx", {"peaks": rows, "empty": []})
    assert ms.read_regions(path).select("sequence", "start", "end", "signal").rows() == ROWS


def test_read_regions_needs_name_of_one_of_several_sheets(tmp_path):
    sheets = {"up": [ROWS[0][:3]], "down": [[], ROWS[1][:3], ["chr1", "x", 5]]}
    path = write_workbook(tmp_path / "a.xlsx", sheets)
    with pytest.raises(ms.InputError, match=r"sheets up, down; choose one.*a.xlsx#up"):
        ms.read_regions(path)
    assert list_spans(f"{path}#up") == [(10, 20)]
    with pytest.raises(ms.InputError, match="line 3"):
        ms.read_regions(f"{path}#down")


def test_read_regions_rejects_corrupt_workbook(write):
    with pytest.raises(ms.InputError, match="not a readable workbook"):
        ms.read_regions(write("a.xlsx", "PK\x03\x04 truncated"))


def test_read_regions_reads_decimal_commas_with_semicolons(write):
    text = '"";"chr";"start";"end";"score"\n"1";"chr1";1,5e+02;200;2,58\n"2";"chr1";5;9;1,250\n'
    actual = ms.read_regions(write("a.csv", text)).select("start", "signal").rows()
    assert actual == [(150, 2.58), (5, 1.25)]


@pytest.mark.parametrize(
    "row", ["chr1;1,000;2,000;1", "chr1;1.000;2.000;1", "chr1;1,000;2,000;1,5"]
)
def test_read_regions_rejects_thousands_separators(write, row):
    with pytest.raises(ms.InputError, match="line 2: the start must be an integer"):
        ms.read_regions(write("a.csv", f"chr;start;end;score\n{row}\n"))


@pytest.mark.parametrize(
    ("column", "signal"),
    [("padj", "padj"), ("padj", None), ("FDR", None), ("P.Value", "P.Value"), ("pvalue", 4)],
)
def test_top_selects_smallest_pvalues(write, column, signal):
    rows = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
    path = write("a.csv", f"chr,start,end,{column}\nchr1,1,2,NA\n{rows}")
    assert list_spans(path, top=2, signal=signal) == [(100_000, 100_020), (50, 60)]


def test_top_keeps_order_of_narrowpeak_log_pvalues(write):
    text = "chr1\t1\t9\ta\t0\t.\t1.0\t0.2\t0.1\t2\nchr1\t11\t19\tb\t0\t.\t1.0\t0.9\t0.8\t2\n"
    assert list_spans(write("a.narrowPeak", text), top=1, signal=8) == [(11, 19)]


@pytest.mark.parametrize(
    "text",
    [
        '"",p_val,pct.1,pct.2,cluster,gene\nchr1-10-201,1e-9,0.4,0.1,1,chr1-10-20\n',
        "gene,p_val,pct.1,pct.2,cluster,x\nchr1-10-20,NA,0.4,0.1,1,chr1-10-201\n",
        "p_val,peak\nNA,chr1-10-20\n",
        "closest_region\tquery_region\tdistance\nchr1-1-9\tchr1-10-20\t0\n",
        "seqnames,start,end,gene,peak,zscore\nchr1,15,300,A,chr1-10-20,2.5\n",
        "other\tregion\nchr1-1-9\tchr1-10-20\n",
        "a\tb\nchr1:10-20\tchr1-10-20\n",
    ],
    ids=["Seurat", "reordered", "last column", "ClosestFeature", "Links", "named", "equal"],
)
def test_read_regions_chooses_among_columns_of_region_strings(write, text):
    assert list_spans(write("a.txt", text)) == [(10, 20)]


def test_read_regions_rejects_two_columns_of_different_regions(write):
    with pytest.raises(ms.InputError, match="columns Peak1, Peak2 contain different regions"):
        ms.read_regions(write("a.csv", "Peak1,Peak2,coaccess\nchr1_1_9,chr1_10_20,0.3\n"))


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.parquet", "a.xlsx"])
def test_commands_read_table_with_sequence_column(cli, tmp_path, name):
    columns = {"id": ["x", "y"], "barcode": ["ACGT", "TTGA"], "Sequence": ["AACCGGTT", "GGGGAAAA"]}
    frame, path = pl.DataFrame(columns), tmp_path / name
    writers = {"tsv": lambda p: frame.write_csv(p, separator="\t"), "csv": frame.write_csv}
    writers |= {"parquet": frame.write_parquet, "xlsx": frame.write_excel}
    writers[name[2:]](path)
    assert cli("sequences", name).stdout == b">x\nAACCGGTT\n>y\nGGGGAAAA\n"


def test_genome_may_be_directory_of_chromosome_files(tmp_path, write):
    write("chr10.fa", ">chr10\nTTTTCC")
    write("chr2.fa.gz", gzip.compress(b">chr2\nAAGGAA\n"))
    write("README.txt", "not FASTA")
    assert list(ms.read_sequences(["chr10:3-6", "2:1-4"], genome=tmp_path)) == ["TCC", "AGG"]
    assert sorted(ms.read_sequences(tmp_path)) == ["AAGGAA", "TTTTCC"]


def test_read_sequences_rejects_regions_of_other_assembly():
    starts = [*range(100), 500, 600, 700]
    regions = pl.DataFrame({"chrom": "chr1", "start": starts}).with_columns(
        end=pl.col("start") + 9, score=-pl.col("start")
    )
    with pytest.raises(ms.InputError, match=r"3 of 103 regions.*chr1:500-509.*another assembly"):
        ms.read_sequences(regions, genome=GENOME, top=10)
    assert len(ms.read_sequences(regions, genome=GENOME, top=10, skip_missing=True)) == 10
    with pytest.warns(ms.MotifscanWarning, match="2 lie wholly outside"):
        ms.read_sequences(regions.head(102), genome=GENOME)


def test_top_rejects_unranked_regions_in_positional_order():
    regions = [f"chr1:{start}-{start + 5}" for start in range(20)]
    with pytest.raises(ms.InputError, match="sorted by position"):
        ms.read_regions(regions, top=2)
    with pytest.warns(ms.MotifscanWarning, match="using the first 2"):
        assert list_spans(regions[::-1], top=2) == [(19, 24), (18, 23)]


def test_read_sequences_reports_line_of_invalid_sequence_cell(write):
    with pytest.raises(ms.InputError, match="line 3: expected DNA in the column seq, not 'n/a'"):
        ms.read_sequences(write("a.csv", "id,seq\nx,ACGTACGT\ny,n/a\n"))


def test_promoters_at_contig_ends_are_not_another_assembly():
    genes = pl.DataFrame({"chrom": "chr1", "start": [1, 2, 3], "end": 400, "strand": "-"})
    with pytest.warns(ms.MotifscanWarning, match="clipped"):
        assert len(ms.read_sequences(genes, genome=GENOME, upstream=9, downstream=0)) == 3
