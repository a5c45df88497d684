"""Labeled sequences, the input of every comparison and learner."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._typing import Floats, Integers
from ..errors import InputError, UsageError, log, warn
from ..runtime.jobs import validate_seed
from ..sequences.collection import Sequences
from ..sequences.options import PromoterOptions, RegionOptions
from ..sequences.sources import (
    AnySource,
    SequenceSource,
    get_source_name,
    load_controls,
    load_sequences,
    validate_region_lengths,
    with_open_genome,
)
from .negatives import DEFAULT_COPIES, MAX_COPIES, NegativeSampling, draw_negatives
from .splits import group_duplicates, select_holdout

SHUFFLE, ALL_GENES = "shuffle", "all"
NO_PVALUES_MESSAGE = (
    "Real DNA always differs from its shuffles, so there are no p-values. For p-values, provide "
    "`genome` or `negatives`; `negatives='shuffle'` forces a test against shuffles."
)
# A few very long regions get fewer negatives than `NegativeCounts.minimum`, to bound the time.
_MAX_EXTRA_BASES = 10_000_000


@dataclass(frozen=True)
class NegativeCounts:
    """The number of negatives to draw from a genome."""

    maximum: int
    """Each positive gets five, or fewer (at least one) to stay below this."""
    minimum: int = 0
    """A small set gets more than five per positive to reach this."""

    def plan_sampling(self, positives: Sequences, seed: int) -> NegativeSampling:
        minimum = min(self.minimum, int(_MAX_EXTRA_BASES / positives.lengths.mean()))
        copies = int(np.clip(self.maximum // len(positives), 1, DEFAULT_COPIES["gc"]))
        copies = min(max(copies, -(-minimum // len(positives))), MAX_COPIES)
        return NegativeSampling("gc", copies, seed=seed, strict=False, min_count=minimum)


LEARNING_COUNTS = NegativeCounts(100_000)
# More negatives add little statistical power; with fewer, a rare motif's frequency is unknown.
TESTING_COUNTS = NegativeCounts(20_000, 2000)


def is_keyword(negatives: object, keyword: str) -> bool:
    """Return whether the argument `negatives` is `keyword`; the CLI passes it as a path."""
    return isinstance(negatives, str | Path) and str(negatives) == keyword


@dataclass(frozen=True)
class Dataset:
    """Bound and unbound sequences. Both keep their `Origin`."""

    positives: Sequences
    negatives: Sequences
    name: str = "the positives"
    controls: str = "given"
    """A description of the source of the negatives."""
    soft_labels: Floats | None = None
    """For all sequences, soft labels from 0 (unbound) to 1. Those of positives are at least 0.5."""
    testable: bool = True
    """False for implicit controls, from which any real set differs: shuffles, or all other genes."""
    from_genome: bool = False
    """Whether the negatives were drawn from the genome."""
    width: int | None = None
    """The width of the windows that regions were cut to."""
    extent: PromoterOptions | None = None
    """The extent of the promoters, if the sequences are those of genes."""
    trend: Floats | None = None
    """For a trend test, each sequence's value. The positives are then the upper half."""
    trend_name: str | None = None

    def __len__(self) -> int:
        return len(self.positives) + len(self.negatives)

    @cached_property
    def sequences(self) -> Sequences:
        """The positives and then the negatives."""
        return self.positives + self.negatives

    @cached_property
    def is_bound(self) -> NDArray[np.bool_]:
        return np.arange(len(self)) < len(self.positives)

    @cached_property
    def representatives(self) -> Integers:
        """For each sequence, the index that represents its duplicate group within its class."""
        offset = len(self.positives)
        return np.append(
            group_duplicates(self.positives), group_duplicates(self.negatives) + offset
        )

    @property
    def labels(self) -> Floats:
        return self.is_bound.astype(float) if self.soft_labels is None else self.soft_labels

    @property
    def has_summits(self) -> bool:
        """Whether the positives come from peaks with summits other than their midpoints."""
        origin = self.positives.origin
        if self.positives.regions is None or origin is None or origin.peaks is None:
            return False
        midpoint = (pl.col("start") + pl.col("end")) // 2
        return bool(origin.peaks.select((pl.col("summit") != midpoint).any()).item())

    @property
    def center_name(self) -> str:
        """The name of the position that site distances are measured from."""
        if self.extent is not None:
            return "gene start"
        return "summit" if self.has_summits else "middle"

    def hard_mask(self) -> Self:
        """Replace lower-case bases with N."""
        positives, negatives = self.positives.hard_mask(), self.negatives.hard_mask()
        return replace(self, positives=positives, negatives=negatives)

    def take(self, rows: Integers) -> Self:
        """Select `rows` of `sequences`, which must be sorted."""
        positive_rows, negative_rows = np.split(rows, [np.searchsorted(rows, len(self.positives))])
        positives = self.positives.take(positive_rows)
        negatives = self.negatives.take(negative_rows - len(self.positives))
        soft_labels = None if self.soft_labels is None else self.soft_labels[rows]
        trend = None if self.trend is None else self.trend[rows]
        return replace(
            self, positives=positives, negatives=negatives, soft_labels=soft_labels, trend=trend
        )

    def orient_strands(self) -> Self:
        """Reverse-complement the minus-strand regions, for a single-strand learner."""
        positives, negatives = self.positives.orient_strands(), self.negatives.orient_strands()
        return replace(self, positives=positives, negatives=negatives)

    def drop_short_sequences(self, width: int, min_count: int, learner: str) -> Self:
        """Drop the sequences without `width` consecutive bases."""
        is_usable = self.sequences.core.find_longest_runs(False) >= width
        for role, mask in (
            ("positives", is_usable[self.is_bound]),
            ("negatives", is_usable[~self.is_bound]),
        ):
            if mask.sum() < min_count:
                raise InputError(
                    f"{learner} needs at least {min_count} {role} with {width} consecutive bases, "
                    f"got {mask.sum()} of {len(mask):,}"
                )
            if not mask.all():
                dropped = f"{(~mask).sum():,} of {len(mask):,} {role}"
                warn(f"left out {dropped} without {width} consecutive bases")
        return self if is_usable.all() else self.take(np.flatnonzero(is_usable))

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """Split into a training set and a hold-out of about `fraction`."""
        test_mask = select_holdout(group_duplicates(self.sequences), self.labels, fraction, seed)
        return self.take(np.flatnonzero(~test_mask)), self.take(np.flatnonzero(test_mask))

    def explain_missing_pvalues(self) -> str:
        """Explain why a dataset is not `testable`, and how to get p-values."""
        if self.extent is not None:
            return (
                "Any list of expressed genes differs from all other genes, so only large excesses "
                "are listed, and there are no p-values. For p-values, provide the whole results "
                "table with `where`, or the tested genes as `negatives`; `negatives='all'` forces "
                "a test against all other genes."
            )
        return NO_PVALUES_MESSAGE

    def describe_sequences(self) -> str:
        """Return a plural noun phrase for what each positive is."""
        if self.extent is not None:
            upstream, downstream = self.extent.upstream, self.extent.downstream
            return f"promoters ({upstream} bp upstream to {downstream} bp downstream of the gene start)"
        if self.positives.regions is None:
            return "sequences"
        if self.width is None:
            return "whole regions"
        return f"windows of {self.width} bp around each region's {self.center_name}"

    def describe(self) -> str:
        return f"{len(self.positives):,} positives against {len(self.negatives):,} negatives ({self.controls})"


def from_soft_labels(sequences: Sequences, soft_labels: Floats, name: str) -> Dataset:
    """Build a dataset from soft labels, in descending order of label."""
    order = np.argsort(-soft_labels, kind="stable")
    positive_rows, negative_rows = np.split(order, [int((soft_labels >= 0.5).sum())])
    positives, negatives = sequences.take(positive_rows), sequences.take(negative_rows)
    return Dataset(positives, negatives, name, soft_labels=soft_labels[order])


def read_dataset(
    positives: AnySource,
    negatives: SequenceSource | None,
    regions: RegionOptions,
    seed: int,
    min_length: int,
) -> Dataset:
    """Read both classes. Negatives default to genomic matches, or else dinucleotide shuffles.

    Raise `InputError` if all regions of a class are shorter than `min_length`.
    """
    validate_seed(seed)
    regions = with_open_genome(regions)
    foreground = load_sequences(positives, regions)
    name = get_source_name(positives, "the positives")
    return add_negatives(foreground, name, negatives, regions, seed, min_length, LEARNING_COUNTS)


def load_negatives(negatives: SequenceSource, regions: RegionOptions) -> Sequences:
    """Load the negatives that the user provides as sequences or regions."""
    if is_keyword(negatives, ALL_GENES):
        raise UsageError("`negatives='all'` means all other genes, and needs `annotation`")
    sequences = load_controls(negatives, regions)
    if not sequences.core.total_length():
        raise InputError("the negatives are empty")
    return sequences


def add_negatives(
    foreground: Sequences,
    name: str,
    negatives: SequenceSource | None,
    regions: RegionOptions,
    seed: int,
    min_length: int,
    counts: NegativeCounts,
) -> Dataset:
    """Complete the dataset of the positives `foreground`; see `read_dataset`."""
    validate_seed(seed)
    if not foreground.core.total_length():
        raise InputError("the positives are empty")
    validate_region_lengths(foreground, min_length)
    is_genomic = regions.genome is not None or foreground.origin is not None
    if negatives is None and is_genomic:
        sampling = counts.plan_sampling(foreground, seed)
        background, _ = draw_negatives(foreground, sampling, regions)
        controls = "matched genomic regions"
    elif negatives is None or is_keyword(negatives, SHUFFLE):
        background, _ = draw_negatives(
            foreground.orient_strands(), NegativeSampling("shuffle", seed=seed)
        )
        controls = "dinucleotide shuffles"
    else:
        background, controls = (
            load_negatives(negatives, regions),
            get_source_name(negatives, "given"),
        )
    validate_region_lengths(background, min_length)
    dataset = Dataset(
        foreground,
        background,
        name,
        controls,
        testable=is_genomic or negatives is not None,
        from_genome=is_genomic and negatives is None,
        width=regions.width,
    )
    log.info(dataset.describe())
    return dataset
