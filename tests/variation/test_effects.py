import itertools

import naive
import numpy as np
import polars as pl
import pytest
import simulation
from scipy.stats import false_discovery_control

import motifscan as ms

GTF = (
    '1\tx\tgene\t101\t200\t.\t+\t.\tgene_id "G1"; gene_name "PLUS";\n'
    '1\tx\tgene\t401\t500\t.\t-\t.\tgene_id "G2"; gene_name "MINUS";\n'
)


def draw_snvs(rng, sequence, positions, contig="c"):
    rows = [
        (
            contig,
            position,
            sequence[position],
            rng.choice([b for b in "ACGT" if b != sequence[position]]),
        )
        for position in positions
    ]
    return pl.DataFrame(rows, ["sequence", "position", "ref", "alt"], orient="row")


def build_variants(*rows):
    return pl.DataFrame(rows, ["sequence", "position", "ref", "alt"], orient="row")


def test_variants_ratio_is_positive_for_loss_and_negative_for_gain():
    genome = {"c": "TTTTTTTTCACGTGTTTTTTTTTTTTCACATGTTTTTTTT"}
    table = ms.variants(
        "jaspar:MA0058.4",
        build_variants(("c", 11, "G", "T"), ("c", 29, "A", "G")),
        genome=genome,
        pvalue=3e-4,
    )
    assert table["variant"].to_list() == ["c:12:G:T", "c:30:A:G"]
    assert table["effect"].to_list() == ["loss", "gain"]
    ratios = (table["alt_pvalue"] / table["ref_pvalue"]).log10()
    np.testing.assert_allclose(table["log10_pvalue_ratio"], ratios, atol=1e-4)
    assert ratios[0] > 0 > ratios[1]


def test_variants_is_invariant_to_indel_representation():
    genome = {"c": "CGTCGTCGTCGTC" + "A" * 9 + "CGTCGTCGTCGTCG"}
    representations = [
        ("c", 12, "CA", "C"),
        ("c", 15, "AA", "A"),
        ("c", 20, "AAC", "AC"),
        ("c", 21, "AC", "C"),
    ]
    table = ms.variants("iupac:CAAAAAAAAAC", build_variants(*representations), genome=genome)
    assert len(table) == 4
    assert table.select("ref_score", "alt_score", "ref_start").n_unique() == 1
    assert table["change"][0] < 0


def test_change_pvalue_matches_enumeration(rng):
    motif = naive.generate_motif(rng, 4, "m")
    sequences = ["".join(bases) for bases in itertools.product("ACGT", repeat=7)]
    rows = [
        (str(i), 3, sequence[3], base)
        for i, sequence in enumerate(sequences)
        for base in "ACGT"
        if base != sequence[3]
    ]
    genome = {str(i): sequence for i, sequence in enumerate(sequences)}
    table = ms.variants(motif, build_variants(*rows), genome=genome, pvalue=1)
    assert len(table) == 3 * 4**7
    sizes = table["log10_pvalue_ratio"].abs().to_numpy()
    for min_size in np.quantile(sizes, [0.5, 0.9, 0.99]):
        reported = table["change_pvalue"].filter(sizes >= min_size).max()
        assert 0.8 < reported / (sizes >= min_size).mean() < 1.5


@pytest.mark.parametrize("kind", ["uniform", "AT-rich", "human"])
def test_change_pvalue_is_calibrated_on_random_snvs(rng, jaspar, kind):
    base_frequencies = [0.4, 0.1, 0.1, 0.4] if kind == "AT-rich" else [0.25] * 4
    sequence = simulation.generate_sequences(rng, 1, 500_000, base_frequencies)[0]
    if kind == "human":
        sequence = ms.read_sequences("example:genome")[0].upper()
    positions = [
        position
        for position in rng.integers(50, len(sequence) - 50, 8000)
        if sequence[position] != "N"
    ]
    motifs = list(jaspar)[::25]
    table = ms.variants(
        motifs, draw_snvs(rng, sequence, positions), genome={"c": sequence}, pvalue=1
    )
    for level in (0.01, 0.001):
        assert 0.4 * level < (table["change_pvalue"] <= level).mean() < 1.25 * level


def test_per_variant_keeps_strongest_effect(rng, jaspar, example_sequence):
    sequence = example_sequence.upper()
    variants = draw_snvs(rng, sequence, range(1000, 31_000, 100))
    all_rows = ms.variants(jaspar, variants, genome={"c": sequence})
    table = ms.variants(jaspar, variants, genome={"c": sequence}, per_variant=True)
    assert table["position"].to_list() == variants["position"].to_list()
    sizes = pl.col("effect_size")
    expected = all_rows.group_by("variant").agg(max_size=sizes.abs().max(), total=sizes.sum())
    joined = table.join(expected, on="variant", how="left").fill_null(0)
    assert (joined["effect_size"].abs() == joined["max_size"]).all()
    np.testing.assert_allclose(joined["effect_size_sum"], joined["total"], atol=1e-3)
    assert len(table.join(all_rows, on=["variant", "motif", "qvalue"])) == len(expected) > 100
    for row in table.filter(effect="loss").to_dicts():
        assert row["lost"].split(",")[0] == row["cluster"]


def test_qvalues_count_all_pairs_across_batches(rng, jaspar, example_sequence, monkeypatch):
    sequence, motifs = example_sequence.upper(), [m for m in jaspar if m.width > 12][::30]
    sites = ms.scan(motifs, {"c": sequence}, pvalue=1e-5)["start"][:60] + 3
    variants = draw_snvs(rng, sequence, [*sites, *range(1000, 5000, 100)])
    monkeypatch.setattr("motifscan.variation.variants._BASES_PER_BATCH", 1000)
    batches = list(ms.variant_batches(motifs, variants, genome={"c": sequence}))
    table = pl.concat(batches)
    pvalues = np.ones(len(variants) * len(motifs))
    pvalues[: len(table)] = table["change_pvalue"]
    assert len(batches) > 3
    assert table["qvalue"].min() < 0.05
    expected = false_discovery_control(pvalues)[: len(table)]
    np.testing.assert_allclose(table["qvalue"], expected, rtol=1e-5)
    expected = ((1 / table["ref_pvalue"] + 1000) / (1 / table["alt_pvalue"] + 1000)).log10()
    np.testing.assert_allclose(table["effect_size"], expected, atol=1e-4)


def test_report_counts_no_random_variant(rng, jaspar, example_sequence, tmp_path):
    sequence = example_sequence.upper()
    variants = draw_snvs(rng, sequence, range(1000, 11_000, 100))
    table = ms.variants(
        list(jaspar)[::10], variants, genome={"c": sequence}, report=tmp_path / "r.html"
    )
    assert (table["effect"] != "neither").sum() > 20
    assert ">0 of 100 alleles make or break" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("count", "pvalue"), [(10, 1e-3), (11, 1e-4)])
def test_default_cutoff_depends_on_motif_count(rng, jaspar, example_sequence, count, pvalue):
    sequence = example_sequence.upper()
    variants = draw_snvs(rng, sequence, range(1000, 51_000, 100))
    table = ms.variants(list(jaspar)[:count], variants, genome={"c": sequence})
    wide = [motif.id for motif in list(jaspar)[:count] if motif.width >= 10]
    best = table.filter(pl.col("motif").is_in(wide))
    best = best.select(pl.min_horizontal("ref_pvalue", "alt_pvalue")).to_series()
    assert 0.3 * pvalue < best.max() <= pvalue


@pytest.mark.parametrize("per_variant", [False, True])
def test_variants_keeps_other_input_columns(per_variant):
    genome = {"c": "TTTTTTTTCACGTGTTTTTTTTTTTTCACATGTTTTTTTT"}
    variants = build_variants(("c", 29, "A", "G"), ("c", 11, "G", "T"))
    variants = variants.with_columns(beta=pl.Series([0.5, -2]), qvalue=pl.Series(["a", "b"]))
    table = ms.variants("jaspar:MA0058.4", variants, genome=genome, per_variant=per_variant)
    assert table.select("position", "beta", "qvalue_2").rows() == [(29, 0.5, "a"), (11, -2, "b")]


def test_gene_distance_follows_gene_strand(rng, write):
    sequence = naive.generate_sequence(rng, 700)
    variants = draw_snvs(rng, sequence, [90, 110, 489, 509], "chr1")
    table = ms.variants(
        "jaspar:CTCF",
        variants,
        genome={"chr1": sequence},
        per_variant=True,
        annotation=write("g.gtf", GTF),
    )
    assert table.select("gene", "distance").rows() == [
        ("PLUS", -10),
        ("PLUS", 10),
        ("MINUS", 10),
        ("MINUS", -10),
    ]


def test_variants_report_counts_alleles_and_escapes_names(cli, write, tmp_path):
    write("g.fa", ">c\nTTTTTTTTCACGTGTTTTTTTT\n")
    write("v.vcf", "#CHROM\tPOS\tID\tREF\tALT\nc\t12\t<b>rs1\tG\tT\n")
    assert (
        len(cli("variants", "jaspar:MA0058.4", "v.vcf", "-g", "g.fa", "--report", "r.html").table)
        == 1
    )
    html = (tmp_path / "r.html").read_text()
    assert "1 of 1 alleles make or break a site" in html
    assert "&lt;b&gt;rs1" in html
    assert "<b>rs1" not in html
