"""Effect sizes of variants, on scales that are comparable between motifs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..files.columns import LABEL
from ..runtime.jobs import create_job
from ..scanning.thresholds import Thresholds
from ..sequences.background import Background, count_kmers
from ..sequences.collection import Sequences

EFFECTS = pl.Series("effect", ["gain", "neither", "loss"], LABEL)
# The minimum log10 ratio of a lost or gained site: in general, and if it crosses the cut-off.
_MIN_RATIO, _MIN_CROSSING_RATIO = 1 - 1e-6, np.log10(2) - 1e-6
_MAX_CLUSTERS = 5
# Added to 1 / p, so that a change between two windows that are no sites has no effect.
_INVERSE_PVALUE_FLOOR = 1000
# A pseudocount per base, so that the flanks of a few variants barely affect the composition.
_PRIOR_BASES = 500


@dataclass
class EffectClassifier:
    """Classifies variant effects. A motif's null distribution is computed on first use."""

    thresholds: Thresholds
    base_frequencies: list[float]
    min_scores: NDArray[np.float32]
    null_tails: NDArray[np.float32]

    @classmethod
    def from_contexts(cls, thresholds: Thresholds, contexts: Sequences) -> Self:
        # A uniform null would overrate AT-rich motifs in an AT-rich genome.
        background = Background(count_kmers(contexts, 1) + _PRIOR_BASES).symmetrize()
        min_scores = np.array(thresholds.core.get_thresholds()[0], np.float32)
        null_tails = np.zeros((len(thresholds.motifs), _core.RATIO_STEPS[1]), np.float32)
        return cls(thresholds, background.frequencies.tolist(), min_scores, null_tails)

    def classify_effects(
        self, motifs: Integers, scores: list[Floats], pvalues: list[Floats]
    ) -> list[pl.Series]:
        """Build the effect columns. Inputs are [ref, alt], NaN where an allele has no window."""
        with np.errstate(divide="ignore"):
            ratios = np.log10(pvalues[1] / pvalues[0])
            ref_strengths, alt_strengths = (1 / p + _INVERSE_PVALUE_FLOOR for p in pvalues)
            effect_sizes = np.log10(ref_strengths / alt_strengths)
        min_scores, sizes = self.min_scores[motifs], np.nan_to_num(np.abs(ratios))
        crosses_cutoff = (scores[0] >= min_scores) != (scores[1] >= min_scores)
        has_effect = sizes >= np.where(crosses_cutoff, _MIN_CROSSING_RATIO, _MIN_RATIO)
        effects = 1 + np.where(has_effect, np.sign(ratios), 0).astype(np.int8)
        steps_per_decade, step_count = _core.RATIO_STEPS
        steps = (sizes * steps_per_decade).clip(0, step_count - 1).astype(np.intp)
        self._fill_null_tails(motifs)
        tails = np.where(np.isnan(ratios), np.float32("nan"), self.null_tails[motifs, steps])
        return [
            pl.Series("log10_pvalue_ratio", ratios.astype(np.float32).round(4), nan_to_null=True),
            EFFECTS[pl.Series(effects.astype(np.uint8))],
            pl.Series("change_pvalue", tails, nan_to_null=True),
            pl.Series("effect_size", effect_sizes.astype(np.float32).round(4), nan_to_null=True),
        ]

    def _fill_null_tails(self, motifs: Integers) -> None:
        is_used = np.bincount(motifs, minlength=len(self.null_tails)) > 0
        if missing := np.flatnonzero(is_used & (self.null_tails[:, 0] == 0)).tolist():
            weights = self.thresholds.weights
            proposals = [(i, 0.98 * weights.motifs[i].base_probabilities + 0.005) for i in missing]
            job = create_job()
            tails = _core.compute_ratio_probabilities(
                weights.core, proposals, self.base_frequencies, job
            )
            self.null_tails[missing] = tails.reshape(len(missing), -1)


STRENGTH = pl.col("effect_size").abs().fill_null(0), pl.col("change").abs().fill_null(0)


def select_strongest_effects(rows: pl.DataFrame, alleles: pl.DataFrame) -> pl.DataFrame:
    """Return each allele's strongest row, with the clusters that lose and gain a site."""
    rows = rows.sort("context", *STRENGTH, descending=[False, True, True], maintain_order=True)
    sizes = pl.col("effect_size")
    total = pl.when(sizes.count() > 0).then(sizes.cast(pl.Float64).sum().round(4).cast(pl.Float32))
    strongest = rows.with_columns(effect_size_sum=total.over("context"))
    strongest = strongest.filter(pl.col("context").is_first_distinct())
    strongest = strongest.drop(set(alleles.columns) - {"context"})
    table = alleles.join(strongest, on="context", how="left", maintain_order="left")
    cluster_list = pl.col("cluster").cast(pl.String).head(_MAX_CLUSTERS).str.join(",")
    for column, effect in {"lost": "loss", "gained": "gain"}.items():
        matching = rows.filter(effect=effect)
        matching = matching.unique(["context", "cluster"], keep="first", maintain_order=True)
        names = matching.group_by("context").agg(cluster_list.alias(column))
        table = table.join(names, on="context", how="left", maintain_order="left")
    without_site = pl.when(pl.col("motif").is_null())
    return table.with_columns(
        effect=without_site.then(pl.lit("neither", LABEL)).otherwise("effect"),
        effect_size=without_site.then(0).otherwise("effect_size"),
        effect_size_sum=without_site.then(0).otherwise("effect_size_sum"),
    )
