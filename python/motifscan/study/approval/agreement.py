"""Cross-experiment agreement: which experiment's motifs work on which other experiment."""

from collections.abc import Sequence

import polars as pl

from ..sheets import ModelEntry
from .controls import IS_MAIN_AUROC

# Gain is the auROC rescaled so that the control is 0 and a perfect auROC is 1.
MIN_GAIN = 0.25
MIN_Z_SCORE = 3.5
# In weak ChIP-seq, such as ENCODE's MAX, the true motif has a low gain but a high centrality.
MIN_CENTRALITY = 10
# A motif that matches only a half-site has a positive gain, far below the true motif's.
MIN_FRACTION_OF_BEST = 0.6

_DATASET = ["factor", "platform", "experiment", "dataset"]
_SOURCE = ["factor", "source_platform", "source"]
_TARGET = ["target_platform", "target"]
_ORIGIN_SCHEMA = pl.Schema(dict.fromkeys(["motif", *_SOURCE], pl.String))


def compare_with_controls(metrics: pl.LazyFrame) -> pl.DataFrame:
    """Return a row per motif and dataset, with `beats_control` and the `gain` over the control."""
    centrality = metrics.filter(metric="centrality").select("dataset", "motif", centrality="value")
    tests = metrics.filter(IS_MAIN_AUROC).drop_nulls("value").rename({"value": "auroc"})
    tests = tests.join(centrality, on=["dataset", "motif"], how="left", maintain_order="left")
    # A control auROC below 0.5 must not lower the threshold.
    baseline = pl.col("control").clip(lower_bound=0.5)
    margin = pl.col("auroc") - baseline
    gain = margin / (1 - baseline)
    is_large = (gain >= MIN_GAIN) | (pl.col("centrality") >= MIN_CENTRALITY)
    # As for a proportion, the variance of an auROC decreases as it approaches 1.
    standard_error = pl.col("noise") * 2 * (baseline * (1 - baseline)).sqrt()
    is_significant = margin > MIN_Z_SCORE * standard_error
    columns = [*_DATASET, "motif", "auroc", "control", "held_out"]
    beats_control = (is_large & is_significant).fill_null(False)
    return tests.select(columns, gain=gain, beats_control=beats_control).collect()


def add_works_column(tests: pl.DataFrame) -> pl.DataFrame:
    """Add `works`: the motif beats its control, and its gain is close to the dataset's highest."""
    max_gain = pl.col("gain").filter("beats_control").max().over("dataset")
    is_near_best = pl.col("gain") >= MIN_FRACTION_OF_BEST * max_gain
    return tests.with_columns(works=pl.col("beats_control") & is_near_best)


def compute_agreement(tests: pl.DataFrame, entries: Sequence[ModelEntry]) -> pl.DataFrame:
    """Return the best source motif for each (source, target) pair of a factor's experiments."""
    tests = add_works_column(tests).rename({"platform": "target_platform", "experiment": "target"})
    tests = tests.join(_get_origins(entries), on=["factor", "motif"])
    is_external = pl.col("source_platform").is_null()
    internal = _keep_validated_motifs(tests.filter(~is_external))
    external = _keep_best_per_tool(tests.filter(is_external))
    order = [*_SOURCE, *_TARGET, ~pl.col("works"), -pl.col("auroc"), "motif", "dataset"]
    pairs = pl.concat([internal, external]).sort(order, nulls_last=True)
    pairs = pairs.unique([*_SOURCE, *_TARGET], keep="first", maintain_order=True)
    columns = ["factor", "source", "target", "motif", "auroc", "control", "works"]
    return pairs.select(*columns, "source_platform", "target_platform", "held_out")


def _get_origins(entries: Sequence[ModelEntry]) -> pl.DataFrame:
    """Return the source experiment of each motif, or the tool of an external motif."""
    rows: list[tuple[str, str, str | None, str]] = []
    for entry in entries:
        experiments = {(source.platform, source.experiment) for source in entry.sources}
        # A motif learned from several experiments cannot be attributed to one of them.
        if entry.model.has_sites and len(experiments) <= 1:
            platform, source = experiments.pop() if experiments else (None, entry.tool or "outside")
            rows.append((entry.model.id, entry.factor, platform, source))
    return pl.DataFrame(rows, _ORIGIN_SCHEMA, orient="row")


def _keep_validated_motifs(tests: pl.DataFrame) -> pl.DataFrame:
    """If any motif works on its source experiment, drop those that do not (such as cofactors')."""
    is_same_platform = pl.col("source_platform") == pl.col("target_platform")
    works_on_source = is_same_platform & (pl.col("source") == pl.col("target")) & pl.col("works")
    tests = tests.with_columns(valid=works_on_source.any().over("factor", "motif"))
    return tests.filter(pl.col("valid") | ~pl.col("valid").any().over(_SOURCE)).drop("valid")


def _keep_best_per_tool(tests: pl.DataFrame) -> pl.DataFrame:
    """Keep one motif per tool and factor: a large collection has a match for any experiment."""
    totals = tests.group_by(*_SOURCE, "motif").agg(pl.sum("works"), pl.col("auroc").mean().round(9))
    totals = totals.sort("works", "auroc", "motif", descending=[True, True, False])
    best_motifs = totals.unique(_SOURCE, keep="first")
    return tests.join(best_motifs, on=["factor", "motif"], how="semi")
