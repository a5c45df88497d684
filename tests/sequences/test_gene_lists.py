"""Gene lists in every layout, matched to the identifiers of every kind of annotation."""

import logging
import warnings

import polars as pl
import pytest
import xlsxwriter

import motifscan as ms
from motifscan.sequences.annotation import Annotation
from motifscan.sequences.gene_lists import read_gene_list

NAMES = [f"Gen{index}" for index in range(300)]
NAMES[290:] = ["dl", "Dl", "up", "TF", "l(2)gl", "WAS", "SET", "MYC", "Y_RNA", "Y_RNA"]
UP, DOWN = list(range(10, 22)), list(range(40, 49))


def format_annotation(tags, feature="gene"):
    return "".join(
        f"chr1\tx\t{feature}\t{1000 * i + 501}\t{1000 * i + 900}\t.\t+\t.\t"
        + tags.format(i=i, name=name, entrez=i + 1)
        + "\n"
        for i, name in enumerate(NAMES)
    )


@pytest.fixture(scope="module")
def annotation(tmp_path_factory):
    path = tmp_path_factory.mktemp("genes") / "genes.gtf"
    tags = 'gene_id "ENSG{i:011}.3"; gene_name "{name}"; db_xref "GeneID:{entrez}";'
    path.write_text(format_annotation(tags))
    return Annotation(path)


def format_rows(template, indices=UP):
    return "".join(
        template.format(name=NAMES[i], i=i, n=n, entrez=i + 1, id=f"ENSG{i:011}")
        for n, i in enumerate(indices, 1)
    )


def read_sets(source, annotation, **options):
    rows = read_gene_list(source, annotation, **options).labeled_rows
    return {label: part["row"].to_list() for (label,), part in rows.group_by("label")}


def format_columns(header, separator):
    cells = [[NAMES[i] for i in indices] + [""] * 3 for indices in (DOWN, UP)]
    return header + "".join(separator.join(row) + "\n" for row in zip(*cells, strict=False))


SINGLE_SETS = {
    "plain": format_rows("{name}\n"),
    "header": "Gene symbol\n" + format_rows("{name}\n"),
    "title": "Genes that went up, 2 h after MYC induction\n\n" + format_rows("{name}\r\n"),
    "upper case": format_rows("{name}\n").upper(),
    "versions": format_rows("{id}.17\n"),
    "composite": format_rows("{id}|{name}\n"),
    "entrez": format_rows("{entrez}\n"),
    "entrez from pandas": ",entrez\n" + format_rows("{n},{entrez}.0\n"),
    "entrez with values": format_rows("{entrez}\t0.{i}\n"),
    "R vector": '"","x"\n' + format_rows('"{n}","{name}"\n'),
    "R vector with spaces": '"x"\n' + format_rows('"{n}" "{name}"\n'),
    "R print": '[1] "Gen10" "Gen11"\n[3] ' + format_rows('"{name}" ', UP[2:]),
    "Python list": repr([NAMES[i] for i in UP]),
    "numbered": format_rows("{n}. {name}\n"),
    "one line": format_rows("{name} "),
    "one line of commas": format_rows("{name},"),
    "wrapped": format_rows("{name}, ", UP[:5]) + "\n" + format_rows("{name}, ", UP[5:]),
    "wrapped evenly": "".join(format_rows("{name}, ", UP[i : i + 3]) + "\n" for i in (0, 3, 6, 9)),
    "one line of several": format_rows("{name}\n", UP[:9]) + "Gen19, Gen20; Gen21\n",
    "notes": format_rows("{name} was set up like MYC\n"),
    "some notes": format_rows("{name}\n", UP[:4]) + format_rows("{name} (MYC) # SET\n", UP[4:]),
    "comma notes": format_rows("{name}\n", UP[:4]) + format_rows("{name}, see fig 2\n", UP[4:]),
    "tab notes": format_rows("{name}\tstrong\n", UP[:4]) + format_rows("{name}\n", UP[4:]),
    "ranks": format_rows("{name}\t{n}\n"),
    "ids and symbols": format_rows("{id}\t{name}\n"),
    "results": '"","baseMean","padj","symbol"\n' + format_rows('"{id}",{n}0,0.01,"{name}"\n'),
    "row names": "logFC\tFDR\n" + format_rows("{name}\t1.5\t0.01\n"),
    "commented header": "# made today\n#gene\tscore\n" + format_rows("{name}\t{n}\n"),
    "titled table": "Table S1\t\t\nrank\tgene\tfold\n" + format_rows("{n}\t{name}\t2\n"),
    "descriptions": "gene,about\n" + format_rows("{name},binds MYC and SET and WAS\n"),
    "direction": "symbol,direction\n" + format_rows("{name},up\n"),
    "counts": "id\ta\tb\tc\td\te\n" + format_rows("{name}\t1{n}\t2{n}\t3{n}\t4{n}\t5{n}\n"),
    "error cell": "id,fold\nGen10,#DIV/0!\n" + format_rows("{name},2\n", UP[1:]),
    "totals": "gene;fold\n" + format_rows("{name};1,5\n") + "Total;18\n",
}


@pytest.mark.parametrize("text", SINGLE_SETS.values(), ids=SINGLE_SETS)
def test_read_gene_list_finds_every_gene_and_no_other(write, annotation, text):
    assert read_sets(write("genes.txt", text), annotation) == {None: UP}


SEVERAL_SETS = {
    "columns": format_columns("down,up\n", ","),
    "titled columns": format_columns("Table 2\n\ndown\tup\n", "\t"),
    "gmt": "up\tna\t" + format_rows("{name}\t") + "\ndown\t\t" + format_rows("{name}\t", DOWN),
    "sections": "up:\n" + format_rows("{name}\n") + "down: " + format_rows("{name}, ", DOWN),
    "network": "TF,target\n" + format_rows("up,{name}\n") + format_rows("down,{name}\n", DOWN),
}


@pytest.mark.parametrize("text", SEVERAL_SETS.values(), ids=SEVERAL_SETS)
def test_read_gene_list_separates_sets(write, annotation, text):
    assert read_sets(write("genes.txt", text), annotation) == {"up": UP, "down": DOWN}


def test_read_gene_list_takes_repeated_first_column_as_regulators(write, annotation):
    text = format_rows("MYC\t{name}\tActivation\n") + format_rows("SET\t{name}\tUnknown\n", DOWN)
    assert read_sets(write("genes.tsv", text), annotation) == {"MYC": UP, "SET": DOWN}


def test_read_gene_list_rejects_unnamed_columns_of_different_genes(write, annotation):
    path = write("genes.txt", format_columns("", "\t"))
    with pytest.raises(ms.InputError, match="columns 1, 2 contain different genes"):
        read_gene_list(path, annotation)
    assert read_sets(path, annotation, layout="columns") == {"1": DOWN, "2": UP}
    assert sorted(read_sets(path, annotation, layout="wrapped")[None]) == UP + DOWN


def test_read_gene_list_accepts_workbooks_frames_and_iterables(tmp_path, annotation):
    frame = pl.DataFrame({"count": UP[::-1], "symbol": [NAMES[i] for i in UP]})
    with xlsxwriter.Workbook(path := tmp_path / "genes.xlsx") as book:
        frame.write_excel(book, position="B3")
    for source in (path, frame, frame["symbol"], [i + 1 for i in UP]):
        assert read_sets(source, annotation) == {None: UP}


def test_read_gene_list_prefers_exact_case(annotation):
    assert read_sets(["dl", "l(2)gl", "myc"], annotation) == {None: [290, 294, 297]}


def test_read_gene_list_excludes_and_counts_ambiguous_names(annotation, caplog):
    with caplog.at_level(logging.INFO), pytest.warns(ms.MotifscanWarning, match="2 ambiguous"):
        actual = read_gene_list(["Gen1", "Y_RNA", "DL"], annotation)
    assert actual.matches["row"].to_list() == [1]
    assert actual.excluded_rows.to_list() == [290, 291, 298, 299]
    assert "read 3 genes as list: 1 matched, 2 ambiguous, 0 unknown" in caplog.text


def test_read_gene_list_rejects_over_a_fifth_unknown(write, annotation):
    path = write("genes.txt", "1-Mar\n" + format_rows("{name}\n") + "Sep-02\n")
    with pytest.warns(ms.MotifscanWarning, match=r"2 are Excel dates \(1-Mar, Sep-02\)"):
        assert read_sets(path, annotation) == {None: UP}
    path = write("genes.txt", format_rows("{name}\n") + "a1\na2\na3\na4\n")
    with pytest.raises(ms.InputError, match=r"4 of 16 names.*`skip_missing`"):
        read_gene_list(path, annotation)
    with pytest.warns(ms.MotifscanWarning, match="4 of 16 names"):
        assert read_sets(path, annotation, skip_missing=True) == {None: UP}


def test_validate_is_selection_rejects_whole_results_table(write, annotation):
    text = "gene,padj\n" + format_rows("{name},0.01\n")
    read_gene_list(write("selected.csv", text), annotation).validate_is_selection()
    genes = read_gene_list(write("all.csv", text + format_rows("{name},0.9\n", DOWN)), annotation)
    with pytest.raises(ms.InputError, match=r"9 of 21 genes.*whole results table"):
        genes.validate_is_selection()


@pytest.mark.parametrize(
    ("feature", "tags", "query"),
    [
        ("gene", 'gene_id "ENSG{i:011}.2_4"; gene_name "{name}";', "{id}"),
        ("gene", "ID=gene:ENSG{i:011};Name={name};gene_id=ENSG{i:011}", "{id}.1"),
        ("gene", "ID=gene-{name};Dbxref=HGNC:HGNC:9{i},GeneID:{entrez};Name={name}", "{entrez}"),
        ("gene", "ID=gene-{name};Dbxref=HGNC:HGNC:9{i},GeneID:{entrez};Name={name}", "HGNC:9{i}"),
        ("gene", "ID=Y{i}W;Name=Y{i}W;gene={name};Alias=a{i},b{i}%2C1", "{name}"),
        ("gene", "ID=Y{i}W;Name=Y{i}W;gene={name};Alias=a{i},b{i}%2C1", "b{i},1"),
        ("gene", 'gene_id "FBgn{i}"; gene_symbol "{name}";', "{name}"),
        ("gene", "ID=Gene:WBGene{i};Name=WBGene{i};locus={name};sequence_name=Z9.{i}", "Z9.{i}"),
        ("gene", "g{i}", "g{i}"),
        ("CDS", "ID=P_{i};gene={name};locus_tag=P_{i}", "P_{i}"),
        ("CDS", 'transcript_id "file_1_g{i}.t1"; gene_id "file_1_g{i}";', "g{i}.t1"),
        ("exon", 'gene_id "{name}"; transcript_id "NM_00{i}.2";', "NM_00{i}"),
        ("mRNA", "ID=t{i};Parent=locus{i}", "locus{i}"),
    ],
)
def test_annotation_matches_identifiers(write, feature, tags, query):
    annotation = Annotation(write("genes.gff", format_annotation(tags, feature)))
    assert read_sets(format_rows(query + "\n").split(), annotation) == {None: UP}


def test_annotation_prefers_names_to_synonyms_and_primary_contigs(write):
    rows = [
        ("NC_1", "ID=gene-A;Name=A;Dbxref=GeneID:1;gene_synonym=B,old"),
        ("NT_1", "ID=gene-A-2;Name=A;Dbxref=GeneID:1;gene_synonym=B,old"),
        ("NC_2", "ID=gene-B;Name=B;Dbxref=GeneID:2"),
    ]
    text = "".join(f"{contig}\tx\tgene\t1\t9\t.\t+\t.\t{tags}\n" for contig, tags in rows)
    annotation = Annotation(
        write("genes.gff", text + "NC_2\tx\tmRNA\t1\t9\t.\t+\t.\tID=rna-NM_5.1;Parent=gene-B\n")
    )
    with warnings.catch_warnings(action="error"):
        actual = [read_sets([name], annotation)[None] for name in ("A", "old", "B", "NM_5")]
    assert actual == [[0], [0], [2], [2]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [
                ("exon", 101, 200, 'gene_id "A"; transcript_id "1";'),
                ("exon", 401, 500, 'gene_id "A"; transcript_id "1";'),
                ("exon", 301, 350, 'gene_id "A"; transcript_id "2";'),
                ("exon", 901, 950, 'gene_id "A"; transcript_id "3";'),
            ],
            [(100, 500, "A"), (900, 950, "A")],
        ),
        (
            [
                ("gene", 101, 200, 'gene_id "A";'),
                ("exon", 101, 200, 'gene_id "A"; transcript_id "1";'),
                ("exon", 401, 500, 'gene_id "GFP"; transcript_id "2";'),
            ],
            [(100, 200, "A"), (400, 500, "GFP")],
        ),
        (
            [("SO:0000704", 101, 200, "ID=a"), ("SO:0000234", 111, 200, "ID=t;Parent=a")],
            [(100, 200, "a")],
        ),
        ([("gene", 101, 200, "ID=a"), ("gene", 401, 500, "ID=a")], [(100, 500, "a")]),
        ([("gene", 901, 999, "ID=a;part=1"), ("gene", 1, 50, "ID=a;part=2")], [(900, 999, "a")]),
    ],
    ids=["two loci", "no gene row", "ontology", "discontinuous", "circular origin"],
)
def test_read_regions_returns_a_row_per_locus(write, rows, expected):
    text = "".join("1\tx\t{}\t{}\t{}\t.\t+\t.\t{}\n".format(*row) for row in rows)
    assert (
        ms.read_regions(write("genes.txt", text)).select("start", "end", "name").rows() == expected
    )


def test_aliases_apply_to_annotation(write):
    path = write("genes.gtf", 'NC_000001.11\tx\tgene\t1\t9\t.\t+\t.\tgene_id "A";\n')
    options = {"annotation": path, "aliases": {"chr1": "NC_000001.11"}}
    genome = {"chr1": "AAAAATGACGTCATCAAA"}
    snv = pl.DataFrame({"chrom": ["chr1"], "pos": [8], "ref": ["A"], "alt": ["C"]})
    assert ms.scan("iupac:TGACGTCATC", genome, **options)["gene"].to_list() == ["A"]
    assert ms.Scanner("iupac:TGACGTCATC", **options).scan(genome)["gene"].to_list() == ["A"]
    assert ms.variants("iupac:TGACGTCATC", snv, genome=genome, **options)["gene"].to_list() == ["A"]


def test_annotation_rejects_genes_without_strand(write):
    with pytest.raises(ms.InputError, match="no strand"):
        read_gene_list(["A"], Annotation(write("genes.bed", "chr1\t10\t20\tA\n")))
