import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

import motifscan as ms
from motifscan.stats.significance import compute_wilcoxon_pvalue

LEVELS = ["platform", "experiment", "processing", "dataset"]


def test_rank_matches_codebook(reference, cli):
    directory = reference / "benchmarks/expected"
    actual = cli("study", "rank", directory / "ranking_input.tsv").table
    expected = pl.read_csv(directory / "ranking_output.tsv", separator="\t")
    assert sorted(actual.select("motif", "node", "rank").rows()) == sorted(expected.rows())


def compute_reference_ranks(table, path=()):
    """Return {(node, motif): rank} for the subtree at `path`, and the ranks of its root."""
    all_ranks, children = {}, []
    if len(path) == len(LEVELS):
        for _, part in table.group_by("metric"):
            values = {m: round(v, 3) for m, v in part.select("motif", "value").rows()}
            children.append(
                {m: len({w for w in values.values() if w >= v}) for m, v in values.items()}
            )
    else:
        for (name,), part in table.group_by(LEVELS[len(path)]):
            descendant_ranks, node_ranks = compute_reference_ranks(part, (*path, name))
            all_ranks |= descendant_ranks
            children.append(node_ranks)
    means = {}
    for motif in table["motif"].unique():
        ranks = [child[motif] for child in children if motif in child]
        means[motif] = round(math.prod(ranks) ** (1 / len(ranks)), 9)
    node_ranks = {m: len({w for w in means.values() if w <= v}) for m, v in means.items()}
    return all_ranks | {
        ("/".join(path) or "overall", m): rank for m, rank in node_ranks.items()
    }, node_ranks


@pytest.mark.parametrize("seed", range(5))
def test_rank_matches_recursive_reference_with_ties_and_gaps(seed):
    rng = np.random.default_rng(seed)
    rows = [
        (factor, f"m{m}", f"p{d % 3}", f"e{d % 4}", f"x{d % 2}", f"d{d}", f"k{k}",
         rng.integers(9) / 9 + rng.random() / 1e4)
        for factor in "AB" for d in range(16) for k in range(1 + d % 3) for m in range(12)
        if rng.random() < 0.8
    ]  # fmt: skip
    table = pl.DataFrame(rows, ["factor", "motif", *LEVELS, "metric", "value"], orient="row")
    assert ms.study.rank(table).equals(ms.study.rank(table.reverse().lazy()))
    ranks = ms.study.rank(table, ignore_gaps=True)
    for factor in "AB":
        actual = {
            (node, m): r
            for node, m, r in ranks.filter(factor=factor).select("node", "motif", "rank").rows()
        }
        assert actual == compute_reference_ranks(table.filter(factor=factor))[0]


def test_rank_reports_score_coverage_and_best_motif():
    rows = [
        ("a", "P", "d1", 0.9),
        ("b", "P", "d1", 0.5),
        ("c", "P", "d1", 0.8),
        ("a", "P", "d2", 0.1),
    ]
    rows += [
        ("b", "P", "d2", 0.3),
        ("a", "Q", "d3", 7),
        ("b", "Q", "d3", 5),
        ("c", "Q", "d3", None),
    ]
    table = pl.DataFrame(
        rows, ["motif", "platform", "dataset", "value"], orient="row"
    ).with_columns(metric=pl.lit("x"))
    ranks = ms.study.rank(table)
    overall = {
        m: rest
        for m, *rest in ranks.filter(level="overall").select("motif", "score", "coverage").rows()
    }
    assert overall == {"a": [0.75, 1], "b": [0.25, 1], "c": [0.75, 1 / 3]}
    assert ms.study.best(ranks).select("node", "motif").rows() == [
        ("overall", "a"),
        ("P", "a"),
        ("Q", "a"),
    ]


@pytest.mark.parametrize(
    ("metric", "message"),
    [({"metric": "x"}, "x of a in d1 is given twice"), ({}, "lacks the required columns metric")],
)
def test_rank_rejects_invalid_table(metric, message):
    table = pl.DataFrame({"motif": ["a", "b", "a"], "dataset": "d1", "value": 0.9} | metric)
    with pytest.raises(ms.InputError, match=message):
        ms.study.rank(table)


def test_wilcoxon_matches_scipy(rng):
    for differences in (
        rng.normal(0.4, 1, 20),
        rng.integers(-2, 5, 11) / 2,
        rng.integers(-3, 5, 200) / 4,
    ):
        assert compute_wilcoxon_pvalue(differences) == pytest.approx(
            stats.wilcoxon(differences[differences != 0]).pvalue
        )
    assert compute_wilcoxon_pvalue(np.zeros(3)) == 1


def test_compare_tools_separates_within_and_across_platforms():
    """Tool x is better on its source platform, and tool y on the other."""
    rows = [
        (f"f{f}", f"{tool}{source}", platform, platform, "auroc", float((tool == "x") == (source == platform)))
        for f in range(8) for tool in "xy" for source in "PQ" for platform in "PQ"
    ]  # fmt: skip
    table = pl.DataFrame(
        rows, ["factor", "motif", "platform", "dataset", "metric", "value"], orient="row"
    )
    motifs = table.select(
        "factor",
        "motif",
        tool=pl.col("motif").str.head(1),
        source_platform=pl.col("motif").str.tail(1),
    ).unique()
    actual = ms.study.compare_tools(ms.study.rank(table), motifs)
    assert actual.select("scope", "wins_a", "wins_b", "pvalue").rows() == (
        [("overall", 0, 0, 1)] + [("within", 8, 0, 2 / 256)] * 2 + [("across", 0, 8, 2 / 256)] * 2
    )


def test_compare_tools_decides_wins_by_rank_not_score():
    values = {"a": [0.91, 0.91, 0.1], "b": [0.9, 0.9, 0.9], "c": [0.1, 0.1, 0.05]}
    rows = [("F", m, "d", f"k{k}", v) for m, row in values.items() for k, v in enumerate(row)]
    table = pl.DataFrame(rows, ["factor", "motif", "dataset", "metric", "value"], orient="row")
    ranks = ms.study.rank(table)
    motifs = pl.DataFrame(
        {"factor": "F", "motif": ["a", "b"], "tool": ["x", "y"], "source_platform": None}
    )
    pair = ms.study.compare_tools(ranks, motifs).row(0, named=True)
    assert ms.study.best(ranks)["motif"][0] == "a"
    assert pair["score_a"] < pair["score_b"]
    assert (pair["wins_a"], pair["wins_b"]) == (1, 0)


def test_best_disambiguates_platform_named_overall():
    rows = [
        (m, p, p, "auroc", float((m == "a") == (p == "overall")))
        for m in "ab"
        for p in ("overall", "P", "Q")
    ]
    table = pl.DataFrame(rows, ["motif", "platform", "dataset", "metric", "value"], orient="row")
    best = ms.study.best(ms.study.rank(table)).select("node", "motif").rows()
    assert best == [("overall", "b"), ("P", "b"), ("Q", "b"), ("overall (platform)", "a")]


def test_rank_compares_motifs_on_shared_datasets():
    """Only `best` and `fair` are measured with the strong competitors, which must not penalize them."""
    shared = {"best": 0.9, "fair": 0.8, "absent": 0.7}
    crowded = {"best": 0.9, "fair": 0.8} | {f"competitor{i}": 0.91 + i / 100 for i in range(8)}
    rows = [(motif, "shared", "auroc", value) for motif, value in shared.items()]
    rows += [(motif, "crowded", "auroc", value) for motif, value in crowded.items()]
    table = pl.DataFrame(rows, ["motif", "dataset", "metric", "value"], orient="row")

    def get_order(**keywords):
        ranks = ms.study.rank(table, **keywords).filter(level="overall")
        return [motif for motif in ranks["motif"] if motif in shared]

    assert get_order() == ["best", "fair", "absent"]
    assert get_order(ignore_gaps=True).index("absent") < 2


def test_rank_rejects_inconsistent_metric_spelling():
    table = pl.DataFrame(
        {"motif": ["a", "b"], "dataset": "d", "metric": ["auroc", "AUROC"], "value": 1.0}
    )
    with pytest.raises(ms.InputError, match="'AUROC' and 'auroc'"):
        ms.study.rank(table)


@pytest.mark.parametrize(
    "values",
    [
        {"lone": [0.7], "broad": [0.8] * 5, "x": [None] + [0.9] * 4, "y": [None] + [0.95] * 4},
        {"lone": [0.7], "broad": [0.8] * 5, "x": [0.6] + [0.9] * 4},
    ],
)
def test_rank_keeps_incomplete_motif_below_dominating_motif(values):
    rows = [
        (m, f"d{i}", "auroc", value) for m, row in values.items() for i, value in enumerate(row)
    ]
    table = pl.DataFrame(rows, ["motif", "dataset", "metric", "value"], orient="row")
    ranks = dict(ms.study.rank(table).filter(level="overall").select("motif", "rank").rows())
    assert ranks["broad"] < ranks["lone"]
