"""Which sequences `enrich`, `analyze` and `discover` compare."""

import json
import logging

import numpy as np
import polars as pl
import pytest
import simulation

import motifscan as ms
from motifscan.analysis.enrichment.sets import SetOptions, read_single_set
from motifscan.errors import InputError, UsageError
from motifscan.sequences.options import RegionOptions

SITE = "TGACGTCATC"
PATTERN = f"iupac:{SITE}"
GENE_COUNT, SPACING = 300, 1000


@pytest.fixture(scope="module")
def genes(tmp_path_factory):
    """Return the options for 300 genes, of which the first 40 have `SITE` 100 bases upstream."""
    blocks = simulation.generate_sequences(np.random.default_rng(1), GENE_COUNT, SPACING)
    blocks[:40] = [block[:400] + SITE + block[410:] for block in blocks[:40]]
    path = tmp_path_factory.mktemp("genes") / "genes.gtf"
    path.write_text(
        "".join(
            f"chr1\tx\tgene\t{i * SPACING + 501}\t{i * SPACING + 900}\t.\t+\t.\t"
            f'gene_id "id{i}"; gene_name "Abc{i}";\n'
            for i in range(GENE_COUNT)
        )
    )
    return {"annotation": path, "genome": ms.Sequences({"chr1": "".join(blocks)})}


@pytest.fixture
def results(write):
    """Return a results table: 30 genes are up, 170 are not, and 100 were not tested."""
    rows = (
        f"Abc{i},{2 if i < 30 else 0.1},{0.001 if i < 30 else 0.7 if i < 200 else 'NA'}"
        for i in range(GENE_COUNT)
    )
    return write("results.csv", "gene,logFC,adj.P.Val\n" + "\n".join(rows) + "\n")


def list_genes(count):
    return [f"Abc{i}" for i in range(count)]


def make_regions(count=GENE_COUNT, start=300, end=500):
    offsets = np.arange(count) * SPACING
    return pl.DataFrame({"chrom": "chr1", "start": offsets + start, "end": offsets + end})


def get_fractions(table):
    return table.select("positives_fraction", "negatives_fraction").row(0)


@pytest.mark.parametrize("where", ['"adj.P.Val" < 0.05 AND logFC > 1', "adj.P.Val<.05 & logfc>1"])
def test_where_compares_selected_genes_with_tested_genes(genes, results, where):
    table = ms.enrich(PATTERN, results, where=where, **genes)
    assert get_fractions(table) == pytest.approx((1, 10 / 170))
    assert table["qvalue"].item() < 1e-10


def test_where_selects_regions_and_sequences(genes):
    regions = make_regions().with_columns(is_up=pl.int_range(pl.len()) < 30)
    sequences = list(ms.read_sequences(regions, genome=genes["genome"]))
    for source, options in [
        (regions, {"genome": genes["genome"]}),
        (regions.select("is_up", sequence=pl.Series(sequences)), {}),
    ]:
        table = ms.enrich(PATTERN, source, where="is_up", **options)
        assert get_fractions(table) == pytest.approx((1, 10 / 270))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("padj < 0.05", "'padj'.*gene, logFC"),
        ("logFC >", "SQL expression"),
        ("logFC + 1", "true or false"),
        ("logFC > 9", "none of the 300 rows"),
        ("logFC > 0", "listed and other genes"),
        ("gene > 1", "not all values of gene are numbers"),
    ],
)
def test_where_errors_name_the_cause(genes, results, where, message):
    with pytest.raises((InputError, UsageError), match=message):
        ms.enrich(PATTERN, results, where=where, **genes)


def test_bare_gene_list_has_pvalues_only_with_negatives(genes):
    bare = ms.enrich(PATTERN, list_genes(30), **genes)
    assert bare.select("qvalue", "log10_pvalue", "independent").row(0) == (None, None, 1)
    forced = ms.enrich(PATTERN, list_genes(30), "all", **genes)
    assert forced["z"].item() == bare["z"].item()
    assert forced["qvalue"].item() < 1e-10
    tested = ms.enrich(PATTERN, list_genes(30), list_genes(100), **genes)
    assert get_fractions(tested) == pytest.approx((1, 10 / 70))
    with pytest.raises(UsageError, match="needs `annotation`"):
        ms.enrich(PATTERN, make_regions(), "all", genome=genes["genome"])


def test_upstream_and_downstream_default_independently(genes, caplog):
    caplog.set_level(logging.INFO, "motifscan")
    ms.enrich(PATTERN, list_genes(30), downstream=100, **genes)
    ms.enrich(PATTERN, list_genes(30), upstream=400, **genes)
    assert "300 bases upstream to 100 downstream" in caplog.text
    assert "400 bases upstream to 50 downstream" in caplog.text


def test_analyze_and_discover_take_genes(genes, results, tmp_path):
    output = tmp_path / "out"
    signals = ms.analyze(results, output, motifs=PATTERN, count=0, where="logFC > 1", **genes)
    assert signals["motif"].to_list() == [SITE]
    assert (
        "30 promoters (300 bp upstream" in json.loads((output / "run.json").read_text())["methods"]
    )
    with pytest.warns(UserWarning, match="no p-values"):
        [motif] = ms.discover(list_genes(40), count=1, known=None, **genes)
    assert "GACGTC" in motif.consensus
    assert "pvalue" not in motif.metadata


def test_save_sites_lists_genes_with_coordinates(genes, tmp_path):
    ms.enrich(PATTERN, list_genes(60), save_sites=tmp_path / "sites.tsv", **genes)
    sites = pl.read_csv(tmp_path / "sites.tsv", separator="\t")
    expected = {(f"Abc{i}", i * SPACING + 400, i * SPACING + 410, "+") for i in range(40)}
    assert set(sites.select("region", "start", "end", "strand").rows()) == expected


def test_regions_without_summits_are_used_whole(genes, write, tmp_path):
    regions, genome = make_regions(40, 390, 990), genes["genome"]
    assert ms.enrich(PATTERN, regions, genome=genome)["positives_fraction"].item() == 1
    rows = "".join(f"chr1\t{a}\t{b}\tp\t1\t.\t1\t1\t1\t300\n" for _, a, b in regions.rows())
    centered = write("centered.narrowPeak", rows)
    assert ms.enrich(PATTERN, centered, genome=genome)["positives_fraction"].item() == 0
    points = make_regions(40, 450, 451)
    assert ms.enrich(PATTERN, points, genome=genome)["positives_fraction"].item() == 1
    ms.analyze(regions, tmp_path / "out", motifs=PATTERN, count=0, genome=genome)
    assert "40 whole regions" in json.loads((tmp_path / "out/run.json").read_text())["methods"]


def test_small_set_gets_thousands_of_negatives_and_a_caveat(caplog):
    caplog.set_level(logging.INFO, "motifscan")
    contig = ms.read_sequences("example:genome").names[0]
    regions = make_regions(10).with_columns(chrom=pl.lit(contig))
    ms.enrich(PATTERN, regions.with_columns(end=pl.col("start") + 50), genome="example:genome")
    assert "10 positives against 2,000 negatives" in caplog.text
    # At a frequency of 5%, 3 of 10 have a two-sided p of 0.023, and 2 of 10 have 0.17.
    assert "at least 3 of the 10 distinct positives" in caplog.text


def test_trend_matches_least_squares_and_is_calibrated(rng, jaspar):
    sequences = simulation.generate_sequences(rng, 1500)
    sequences[:300] = simulation.implant_sites(rng, sequences[:300], SITE)
    has_site = np.arange(1500) < 300
    table = pl.DataFrame({"sequence": sequences, "fc": rng.normal(size=1500) - 0.5 * has_site})
    actual = ms.enrich(PATTERN, table, by="fc")
    expected = np.corrcoef(has_site, table["fc"])[0, 1] * np.sqrt(1500)
    assert "set" not in actual
    assert actual["z"].item() == pytest.approx(expected, rel=0.2)
    gc = np.array([sequence.count("G") + sequence.count("C") for sequence in sequences])
    confounded = table.with_columns(fc=gc + rng.normal(size=1500) * gc / 10)
    assert ms.enrich(jaspar[::4], confounded, by="fc")["qvalue"].min() > 0.05


def test_bin_edges_and_cluster_numbers_make_sets(genes):
    regions = make_regions().with_columns(fc=pl.int_range(pl.len()) / 10)
    table = ms.enrich(PATTERN, regions, by="fc", bin_edges="2,6", genome=genes["genome"])
    expected = {"1: below 2": 1, "2: 2 to 6": 0.5, "3: 6 or more": 0}
    assert dict(table.select("set", "positives_fraction").rows()) == pytest.approx(expected)
    clusters = regions.with_columns(cluster=pl.int_range(pl.len()) // 100)
    table = ms.enrich(PATTERN, clusters, by="cluster", genome=genes["genome"])
    assert table["set"].to_list() == ["0", "1", "2"]
    with pytest.raises(UsageError, match="increasing"):
        ms.enrich(PATTERN, regions, by="fc", bin_edges=[2, 1], genome=genes["genome"])


def test_by_keeps_labels_and_rejects_label_variants(genes, tmp_path):
    def run_enrich(labels):
        regions = make_regions(60).with_columns(pl.Series("KO/WT", labels * (60 // len(labels))))
        return ms.enrich(PATTERN, regions, by="KO/WT", genome=genes["genome"])

    table = run_enrich(["+Dox", "-Dox"])
    assert table["set"].to_list() == ["+Dox", "-Dox"]
    ms.write_table(table, tmp_path / "table.parquet")
    record = json.loads(pl.read_parquet_metadata(tmp_path / "table.parquet")["motifscan"])
    assert record["options"]["by"] == "KO/WT"
    with pytest.raises(InputError, match="'Up' and 'up'"):
        run_enrich(["Up", "down", "up"])


@pytest.mark.filterwarnings("ignore:.*no regions")
def test_by_rejects_empty_file(genes, write):
    with pytest.raises(InputError, match="empty"):
        ms.enrich(PATTERN, write("empty.tsv", ""), by="group", genome=genes["genome"])


def test_single_strand_ignores_reverse_complements(rng):
    positives, negatives = (
        simulation.implant_sites(
            rng, simulation.generate_sequences(rng, 100), site, both_strands=False
        )
        for site in ("AAGGAAGGTAGG", "CCTACCTTCCTT")
    )
    assert get_fractions(ms.enrich("iupac:AAGGAAGGTAGG", positives, negatives)) == pytest.approx(
        (1, 1)
    )
    table = ms.enrich("iupac:AAGGAAGGTAGG", positives, negatives, single_strand=True)
    assert get_fractions(table) == pytest.approx((1, 0))


@pytest.mark.parametrize("unscorable", ["N" * 60, "ACG"])
def test_unscorable_sequence_does_not_hide_pattern(unscorable):
    positives, negatives = simulation.simulate_contrast(1, 200)
    positives = positives[:40] + negatives[100:]
    expected = ms.enrich(PATTERN, positives, negatives[:100])["z"].item()
    actual = ms.enrich(PATTERN, positives, [*negatives[:100], unscorable])["z"].item()
    assert expected > 4
    assert actual == pytest.approx(expected, rel=0.1)


def test_all_n_regions_do_not_reduce_negatives(genes, caplog):
    caplog.set_level(logging.INFO, "motifscan")
    genome = ms.Sequences({"chr1": genes["genome"][0], "gap": "N" * 30_000})
    gaps = make_regions(25, 0, 60).with_columns(chrom=pl.lit("gap"))
    ms.evaluate(PATTERN, pl.concat([make_regions(100, 0, 60), gaps]), genome=genome)
    assert "against 500 negatives" in caplog.text


def test_genome_without_free_bases_is_an_input_error(genes):
    with pytest.raises(InputError, match="too little eligible DNA"):
        ms.enrich(PATTERN, [f"chr1:0-{GENE_COUNT * SPACING}"], genome=genes["genome"])


@pytest.mark.filterwarnings("ignore:found .* requested negatives")
def test_negatives_of_a_large_set_cover_the_genome_evenly(rng, chr20_path):
    starts = rng.choice(250_000, 40_000, replace=False) * 250
    regions = pl.DataFrame({"chrom": "chr20", "start": starts, "end": starts + 200})
    negatives = ms.negatives(regions, genome=chr20_path, copies=1, tolerance=0.02)
    assert (negatives.regions["start"] < 8_000_000).mean() == pytest.approx(8 / 60, abs=0.04)


def test_negatives_of_clustered_regions_stay_near_them(rng, chr20_path):
    starts = 40_000_000 + rng.choice(5000, 1000, replace=False) * 200
    regions = pl.DataFrame({"chrom": "chr20", "start": starts, "end": starts + 200})
    options = RegionOptions(genome=chr20_path)
    dataset = read_single_set(regions, None, options, SetOptions(), 1, 6)
    assert len(dataset.negatives) >= 2000
    assert dataset.negatives.regions["start"].is_between(39_900_000, 41_100_000).mean() > 0.85


def test_gal4_is_first_in_its_15_peaks(reference):
    yeast = reference / "accuracy/data/yeast"
    table = ms.enrich("jaspar:fungi", yeast / "Gal4_CX.bed", genome=yeast / "sacCer3.fa.gz")
    assert table["name"][0] == "GAL4"
