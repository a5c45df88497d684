import numpy as np
import polars as pl
import pytest
import simulation

import motifscan as ms

GATA, AP1, EBOX = "AGATAAGA", "ATGACTCAT", "ACCACGTGGT"
FIRST_COLUMNS = [
    "motif",
    "name",
    "cluster",
    "positives_fraction",
    "negatives_fraction",
    "fold",
    "z",
    "log10_pvalue",
    "qvalue",
    "independent",
]


def get_independent_clusters(table):
    return table.drop_nulls("independent").sort("independent")["cluster"].to_list()


def sample_regions(rng, count, length=200):
    contig, size = ms.read_sequences("example:genome").names[0], 2_000_000
    starts = rng.choice(size // 500 - 1, count, replace=False) * 500
    return pl.DataFrame({"sequence": contig, "start": starts, "end": starts + length})


def test_enrich_fractions_match_scan_and_depletion_is_negative(rng, jaspar):
    positives = simulation.implant_sites(
        rng, simulation.generate_sequences(rng, 500, 100), GATA, fraction=0.5
    )
    negatives = simulation.implant_sites(
        rng, simulation.generate_sequences(rng, 400, 100), AP1, fraction=0.5
    )
    table = ms.enrich(jaspar, positives, negatives=negatives)
    assert table.columns[:10] == FIRST_COLUMNS
    assert table["rank_score"].is_sorted(descending=True)
    for column, sequences in {
        "positives_fraction": positives,
        "negatives_fraction": negatives,
    }.items():
        expected = (
            ms.scan(jaspar, sequences)
            .group_by("motif")
            .agg(fraction=pl.n_unique("sequence") / len(sequences))
        )
        joined = table.join(expected, on="motif", how="left").fill_null(0)
        np.testing.assert_allclose(joined[column], joined["fraction"], atol=1e-9)
    independent = table.drop_nulls("independent").sort("z")
    assert len(independent) == 2
    assert independent["negatives_fraction"][0] > 0.4 < independent["positives_fraction"][1]
    assert independent["z"][0] < -8 < 8 < independent["z"][1]
    assert "FOS" in independent["cluster"][0].upper()
    assert "GATA" in independent["cluster"][1].upper()


def test_enrich_selects_one_independent_motif_per_signal(rng, jaspar):
    positives = simulation.generate_sequences(rng, 1500, 100)
    for site, fraction in {AP1: 0.6, GATA: 0.3, EBOX: 0.15}.items():
        positives = simulation.implant_sites(rng, positives, site, fraction=fraction)
    table = ms.enrich(jaspar, positives, negatives=simulation.generate_sequences(rng, 1500, 100))
    assert (table["qvalue"] < 0.05).sum() > 50
    independent = table.drop_nulls("independent").sort("independent")["motif"]
    assert len(independent) == 3
    for motif, site in zip(independent, (AP1, GATA, EBOX), strict=True):
        assert ms.score(jaspar[motif], f"NNNN{site}NNNN".replace("N", "T"))["pvalue"].item() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_enrich_finds_nothing_in_random_regions(jaspar, seed):
    table = ms.enrich(
        jaspar, sample_regions(np.random.default_rng(seed), 800), genome="example:genome", seed=seed
    )
    assert (table["qvalue"] < 0.05).sum() == 0
    assert get_independent_clusters(table) == []


def test_enrich_omits_pvalues_for_implicit_shuffles(rng, jaspar):
    sequences = list(ms.read_sequences(sample_regions(rng, 1000), genome="example:genome"))
    table = ms.enrich(jaspar, sequences)
    assert table["qvalue"].count() == table["independent"].count() == 0


def test_enrich_flags_repeat_motif(rng, jaspar):
    element = (
        simulation.generate_sequences(rng, 1, 40)[0]
        + AP1
        + simulation.generate_sequences(rng, 1, 40)[0]
    )

    def mutate_bases(text):
        return "".join(rng.choice(list("ACGT")) if rng.random() < 0.2 else base for base in text)

    positives = [
        simulation.implant_sites(rng, [text], mutate_bases(element))[0]
        for text in simulation.generate_sequences(rng, 400, 200)
    ]
    positives += simulation.implant_sites(rng, simulation.generate_sequences(rng, 600, 200), GATA)
    table = ms.enrich(
        "jaspar:FOS,GATA2", positives, negatives=simulation.generate_sequences(rng, 1000, 200)
    )
    flags = dict(
        table.drop_nulls("independent")
        .select(pl.col("name").cast(str).str.to_uppercase(), "repeat")
        .rows()
    )
    assert flags == {"FOS": True, "GATA2": False}


@pytest.fixture
def peak_sequences(rng, write):
    """Write peaks whose fold change rises with the probability of a GATA site."""
    sequences = simulation.generate_sequences(rng, 900, 200)
    sequences = (
        simulation.implant_sites(rng, sequences[:300], AP1)
        + sequences[300:600]
        + simulation.implant_sites(rng, sequences[600:], GATA)
    )
    write("g.fa", ">chr1\n" + "".join(sequences) + "\n")
    rows = [f"chr1,{200 * i},{200 * i + 200},{'abc'[i // 300]},{i / 100 - 4}\n" for i in range(900)]
    write("peaks.csv", "chrom,start,end,group,log2FC\n" + "".join(rows))
    return sequences


@pytest.mark.parametrize("grouping", [["--by", "group"], ["--by", "log2FC", "--bins", 3]])
def test_enrich_tests_table_groups_against_rest(cli, peak_sequences, tmp_path, grouping):
    outputs = ["--figure", "map.pdf", "--report", "r.html"]
    table = cli(
        "enrich",
        "jaspar:FOS,GATA2,CTCF",
        "--positives",
        "peaks.csv",
        "-g",
        "g.fa",
        *grouping,
        *outputs,
    ).table
    enriched = table.filter(pl.col("z") > 5)
    sets = table["set"].unique(maintain_order=True)
    assert len(sets) == 3
    assert set(enriched.select("set", pl.col("name").str.to_uppercase()).rows()) == {
        (sets[0], "FOS"),
        (sets[2], "GATA2"),
    }
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
    assert "Motifs enriched in peaks" in (tmp_path / "r.html").read_text()


def test_enrich_multiple_sets_match_pairwise_contrast(peak_sequences):
    first, second = peak_sequences[:300], peak_sequences[600:]
    actual = ms.enrich("jaspar:FOS,GATA2", {"first": first, "second": second})
    expected = ms.enrich("jaspar:FOS,GATA2", first, negatives=second)
    np.testing.assert_allclose(actual.filter(set="first")["z"], expected["z"])


@pytest.mark.parametrize(
    "format_list",
    [
        lambda names: "\n".join(names),
        lambda names: "\ufeffgene\r\n" + "\r\n\r\n".join(name.lower() for name in names),
        lambda names: "Genes\n\npadj;symbol\n" + "\n".join(f"0,01;{name}" for name in names),
        lambda names: "padj,symbol\n" + "\n".join(f"0.01,{name}" for name in names),
    ],
)
def test_enrich_tests_gene_promoters_against_others(cli, rng, write, format_list):
    promoters = simulation.generate_sequences(rng, 600, 300)
    promoters[:150] = simulation.implant_sites(rng, promoters[:150], EBOX, fraction=0.7)
    bodies = simulation.implant_sites(rng, simulation.generate_sequences(rng, 600, 100), GATA)
    text, lines = "", []
    for number, (promoter, body) in enumerate(zip(promoters, bodies, strict=True)):
        is_minus_strand = number % 2
        start = len(text) + (0 if is_minus_strand else 300)
        text += (
            simulation.reverse_complement(promoter + body) if is_minus_strand else promoter + body
        )
        names = f'gene_id "E{number}"; gene_name "Gene{number}";'
        strand = "+-"[is_minus_strand]
        lines.append(f"1\tx\tgene\t{start + 1}\t{start + 100}\t.\t{strand}\t.\t{names}\n")
    write("g.fa", f">1\n{text}\n")
    write("genes.gtf", "".join(lines))
    write("list.txt", format_list([f"Gene{number}" for number in range(150)]))
    run = cli(
        "enrich",
        "jaspar:MA0058.4,GATA2",
        "--positives",
        "list.txt",
        "-g",
        "g.fa",
        "--annotation",
        "genes.gtf",
        "--negatives",
        "all",
    )
    assert run.table.filter(pl.col("qvalue") < 0.01)["name"].to_list() == ["MAX"]
    assert run.table["positives_fraction"][0] > 0.7


def test_enrich_reports_one_error_for_invalid_input(cli, write, peak_sequences):
    write("empty.fa", "")
    command = ["enrich", "jaspar:FOS", "--positives"]
    cli(*command, "empty.fa").assert_error(1, "empty")
    cli(*command, "peaks.csv").assert_error(1, "regions need a genome")
    cli(*command, "peaks.csv", "-g", "g.fa", "--by", "kind").assert_error(1, "kind", "group")
    cli(*command, "peaks.csv", "-g", "g.fa", "--by", "group", "--bins", 2).assert_error(
        1, "a value to bin"
    )


def test_enrich_reports_insufficient_data(rng):
    positives = simulation.generate_sequences(rng, 50)
    with pytest.raises(ms.InputError, match="the negatives hold no A, C, G or T"):
        ms.enrich("jaspar:FOS", positives, negatives=["N" * 60] * 50)
    with pytest.warns(ms.MotifscanWarning, match=r"too few distinct positives \(1\)"):
        ms.enrich("jaspar:FOS", positives[:1] * 50, negatives=positives[1:])
