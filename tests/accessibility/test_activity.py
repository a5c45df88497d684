"""`activity` on simulated counts, on real ones and on nulls."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import motifscan as ms
from motifscan.accessibility.activity.ridge import CrossProducts, find_common_penalty, fit_ridge
from motifscan.accessibility.replicates import compute_replicate_test
from motifscan.sequences.genome import EXAMPLES

MOTIFS = "jaspar:GATA1,GATA2,SPI1,EBF1,CTCF,TP53,FOS,SP1,NFYA"


@pytest.fixture(scope="module")
def counts():
    return pl.read_csv(EXAMPLES["example:counts"], separator="\t")


@pytest.fixture(scope="module")
def run():
    defaults = {"genome": ms.read_sequences("example:genome"), "motifs": ms.read_motifs(MOTIFS)}
    return lambda *arguments, **options: ms.activity(*arguments, **(defaults | options))


@pytest.fixture(scope="module")
def expected(run, counts):
    return run(counts)


@pytest.fixture(scope="module")
def blood(reference):
    return pl.read_csv(reference / "accessibility/data/blood_atac.chr20.tsv.gz", separator="\t")


def read_tsv(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


def format_regions(counts):
    return counts.select(pl.format("{}:{}-{}", "chrom", "start", "end")).to_series().to_list()


def test_command_finds_the_planted_factors_and_their_regions(cli, tmp_path):
    options = "--genome", "example:genome", "--motifs", MOTIFS, "--samples", "example:samples"
    result = cli(
        "activity", "example:counts", *options, "--contrast", "erythroid:b_cell", "-o", "r"
    )
    assert result.code == 0, result.stderr
    clusters, motifs = (read_tsv(tmp_path / f"r/{name}.tsv") for name in ("clusters", "motifs"))
    assert clusters.columns[:4] == ["sample", "cluster", "representative", "z"]
    assert motifs.columns[:7] == ["sample", "motif", "name", "cluster", "z", "marginal_z", "qvalue"]
    actual = dict(clusters.unique("sample", keep="first")["sample", "cluster"].rows())
    assert [actual[f"{name}_2"].upper() for name in ("erythroid", "monocyte", "b_cell")] == [
        "GATA",
        "SPI1",
        "EBF1",
    ]
    significant = motifs.filter(pl.col("qvalue") < 0.01, sample="erythroid:b_cell")
    signs = dict(significant.select("cluster", pl.col("replicate_t").sign()).rows())
    assert signs == {"GATA": 1, "EBF1": -1}
    record = json.loads((tmp_path / "r/run.json").read_text())
    assert record["conclusion"].startswith(
        "Activity in erythroid:b_cell, higher: GATA; lower: EBF1."
    )
    regions = read_tsv(tmp_path / "r/regions.tsv").filter(cluster="GATA").head(20)
    sites = ms.score_matrix(
        "jaspar:GATA1", regions[:, :3], genome="example:genome", method="count", pvalue=2e-4
    )
    assert (sites > 0).mean() > 0.9
    assert len(list((tmp_path / "r/figures").glob("*.svg"))) == 1


def write_feature_counts(counts, path):
    table = counts.select(
        Geneid=pl.format("Interval_{}", pl.int_range(pl.len())), Chr="chrom", Start=pl.col("start") + 1,
        End="end", Strand=pl.lit("+"), Length=pl.col("end") - pl.col("start"),
        **{f"/data/{name}.mLb.clN.sorted.bam": name for name in counts.columns[3:]},
    )  # fmt: skip
    path.write_text(
        f'# Program:featureCounts v2.0.1; Command:"featureCounts" \n{table.write_csv(separator="\t")}'
    )


def write_diffbind(counts, path):
    table = counts.select(
        seqnames="chrom", start=pl.col("start") + 1, end="end", width=300, strand=pl.lit("*"),
        Conc=5.5, Conc_A=5.1, Fold=0.4, **{"p.value": 0.5}, FDR=0.7,
    )  # fmt: skip
    table.hstack(counts[:, 3:].cast(pl.Float64)).write_csv(path)


def write_r_matrix(counts, path):
    frame = pd.DataFrame(counts[:, 3:].to_dict(as_series=False), format_regions(counts))
    frame.to_csv(path, sep=" ", index_label=False, quoting=2, lineterminator="\r\n")


def write_log_values(counts, path):
    values = counts[:, 3:].to_numpy()
    logs = np.log2(values / values.sum(axis=0) * np.median(values.sum(axis=0)) + 2) - 5
    pd.DataFrame(logs, format_regions(counts), counts.columns[3:]).to_csv(path)


def write_deeptools(counts, path):
    header = "#" + "\t".join(f"'{name}'" for name in ["chr", *counts.columns[1:]])
    path.write_text(f"{header}\n{counts.write_csv(separator='\t', include_header=False)}")


@pytest.mark.parametrize(
    "write_counts",
    [write_feature_counts, write_diffbind, write_r_matrix, write_log_values, write_deeptools],
)
def test_activity_is_invariant_to_the_table_layout(write_counts, run, counts, expected, tmp_path):
    write_counts(counts, tmp_path / "counts.txt")
    assert_frame_equal(run(tmp_path / "counts.txt"), expected, abs_tol=1e-4)


def test_activity_ignores_empty_and_repeated_rows(run, counts, expected):
    empty = counts.head(5).with_columns(
        pl.col("start", "end") + 400, pl.col(counts.columns[3:]) * 0
    )
    assert_frame_equal(run(pl.concat([counts, empty, counts.head(300)])), expected)


def test_activity_reads_deseq2_results_as_fold_changes(run, counts, write):
    changes = np.log2((counts["erythroid_1"] + 2) / (counts["b_cell_1"] + 2)).to_list()
    columns = {"baseMean": 20.5, "log2FoldChange": [None, *changes[1:]], "lfcSE": 0.3, "padj": 0.5}
    text = pd.DataFrame(columns, format_regions(counts)).to_csv(na_rep="NA")
    actual = run(write("results.csv", text))
    assert set(actual["sample"]) == {"log2FoldChange"}
    assert (actual["cluster"][0], actual["cluster"][-1]) == ("GATA", "EBF1")


def test_activity_of_genes_equals_that_of_their_promoters(run, counts, expected, write):
    lines = [
        f'{chrom}\tx\tgene\t{end + 1}\t{end + 500}\t.\t+\t.\tgene_id "ENSG{i:011}.3"; gene_name "G{i}";\n'
        for i, (chrom, _, end) in enumerate(counts[:, :3].rows())
    ]
    genes = counts.select(
        pl.exclude("chrom", "start", "end"),
        gene_id=pl.Series([f"ENSG{i:011}" for i in range(len(counts))]),
    )
    actual = run(
        genes.reverse(), annotation=write("genes.gtf", "".join(lines)), upstream=300, downstream=0
    )
    assert_frame_equal(actual, expected, abs_tol=1e-4)
    with pytest.raises(ms.InputError, match="a table of genes needs `annotation`"):
        run(genes)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("-3", "line 12: the count of monocyte_1 is -3"),
        ("NA", "line 12: the value of monocyte_1 is missing"),
        ("", "line 12: the value of monocyte_1 is missing"),
        ("many", "line 12: the value of monocyte_1 must be a number"),
    ],
)
def test_activity_rejects_an_invalid_count_with_its_line(cell, message, run, counts, write):
    table = counts.cast(pl.String)
    table[10, "monocyte_1"] = cell
    with pytest.raises(ms.InputError, match=message):
        run(write("counts.tsv", table.write_csv(separator="\t")))


def test_activity_rejects_unusable_samples(run, counts):
    sheet = pl.DataFrame({"sample": ["b_cell_1", "t_cell"], "condition": ["B", "T"]})
    cases = {
        "b_cell_1 has no counts": (counts.with_columns(b_cell_1=0), {}),
        "is the only sample": (counts[:, :4], {}),
        "do not differ": (counts[:, :4].with_columns(copy="erythroid_1"), {}),
        "expected at least 100": (counts.head(50), {}),
        "row 2: the sample 't_cell' is none of": (counts, {"samples": sheet}),
        "must be A:B": (counts, {"samples": "example:samples", "contrast": "b_cell:t_cell"}),
    }
    for message, (table, options) in cases.items():
        with pytest.raises(ms.MotifscanError, match=message):
            run(table, **options)


def test_contrast_uses_the_error_between_replicates(run, counts):
    """One erythroid sample among monocytes is clear across regions, but does not replicate."""
    samples = ["erythroid_1", "monocyte_1", "monocyte_2", "monocyte_3"]
    sheet = pl.DataFrame({"sample": samples, "condition": ["a", "a", "b", "b"]})
    actual = run(counts, samples=sheet).filter(sample="a:b", cluster="GATA").row(0, named=True)
    assert actual["marginal_z"] > 5
    assert actual["qvalue"] > 0.2


def test_contrast_is_adjusted_for_batch(run, counts):
    samples = ["erythroid_1", "erythroid_2", "b_cell_1", "erythroid_3", "b_cell_2", "b_cell_3"]
    sheet = pl.DataFrame({"sample": samples, "condition": [*"aaabbb"], "batch": [*"eebebb"]})
    unadjusted, adjusted = (
        run(counts, samples=table).filter(sample="a:b", cluster="GATA")["marginal_z"].item()
        for table in (sheet.drop("batch"), sheet)
    )
    assert unadjusted > 5 > 3 > abs(adjusted)


def test_contrast_without_replicates_warns(run, counts):
    with pytest.warns(ms.MotifscanWarning, match="without replicates"):
        assert run(counts, contrast="b_cell_1:erythroid_1")["cluster"][0] == "EBF1"


def test_replicate_test_is_bounded_by_students_t_and_controls_errors(rng):
    values = rng.normal(size=(4000, 6)) * rng.lognormal(0, 0.3, (4000, 1))
    t, pvalues = compute_replicate_test(values, np.repeat(np.eye(2), 3, axis=0), np.array([1, -1]))
    expected = stats.ttest_ind(values[:, :3], values[:, 3:], axis=1).statistic
    assert np.all(np.abs(t) <= np.abs(expected) + 1e-9)
    assert np.isclose(t, expected).mean() > 0.3
    assert 0.02 < (pvalues < 0.05).mean() < 0.055


def test_fit_ridge_approaches_least_squares_for_strong_effects(rng):
    loadings = rng.normal(size=(2000, 5))
    responses = loadings @ rng.choice([-2, 2], (5, 3)) + rng.normal(size=(2000, 3))
    gram = loadings.T @ loadings
    sums = CrossProducts(gram, loadings.T @ responses, (responses**2).sum(axis=0), 2000)
    fit = fit_ridge(sums, find_common_penalty(sums))
    expected, squares, *_ = np.linalg.lstsq(loadings, responses)
    np.testing.assert_allclose(fit.coefficients, expected, rtol=0.005)
    errors = np.sqrt(np.outer(np.linalg.inv(gram).diagonal(), squares / 2000))
    np.testing.assert_allclose(fit.compute_z(), expected / errors, rtol=0.03)


def test_activity_in_blood_matches_known_factors_and_maradoner(reference, blood, chr20, tmp_path):
    ms.activity(blood, tmp_path, genome={"chr20": chr20}, threads=1)
    clusters, motifs = read_tsv(tmp_path / "clusters.tsv"), read_tsv(tmp_path / "motifs.tsv")
    ranks = []
    for sample, factors in read_tsv(
        reference / "accessibility/data/blood_known_factors.tsv"
    ).rows():
        known = motifs.filter(pl.col("name").str.to_uppercase().is_in(factors.split(",")))[
            "cluster"
        ]
        ranks.append(clusters.filter(sample=sample)["cluster"].is_in(known.implode()).arg_max() + 1)
    assert ranks.count(1) >= 10
    assert max(ranks) <= 3
    assert json.loads((tmp_path / "run.json").read_text())["variance_explained"] >= 0.146
    maradoner = read_tsv(reference / "accessibility/expected/maradoner_blood_z.tsv.gz")
    pairs = maradoner.unpivot(index="motif", variable_name="sample").join(
        motifs, on=["motif", "sample"]
    )
    assert pairs.select(pl.corr("z", "value")).item() > 0.9


def test_activity_is_calibrated_on_regions_permuted_within_gc_strata(
    blood, chr20, jaspar, rng, tmp_path
):
    gc = [sum(map(chr20[start:end].upper().count, "GC")) for start, end in blood[:, 1:3].rows()]
    strata = np.array_split(np.argsort(gc), 50)
    regions = blood[:, :3][np.concatenate(strata)]
    values = blood[:, 3:][np.concatenate(list(map(rng.permutation, strata)))]
    ms.activity(
        regions.hstack(values), tmp_path, genome={"chr20": chr20}, motifs=jaspar[::5], threads=1
    )
    assert 0.04 <= (read_tsv(tmp_path / "motifs.tsv")["pvalue"] < 0.05).mean() <= 0.065
    assert json.loads((tmp_path / "run.json").read_text())["conclusion"].startswith("No motif")


def test_activity_ignores_depth_and_signal_to_noise_ratio(blood, chr20, rng):
    rates = blood[:, 3:].sum_horizontal().to_numpy()[:, None] ** np.array([1, 1, 1, 0.8, 0.8])
    values = rng.poisson(rates / rates.sum(axis=0) * [2e5, 1e6, 3e6, 1e6, 1e6])
    table = blood[:, :3].hstack(pl.DataFrame(values))
    actual = ms.activity(
        table, genome={"chr20": chr20}, motifs="jaspar:CTCF,NFYA,SP1,ELK1,SPI1,FOS"
    )
    assert actual["z"].abs().max() < 4


def test_sample_sheet_may_have_title_rows_and_semicolons(run, counts, write):
    text = EXAMPLES["example:samples"].read_text().replace("\t", ";").replace("\n", "\r\n")
    actual = run(counts, samples=write("sheet.csv", f"\ufeffExperiment 4;\r\n;\r\n{text}"))
    assert_frame_equal(actual, run(counts, samples="example:samples"))
