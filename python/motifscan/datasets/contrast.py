"""A dataset prepared for testing: deduplicated and adjusted for composition."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from .. import _core
from .._typing import Floats, Integers
from ..errors import log, warn
from ..runtime.jobs import create_job
from ..sequences.collection import Sequences
from ..sequences.composition import Composition
from ..stats.adjusted import Adjustment
from ..stats.metrics import auroc
from ..stats.trend import TrendAdjustment
from .dataset import Dataset

SUMMARY_COLUMNS = {
    "set": "the positives, the negatives, and those as they are weighted to match",
    "sequences": "how many count: one of each group of copies or of overlapping regions",
    "length": "their mean number of bases",
    "gc": "their mean share of G and C",
    "cpg": "their mean number of CpG for each base",
}

# Above this auROC of length alone, the classes overlap too little for a regression.
_MAX_LENGTH_AUROC = 0.9
_MIN_OVERLAP = 0.2
_MOTIF_FRACTION = 0.03


class Contrast:
    """The compared `dataset`, and the `adjustment` for its length and composition."""

    def __init__(
        self, dataset: Dataset, both_strands: bool = True, skip_masked: bool = False
    ) -> None:
        self.rows: Integers | None = np.flatnonzero(
            dataset.representatives == np.arange(len(dataset))
        )
        """The compared rows of the input dataset; None if the sequences were cropped."""
        self.dataset = dataset
        if duplicates := len(dataset) - len(self.rows):
            log.info(
                f"{duplicates:,} sequences overlap or copy another of their set, and count once"
            )
            self.dataset = dataset.take(self.rows)
        # Cropping one half of a trend would treat the halves differently.
        if dataset.trend is None and (cropped := _match_lengths(self.dataset)) is not None:
            self.dataset, self.rows = cropped, None
        sequences = (
            self.dataset.sequences if both_strands else self.dataset.sequences.orient_strands()
        )
        self.composition = Composition(sequences.hard_mask() if skip_masked else sequences)
        covariates = self.composition.build_covariates(both_strands)
        if dataset.from_genome:
            repeats = _select_repeat_covariates(self.dataset)
            covariates = np.hstack([covariates[:, :3], repeats, covariates[:, 3:]])
        self.adjustment = Adjustment.from_covariates(self.dataset.is_bound, covariates)
        if dataset.trend is not None:
            self.adjustment = TrendAdjustment.from_values(self.adjustment, self.dataset.trend)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The columns of `SUMMARY`."""
        is_positive, composition = self.dataset.is_bound, self.composition
        sets: dict[str, np.ndarray] = {
            "positives": is_positive,
            "negatives": ~is_positive,
            "weighted negatives": ~is_positive * self.adjustment.weights,
        }
        statistics = composition.length, composition.gc, composition.cpg
        rows = [
            (name, np.count_nonzero(weights), *(np.average(v, weights=weights) for v in statistics))
            for name, weights in sets.items()
        ]
        return pl.DataFrame(rows, list(SUMMARY_COLUMNS), orient="row")

    def log_composition(self, name: str | None = None) -> None:
        """Log the composition of both classes. `name` identifies one of several sets."""
        positives, negatives = (
            f"mean length {length:,.0f}, GC {gc:.1%}, CpG {cpg:.2%}"
            for _, _, length, gc, cpg in self.summary.head(2).rows()
        )
        log.info(f"{name or 'Positives'}: {positives}. Negatives: {negatives}")
        if not self.dataset.testable:
            log.info(self.dataset.explain_missing_pvalues())
        elif self.adjustment.information_fraction < _MIN_OVERLAP and len(self.dataset) > 100:
            warn(
                "length and composition alone nearly separate the two sets, so motifs can add "
                "little; use matched negatives"
            )


def _select_repeat_covariates(dataset: Dataset) -> Floats:
    """Return the repeat covariates if the negatives have more repeats, else no columns.

    Reads do not map to repeats, so peaks lack them and all other k-mers would appear enriched.
    An excess of repeats in the peaks is a real signal, and is not adjusted for.
    """
    covariates = compute_repeat_covariates(dataset.sequences)
    fractions = covariates[:, 1]
    is_enriched = fractions[dataset.is_bound].mean() >= fractions[~dataset.is_bound].mean()
    return covariates[:, :0] if is_enriched else covariates


def compute_repeat_covariates(sequences: Sequences) -> Floats:
    """Return the square root and the value of each sequence's fraction of frequent k-mers."""
    fractions = np.array(_core.compute_repeat_fractions(sequences.core, create_job()))
    # A motif alone makes a few k-mers frequent.
    excess = (fractions - _MOTIF_FRACTION).clip(0)
    return np.column_stack([np.sqrt(excess), excess])


def _match_lengths(dataset: Dataset) -> Dataset | None:
    """Crop the longer class if the length distributions barely overlap; else return None."""
    positives, negatives = dataset.positives, dataset.negatives
    length_auroc = auroc(positives.lengths, negatives.lengths)
    if max(length_auroc, 1 - length_auroc) <= _MAX_LENGTH_AUROC:
        return None
    role = "positives" if length_auroc > 0.5 else "negatives"
    log.info(f"The {role} are consistently longer; adjusted statistics use only their centers")
    if length_auroc > 0.5:
        return replace(dataset, positives=_crop_to_lengths(positives, negatives))
    return replace(dataset, negatives=_crop_to_lengths(negatives, positives))


def _crop_to_lengths(long: Sequences, short: Sequences) -> Sequences:
    """Crop `long` around its summits to the lengths of `short`, matched by rank."""
    ranks = long.lengths.argsort(kind="stable").argsort()
    lengths = np.minimum(np.sort(short.lengths)[ranks * len(short) // len(long)], long.lengths)
    starts = np.clip(long.summits - lengths // 2, 0, long.lengths - lengths)
    return long.extract_subsequences(np.arange(len(long)), starts, starts + lengths)
