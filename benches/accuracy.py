"""How often `enrich` puts the precipitated factor's family first, on 52 ENCODE ChIP-seq sets.

python benches/accuracy.py [--rows]
"""

import itertools
import sys

import harness

import numpy as np
import polars as pl

import motifscan as ms
from motifscan.analysis.enrichment.factors import Factors
from motifscan.analysis.enrichment.forward_selection import get_log10_alpha
from motifscan.analysis.enrichment.ranking import NULL_Z

DATA = harness.REFERENCE / "accuracy/data"
WEIGHTS = list(itertools.product([0, 1, 2, 4], [0, 1, 2, 4, 8]))


def is_first_correct(table, score):
    return table.sort(score, descending=True)["is_correct"][0]


def build_score(central_weight, signal_weight, motif_count):
    central, signal = ((pl.col(c) - NULL_Z).clip(0).fill_null(0) for c in ("central_z", "signal_z"))
    is_significant = pl.col("log10_pvalue") < get_log10_alpha(motif_count)
    return pl.col("z") + is_significant * (central_weight * central + signal_weight * signal)


def measure_set(row, motifs, genome):
    peaks = DATA / f"peaks/{row['set']}.chr20.narrowPeak.gz"
    table = ms.enrich(motifs, peaks, genome=genome, threads=1)
    accepted = row["family_motifs"].split(",")
    table = table.with_columns(is_correct=pl.col("motif").cast(pl.String).is_in(accepted))
    first = table.row(0, named=True)
    names = Factors.from_motif(motifs[first["motif"]], first["z"], motifs, table).names
    return {
        **{name: row[name] for name in ("set", "factor", "peak_count")},
        "first": first["name"],
        "by_z": is_first_correct(table, "z"),
        "by_rank_score": first["is_correct"],
        "on_short_list": table.drop_nulls("independent")["is_correct"].any(),
        "named": first["is_correct"] and row["factor"] in "::".join(names).upper().split("::"),
        "by_weights": [is_first_correct(table, build_score(*w, len(table))) for w in WEIGHTS],
    }


def cross_validate(results):
    """Return the correct count if each factor's sets use the weights that are best on the others."""
    is_correct, total = np.array(results["by_weights"].to_list()), 0
    for factor in results["factor"].unique():
        is_test = (results["factor"] == factor).to_numpy()
        counts = is_correct[~is_test].sum(axis=0)
        total += is_correct[is_test].sum(axis=0)[counts == counts.max()].mean()
    return total


def main():
    motifs, genome = ms.read_motifs("jaspar:vertebrates"), {"chr20": harness.load_chr20()}
    sets = pl.read_csv(DATA / "peaks.tsv", separator="\t")
    results = pl.DataFrame([measure_set(row, motifs, genome) for row in sets.to_dicts()])
    print("| Peaks | Sets | First by z | First by rank_score | Factor named | On the short list |")
    count = pl.col("peak_count")
    groups = {"all": count > 0, "under 200": count < 200, "200 to 599": count.is_between(200, 599)}
    for label, predicate in (groups | {"600 or more": count >= 600}).items():
        rows = results.filter(predicate)
        sums = rows.select("by_z", "by_rank_score", "named", "on_short_list").sum().row(0)
        print("|", " | ".join(map(str, [label, len(rows), *sums])), "|")
    print("Lost:", results.filter("by_z", ~pl.col("by_rank_score"))["set"].to_list())
    print("Not named:", results.filter("by_rank_score", ~pl.col("named"))["set"].to_list())
    print(f"With weights chosen without each set's factor: {cross_validate(results):.1f}")
    if "--rows" in sys.argv:
        print(
            dict(
                zip(WEIGHTS, np.sum(results["by_weights"].to_list(), axis=0).tolist(), strict=True)
            )
        )
        print(results.drop("by_weights").write_csv(separator="\t"))


if __name__ == "__main__":
    main()
