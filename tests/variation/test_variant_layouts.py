"""Variant tables of many programs give the rows of the equivalent VCF."""

import polars as pl
import pytest

import motifscan as ms
from motifscan.sequences.genome import Genome
from motifscan.variation.alleles import load_alleles

#          1        10        20        30        40
CONTIG = "ACGTTGCATGACGTCATCGGATCCTAGCTAAGCTTGACCAGT" * 20
GENOME = {"chr1": CONTIG, "chrX": CONTIG, "chrY": CONTIG, "chrM": CONTIG}
SNV, DELETION, INSERTION = (11, "A", "G"), (11, "ACG", "A"), (11, "A", "ATT")


def load(write, text, genome=GENOME, **options):
    return load_alleles(write("variants.txt", text), Genome(genome), 5, **options)[0]


def list_alleles(alleles, *columns):
    return alleles.select(pl.col("position") + 1, "ref", "alt", *columns).rows()


def format_snvs(count, mismatch_count=0):
    """Return rows of contig, position, the genome's allele and another allele."""
    rows = ((i + 1, "ACGT".index(CONTIG[i]) + 2 * (i < mismatch_count)) for i in range(count))
    return "".join(f"1 {p} {'ACGT'[base % 4]} {'ACGT'[(base + 1) % 4]}\n" for p, base in rows)


@pytest.mark.parametrize(
    "text",
    [
        "#version 2.4\nChromosome\tStart_Position\tEnd_Position\tReference_Allele\t"
        "Tumor_Seq_Allele1\tTumor_Seq_Allele2\n"
        "1\t11\t11\tA\tG\tA\n1\t12\t13\tCG\tCG\t-\n1\t11\t12\t-\t-\tTT\n",
        "Chr\tStart\tEnd\tRef\tAlt\tOtherinfo\n"
        "1\t11\t11\tA\tG\ta\tb\n1\t12\t13\tCG\t-\ta\tb\n1\t11\t11\t-\tTT\ta\tb\n",
        "1 11 11 A G\n1 12 13 CG -\n1 11 11 - TT\n",
        "1\t10\t11\tA\tG\n1\t11\t13\tCG\t-\n1\t11\t11\t-\tTT\n",
        "gene_id\tvariant_id\tslope\n"
        "g\tchr1_11_A_G_b38\t1\ng\tchr1_11_ACG_A_b38\t1\ng\tchr1_11_A_ATT_b38\t1\n",
    ],
    ids=["MAF", "ANNOVAR", "avinput", "BED", "GTEx"],
)
def test_load_alleles_gives_vcf_representation(write, text):
    assert list_alleles(load(write, text)) == [SNV, DELETION, INSERTION]


def test_load_alleles_anchors_deletion_of_first_base_on_the_right(write):
    assert list_alleles(load(write, "1 1 2 AC -\n")) == [(1, "ACG", "G")]


SSF = "chromosome base_pair_location effect_allele other_allele"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CHR POS Allele1 Allele2 AF_Allele2\n1 11 A G 0.1\n", (*SNV, False)),
        ("CHR POS Allele1 Allele2 Freq1\n1 11 a g 0.1\n", (*SNV, True)),
        ("snpid a1 a2 chr snp\nrs1 A G chr1 11\n", (*SNV, False)),
        (f"{SSF} ref_allele\n1 11 ACG A EA\n", (*DELETION, True)),
        (f"{SSF} ref_allele\n1 11 ACG A OA\n", (11, "A", "ACG", False)),
        (f"{SSF} variant_id\n1 11 A ACG 1_11_ACG_A\n", (*DELETION, False)),
        ("#CHROM\tPOS\tID\tREF\tALT\tINFO\n1\t11\trs1\tG\tA\tPR\n", (*SNV, True)),
        ("#CHROM\tPOS\tID\tREF\tALT\tA1\tBETA\n1\t11\trs1\tACG\tA\tACG\t1\n", (*DELETION, True)),
        ("#CHROM\tPOS\tID\tREF\tALT\tA1\tBETA\n1\t11\trs1\tA\tC,G\tG\t1\n", (*SNV, False)),
        ("#CHROM POS ID REF ALT PROVISIONAL_REF? A1\n1 11 rs1 G A Y G\n", (*SNV, False)),
    ],
)
def test_load_alleles_takes_order_and_effect_allele_from_format(write, text, expected):
    assert list_alleles(load(write, text), "swapped") == [expected]


def test_load_alleles_infers_indel_order_only_from_many_snvs(write):
    header, indel = "CHR BP A2 A1\n", "1 11 ACG A\n"
    with pytest.warns(ms.MotifscanWarning, match="1 indels that are ambiguous"):
        assert len(load(write, header + indel + format_snvs(20))) == 20
    assert list_alleles(load(write, header + indel + format_snvs(100)))[0] == DELETION


def test_load_alleles_reads_long_matching_allele_as_deletion(write):
    with pytest.warns(ms.MotifscanWarning, match="read 1 indels as deletions"):
        actual = load(write, f"CHR BP A2 A1\n1 11 A {CONTIG[10:25]}\n")
    assert list_alleles(actual, "swapped") == [(11, CONTIG[10:25], "A", True)]


def test_load_alleles_decodes_chromosome_numbers_absent_from_genome(write):
    rows = "".join(f"{code} 11 G A\n" for code in (23, 24, 25, 26))
    assert load(write, "CHR BP A1 A2\n" + rows)["sequence"].to_list() == ["X", "Y", "X", "MT"]
    assert load(write, f"{SSF}\n{rows}")["sequence"].to_list() == ["X", "Y", "MT", "MT"]
    cattle = GENOME | {f"chr{code}": CONTIG for code in range(23, 30)}
    assert load(write, f"{SSF}\n{rows}", cattle)["sequence"].to_list() == ["23", "24", "25", "26"]


@pytest.mark.parametrize(("count", "mismatch_count"), [(14, 7), (200, 30), (2, 2)])
def test_load_alleles_rejects_other_assembly(write, count, mismatch_count):
    text = "CHR BP A2 A1\n" + format_snvs(count, mismatch_count)
    with pytest.raises(ms.InputError, match="`skip_missing`"):
        load(write, text)
    with pytest.warns(ms.MotifscanWarning, match=f"{mismatch_count} with a REF that differs"):
        assert len(load(write, text, skip_missing=True)) == count - mismatch_count


def test_load_alleles_keeps_other_columns(write):
    text = "CHR;POS;REF;ALT;beta;sample\n1;11;A;G,T;0,5;007\n"
    actual = load(write, text, keep_columns=True)["other_columns"].to_list()
    assert actual == [{"beta": 0.5, "sample": "007"}] * 2
