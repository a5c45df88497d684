import gzip

import naive
import numpy as np
import polars as pl
import pytest

import motifscan as ms

HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def format_vcf(*rows):
    return HEADER + "".join("\t".join(map(str, row)) + "\t.\t.\t.\n" for row in rows)


def score_best_window(motif, left, allele, right):
    scores = naive.score_windows(naive.compute_weights(motif), left + allele + right)
    overlapping = scores[max(len(left) - motif.width + 1, 0) : len(left) + len(allele)]
    return np.nanmax(overlapping) if np.isfinite(overlapping).any() else None


def iter_representations(sequence, start, old, new):
    """Yield every representation of an edit that produces the same sequence."""
    changed = sequence[:start] + new + sequence[start + len(old) :]
    for position in range(max(start - 30, 0), min(start + 30, len(sequence) - len(old)) + 1):
        inserted = changed[position : position + len(new)]
        if sequence[:position] + inserted + sequence[position + len(old) :] == changed:
            yield position, sequence[position : position + len(old)], inserted


def score_representations(motif, sequence, start, old, new):
    allele_scores = [[], []]
    for position, *alleles in iter_representations(sequence, start, old, new):
        for scores, allele in zip(allele_scores, alleles, strict=True):
            scores.append(
                score_best_window(
                    motif, sequence[:position], allele, sequence[position + len(old) :]
                )
            )
    return [max((s for s in scores if s is not None), default=None) for scores in allele_scores]


def test_variants_matches_naive_scores_of_both_alleles(rng, write):
    sequence = naive.generate_sequence(rng, 700) + "N" + naive.generate_sequence(rng, 700)
    motifs = [naive.generate_motif(rng, width, f"w{width}") for width in (4, 7, 8, 15, 22)]
    rows, expected = [], {}
    for position in [
        0,
        1,
        699,
        701,
        len(sequence) - 1,
        *rng.choice(np.arange(2, 690), 80, replace=False),
    ]:
        base, inserted = sequence[position], naive.generate_sequence(rng, rng.integers(1, 5))
        other = naive.reverse_complement(base)
        deleted = sequence[position + 1 : position + 3]
        # REF, ALT, and the edit's start, old bases and new bases.
        cases = [
            (base, other, position, base, other),
            (base, base + inserted, position + 1, "", inserted),
        ]
        rows.append(("chr1", position + 1, ".", base, f"{other},{base}{inserted}"))
        if deleted and "N" not in deleted:
            cases.append((base + deleted, base, position + 1, deleted, ""))
            rows.append(("chr1", position + 1, ".", (base + deleted).lower(), base))
        for ref, alt, start, old, new in cases:
            for motif in motifs:
                scores = score_representations(motif, sequence, start, old, new)
                if any(score is not None and score >= 2 for score in scores):
                    expected[position, ref, alt, motif.id] = scores
    actual = ms.variants(motifs, write("v.vcf", format_vcf(*rows)), genome={"1": sequence}, score=2)
    assert actual.select("position", "ref", "alt", "motif").rows() == list(expected)
    assert len(expected) > 100
    scores = np.array(list(expected.values()), dtype=float)
    np.testing.assert_allclose(
        actual.select("ref_score", "alt_score").to_numpy(), scores, atol=1e-4, rtol=0
    )
    np.testing.assert_allclose(
        actual["change"].to_numpy(), scores[:, 1] - scores[:, 0], atol=1e-4, rtol=0
    )

    kmers, short = naive.enumerate_kmer_codes(7), actual.filter(motif="w7").drop_nulls("change")
    tail = naive.make_survival_function(
        naive.compute_weights(motifs[1])[np.arange(7), kmers].sum(1), np.full(4**7, 0.25**7)
    )
    for allele in ("ref", "alt"):
        naive.assert_pvalues(short[f"{allele}_score"], short[f"{allele}_pvalue"], tail)


def test_variants_command_reports_disrupted_site(cli, write, ctcf):
    site = ctcf.consensus
    write("g.fa", f">c\nTTTTT{naive.reverse_complement(site)}TTTTT\n")
    write(
        "v.vcf.gz",
        gzip.compress(
            format_vcf(("c", 10, "rs1", naive.reverse_complement(site)[4], "A")).encode()
        ),
    )
    (row,) = cli("variants", "jaspar:MA0139.2", "v.vcf.gz", "--genome", "g.fa").table.to_dicts()
    assert list(row)[:9] == [
        "sequence",
        "position",
        "ref",
        "alt",
        "motif",
        "ref_score",
        "alt_score",
        "ref_pvalue",
        "alt_pvalue",
    ]
    assert (row["position"], row["id"], row["ref_start"], row["ref_strand"]) == (9, "rs1", 5, "-")
    assert row["ref_pvalue"] == pytest.approx(0.25**15)
    assert row["change"] < -5


def test_variants_counts_skipped_alleles(write):
    rows = [
        ("1", 2, ".", "C", "A,<DEL>,*"),
        ("1", 3, ".", "T", "A"),
        ("1", 99, ".", "T", "A"),
        ("Un", 1, ".", "A", "C"),
    ]
    with pytest.warns(
        ms.MotifscanWarning, match=r"5 of 6.*2 symbolic.*2 with a REF .*1:3.*1 on a sequence"
    ):
        actual = ms.variants("iupac:ACG", write("v", format_vcf(*rows)), genome={"1": "ACGA"})
    assert actual.select("alt", "alt_score", "alt_pvalue").rows() == [("A", -np.inf, 1)]


def test_variants_rejects_wrong_assembly(write):
    frame = pl.DataFrame({"sequence": "1", "position": range(40), "ref": "A", "alt": "C"})
    with pytest.raises(ms.InputError, match="assembly"):
        ms.variants("iupac:AC", frame, genome={"1": "ACGT" * 10})


def test_variants_accepts_empty_vcf(write):
    assert ms.variants("iupac:AC", write("v", HEADER), genome={"1": "ACGT"}).is_empty()


def test_variants_reports_line_of_invalid_position(write):
    with pytest.raises(ms.InputError, match="line 3"):
        ms.variants(
            "iupac:AC", write("v", format_vcf(("1", "x", ".", "A", "C"))), genome={"1": "ACGT"}
        )


def iter_snvs(example_sequence, shift=1, swap=False):
    for position in range(1000, 31_000, 1000):
        alleles = example_sequence[position], "ACGT"["CGTA".index(example_sequence[position])]
        yield position + shift, *alleles[:: -1 if swap and position % 3000 else 1]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "variant_id,effect_allele,other_allele,base_pair_location,chromosome",
            "v,{2},{1},{0},chr20_piece",
        ),
        ("CHR SNP BP A1 A2 P", "chr20_piece v {0} {2} {1} 0.5"),
        ("", "chr20_piece v 0 {0} {2} {1}"),
    ],
)
def test_variants_reorders_effect_alleles(write, example_sequence, header, row):
    lines = [header, *(row.format(*snv) for snv in iter_snvs(example_sequence, swap=True))]
    table = ms.variants(
        "jaspar:MA0139.2", write("v.txt", "\n".join(lines)), genome="example:chr20", pvalue=1
    )
    assert table.select(pl.col("position") + 1, "ref", "alt").rows() == list(
        iter_snvs(example_sequence)
    )
    assert table["swapped"].to_list() == [bool(position % 3000) for position in table["position"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"shift": 0}, "off by one.*add 1"), ({"swap": True}, "swapped"), ({"shift": 7}, "assembly")],
)
def test_variants_diagnoses_genome_mismatch(write, example_sequence, options, cause):
    rows = "".join(
        "chr20_piece\t{}\t.\t{}\t{}\n".format(*snv)
        for snv in iter_snvs(example_sequence, **options)
    )
    with pytest.raises(ms.InputError, match=cause):
        ms.variants("jaspar:MA0139.2", write("v.vcf", rows), genome="example:chr20")
