"""Control auROCs, which measure the effect of a motif's base composition alone.

Bright probes may be rich in A and T, and summits in G and C. On real arrays that gives motifs of
unrelated factors an auROC of up to 0.89, so no fixed auROC shows that a motif works.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...benchmark.protocols import Protocols
from ...models.collection import Models
from ...models.matrices import MotifModel
from ...motifs.motif import Motif

# The protocol of the main auROC for peaks, reads and probes.
MAIN_PROTOCOLS = ("flanks", "top10", "pbm")
IS_MAIN_AUROC = pl.col("protocol").is_in(MAIN_PROTOCOLS) & (pl.col("metric") == "auroc")
# A motif with a lower auROC never counts as working, so it needs no control.
MIN_AUROC = 0.6
SHUFFLE_COUNT = 5


@dataclass(frozen=True)
class ShuffleControl:
    """Evaluates motifs with shuffled columns."""

    protocols: Protocols
    standard_error: float
    """The standard error of an auROC of 0.5."""

    def add_control_columns(self, table: pl.DataFrame, motifs: Sequence[Motif]) -> pl.DataFrame:
        """Add the columns `control` and `noise` to the rows of each motif's main auROC."""
        candidate_ids = set(table.filter(IS_MAIN_AUROC, pl.col("value") >= MIN_AUROC)["motif"])
        candidates = [motif for motif in motifs if motif.id in candidate_ids]
        aurocs = self._compute_aurocs(candidates)
        controls = {motif.id: auroc for motif, auroc in zip(candidates, aurocs, strict=True)}
        control = pl.Series(map(controls.get, table["motif"]), dtype=pl.Float64)
        return table.with_columns(
            control=pl.when(IS_MAIN_AUROC).then(control),
            noise=pl.when(IS_MAIN_AUROC).then(self.standard_error),
        )

    def _compute_aurocs(self, motifs: Sequence[Motif]) -> list[float]:
        """Return each motif's median auROC over shuffles; a single shuffle can preserve the core."""
        if not motifs:
            return []
        shuffled = Models(
            MotifModel(motif.replace(id=f"{motif.id}/{copy}", matrix=motif.matrix[order]))
            for motif in motifs
            for copy, order in enumerate(_draw_permutations(len(motif.matrix)))
        )
        aurocs = self.protocols.compute_metrics(shuffled).filter(IS_MAIN_AUROC)["value"].to_numpy()
        return list(np.median(aurocs.reshape(-1, SHUFFLE_COUNT), axis=1))


def _draw_permutations(width: int) -> list[np.ndarray]:
    """Return column permutations seeded by `width`, so a control is independent of other motifs."""
    rng = np.random.default_rng(width)
    return [rng.permutation(width) for _ in range(SHUFFLE_COUNT)]


def compute_auroc_standard_error(positive_count: float, negative_count: float) -> float:
    """Return the standard error of the auROC of random scores (Mann-Whitney)."""
    return math.sqrt((1 / positive_count + 1 / negative_count) / 12)
