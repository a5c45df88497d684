import naive
import numpy as np
import polars as pl
import pytest
from frames import cast_categoricals
from polars.testing import assert_frame_equal
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import motifscan as ms
from motifscan.curation.naming import deduplicate_names, derive_group_name
from motifscan.motifs.stack import compute_cosine_matrix


def normalize_motif(motif):
    roots = np.sqrt(motif.base_probabilities)
    centered = roots - roots.mean(axis=1, keepdims=True)
    return centered / np.linalg.norm(centered)


def compute_shifted_cosine(a, b, shift, strand):
    b = b[::-1, ::-1] if strand == "-" else b
    return sum(a[shift + j] @ b[j] for j in range(len(b)) if 0 <= shift + j < len(a))


def compute_best_cosine(a, b):
    return max(
        compute_shifted_cosine(a, b, shift, strand)
        for shift in range(-len(b), len(a))
        for strand in "+-"
    )


def test_compare_cosines_and_alignments_match_brute_force(rng):
    motifs = {f"m{i}": naive.generate_motif(rng, rng.integers(1, 30), f"m{i}") for i in range(40)}
    vectors = {label: normalize_motif(motif) for label, motif in motifs.items()}
    table = ms.compare(motifs.values())
    for a, b, similarity, shift, strand in table[:, :5].rows():
        assert similarity == pytest.approx(compute_best_cosine(vectors[a], vectors[b]))
        assert similarity == pytest.approx(
            compute_shifted_cosine(vectors[a], vectors[b], shift, strand)
        )
    for a, b, *_ in ms.compare(motifs.values(), top=1).rows():
        rows = table.filter((pl.col("motif_a") == a) | (pl.col("motif_b") == a))
        assert compute_best_cosine(vectors[a], vectors[b]) == pytest.approx(
            rows["similarity"].max()
        )


@pytest.mark.parametrize(("query_count", "target_count"), [(2, 3), (0, 3), (2, 0)])
def test_compute_cosine_matrix_matches_brute_force(jaspar, query_count, target_count):
    queries, targets = jaspar[:query_count], jaspar[10 : 10 + target_count]
    actual = compute_cosine_matrix(queries, targets)
    expected = [
        compute_best_cosine(normalize_motif(query), normalize_motif(target))
        for query in queries
        for target in targets
    ]
    assert actual.shape == (query_count, target_count)
    np.testing.assert_allclose(actual.ravel(), expected)


def test_compare_pvalues_match_tomtom(reference):
    data, directory = reference / "scanning/data", reference / "everyday/expected"
    targets = ms.read_motifs(data / "jaspar_core_vertebrates.jaspar")
    expected = pl.read_csv(directory / "tomtom_ed.tsv.gz", separator="\t").filter(
        pl.col("p-value") < 1e-3
    )
    queries = ms.read_motifs(
        data / "H13CORE_meme_format.meme.gz", select=expected["Query_ID"].unique().to_list()
    )
    joined = cast_categoricals(ms.compare(queries, targets)).join(
        expected, left_on=["motif_a", "motif_b"], right_on=["Query_ID", "Target_ID"]
    )
    errors = (joined["log10_pvalue"] - joined["p-value"].log10()).abs()
    assert (len(joined), errors.median() < 0.07, errors.quantile(0.95) < 0.25) == (
        len(expected),
        True,
        True,
    )


@pytest.mark.parametrize("targets", [5, 1019])
@pytest.mark.parametrize("kind", ["unrelated", "flat"])
def test_compare_pvalues_control_false_positive_rate(jaspar, rng, kind, targets):
    columns = np.concatenate([motif.probabilities for motif in jaspar])
    count = 100 if targets > 100 else 2000
    draws = (
        rng.choice(columns, (count, 12))
        if kind == "unrelated"
        else rng.dirichlet([9] * 4, (count, 15))
    )
    queries = [
        ms.Motif.from_probabilities(rows, f"q{i}", site_count=500) for i, rows in enumerate(draws)
    ]
    table = ms.compare(queries, jaspar[:: len(jaspar) // targets][:targets])
    assert (table["log10_pvalue"] < -2).mean() < 0.013
    assert table.filter(pl.col("qvalue") < 0.05)["motif_a"].n_unique() < 0.05 * count


def test_compare_matches_under_5_percent_of_permuted_motifs(jaspar, rng):
    queries = [motif.replace(matrix=rng.permutation(motif.matrix)) for motif in jaspar]
    matches = ms.compare(queries, jaspar, top=20).filter(pl.col("qvalue") < 0.05)
    assert matches["motif_a"].n_unique() <= 0.05 * len(queries)


@pytest.mark.parametrize("pattern", ["CACGTG", "GGGCGGGG", "ACAATG"])
def test_compare_matches_short_near_copies(jaspar, pattern):
    assert ms.compare(f"iupac:{pattern}", jaspar)["qvalue"].min() < 0.05


def test_compare_reports_absence_of_matches(cli):
    assert "Nothing matches" in cli("compare", "jaspar:GATA1", "jaspar:TP53,REST").stderr
    flat = ms.compare(ms.Motif.from_counts(np.ones((8, 4))), "jaspar:REST")
    assert flat.select("similarity", "qvalue").row(0) == (0, 1)


@pytest.mark.parametrize("method", ["jaccard", "columns"])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_compare_top_equals_truncated_full_result(jaspar, method, is_symmetric):
    queries, targets = (jaspar[::30], None) if is_symmetric else (jaspar[7::200], jaspar[::10])
    all_pairs = ms.compare(queries, targets, method=method, top=1000)
    expected = all_pairs.filter(pl.int_range(pl.len()).over("motif_a") < 2)
    assert_frame_equal(ms.compare(queries, targets, method=method, top=2), expected)


def test_cluster_matches_scipy_and_families(jaspar):
    table = ms.cluster(jaspar)
    actual = dict(table.select("motif", "cluster").rows())
    tree = hierarchy.linkage(1 - ms.compare(jaspar)["similarity"].to_numpy(), "average")
    expected = hierarchy.fcluster(tree, 0.3, "distance")
    assert adjusted_rand_score(expected, [actual[label] for label in jaspar.ids]) == 1
    labeled = [
        m
        for m in jaspar
        if m.metadata.get("family")
        and "::" not in m.name
        and "C2H2" not in m.metadata.get("class", "")
    ]
    assert (
        adjusted_rand_score(
            [m.metadata["family"] for m in labeled], [actual[m.id] for m in labeled]
        )
        > 0.43
    )
    assert_frame_equal(table, ms.cluster(jaspar, threads=1))


def test_cluster_merges_aligned_members_and_keeps_singletons(cli, ctcf, jaspar, tmp_path):
    members = [
        ctcf,
        ctcf.reverse_complement().replace(id="reverse"),
        ctcf.trim_to(13).replace(id="trimmed"),
    ]
    ms.convert([*members, jaspar["MA0138.3"]], tmp_path / "in.meme")
    table = cli("cluster", "in.meme", "--save", "out.meme", "--report", "r.html").table
    assert table["cluster"].to_list() == ["CTCF"] * 3 + ["REST"]
    assert table.filter(motif="reverse")["strand"].item() == "-"
    merged, singleton = ms.read_motifs(tmp_path / "out.meme")
    assert merged.consensus in ctcf.consensus
    assert (merged.width >= 13, singleton.consensus) == (True, jaspar["MA0138.3"].consensus)
    assert (tmp_path / "r.html").read_text().count('class="logo aligned"') == 4


def test_derive_group_name_uses_common_prefixes():
    groups = [
        ["FOXA1", "Foxo1", "FOXP4"],
        ["KLF1", "KLF12", "SP1"],
        ["ZNF460", "ZNF135"],
        ["Pou5f1::Sox2"],
    ]
    assert list(map(derive_group_name, groups)) == [
        "FOX",
        "KLF/SP1",
        "ZNF460/ZNF135",
        "Pou5f1::Sox2",
    ]


def test_deduplicate_names_numbers_repeats_ignoring_case():
    assert deduplicate_names(["A", "a", "A_3", "A"]) == ["A", "a_2", "A_3", "A_4"]
