"""The sequences in which seeds are tested, with or without their repeats."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..datasets.splits import group_duplicates
from ..stats.regression import to_probabilities
from .baseline import MAIN_COVARIATES, build_covariates, fit_baseline
from .examples import Examples
from .seeds import Seed, find_seeds

# Maximum bases for testing k-mers, and for fitting the selected seed.
TEST_BASES, FIT_BASES = 8_000_000, 1_200_000
# Seeds other than the best are candidates only up to this p-value.
CANDIDATE_PVALUE = 0.01
# Maximum shuffles per peak, and the base count above which one shuffle suffices.
MAX_SHUFFLES, SHUFFLED_BASES = 6, 200_000
# Covariates are omitted if composition changes the log-odds by a standard deviation below this.
MIN_BIAS = 0.75
# Genomic DNA differs from its shuffles in many k-mers, but by less than this odds ratio.
SHUFFLE_ODDS_RATIO = 2.0
# Central seeds lie within this distance of the summit.
_CENTRAL_RADIUS = 20


@dataclass(frozen=True)
class SearchSettings:
    kind: str
    shuffled: bool
    """Whether the negatives are shuffles of the positives."""
    min_width: int
    max_width: int
    max_pvalue: float
    seed: int


def select_tested(examples: Examples, settings: SearchSettings) -> Examples:
    """Sample the sequences to test. Peaks keep one sequence per group of duplicates."""
    examples = examples.positives if settings.shuffled else examples
    examples = examples.sample(TEST_BASES, settings.seed)
    if settings.kind != "peaks":
        return examples
    # The first copy of a repeat is not masked, so shuffle to favor neither class.
    order: Integers = np.random.default_rng(0).permutation(len(examples))
    examples = examples.take(order)
    groups = 2 * group_duplicates(examples.sequences) + examples.bound
    _, distinct = np.unique(groups, return_index=True)
    return examples.take(np.sort(distinct))


@dataclass(eq=False)
class Screen:
    """A test of k-mers for enrichment. The search masks each motif's sites in `examples`."""

    examples: Examples
    settings: SearchSettings
    is_strict: bool
    """Whether the test adjusts for all covariates, or only for length, GC content and CpG."""
    _initial: Examples
    """`examples` before any site was masked."""
    _rows: Integers
    """The index of each sequence in the result of `select_tested`."""

    @classmethod
    def from_examples(cls, tested: Examples, settings: SearchSettings, is_strict: bool) -> Self:
        return cls(tested, settings, is_strict, tested, np.arange(len(tested)))

    @classmethod
    def from_masked_repeats(
        cls, tested: Examples, settings: SearchSettings, job: _core.Job
    ) -> Self:
        """Create a strict screen in which repeats are N."""
        masked = tested.with_sequences(_core.learn.mask_repeats(tested.sequences.core, job))
        screen = cls.from_examples(masked, settings, True)
        screen.exclude(masked.sequences.core.find_longest_runs(False) < settings.min_width)
        return screen

    def exclude(self, is_excluded: NDArray[np.bool_]) -> None:
        """Drop sequences. `is_excluded` has an element per sequence of `select_tested`."""
        kept = np.flatnonzero(~is_excluded[self._rows])
        self.examples = self.examples.take(kept)
        self._initial = self._initial.take(kept)
        self._rows = self._rows[kept]
        vars(self).pop("_null_probabilities", None)

    @cached_property
    def _null_probabilities(self) -> Floats:
        """Each sequence's probability of binding under the null hypothesis."""
        classes = dataclasses.replace(self._initial, labels=self._initial.bound.astype(float))
        covariates = build_covariates(classes, self.settings.kind == "pbm")
        if not self.is_strict:
            covariates = covariates[:, :MAIN_COVARIATES]
        return to_probabilities(fit_baseline(classes, covariates))

    def find_seeds(self, job: _core.Job, central_only: bool = False) -> list[Seed]:
        """Return the best seed and the other candidates, or nothing if it is not significant."""
        settings, examples = self.settings, self.examples
        if not examples.bound.any() or (examples.bound.all() and not settings.shuffled):
            return []
        if central_only:
            examples = examples.crop_centers(_CENTRAL_RADIUS)
        if settings.shuffled:
            examples += _make_shuffles(examples, settings.seed)
            probabilities = np.full(len(examples), examples.bound.mean())
            seeds = find_seeds(examples, probabilities, SHUFFLE_ODDS_RATIO, settings.max_width, job)
        else:
            seeds = find_seeds(examples, self._null_probabilities, 1, settings.max_width, job)
        if not seeds or seeds[0].log10_pvalue > math.log10(settings.max_pvalue):
            return []
        cutoff = math.log10(min(settings.max_pvalue, CANDIDATE_PVALUE))
        return [seeds[0], *(seed for seed in seeds[1:] if seed.log10_pvalue <= cutoff)]

    def build_training_set(self) -> Examples:
        """Build the training set. Peaks get shuffles as composition-matched negatives."""
        settings = self.settings
        examples = self.examples.sample(FIT_BASES, settings.seed)
        # RNA-binding proteins bind runs of one or two bases, which shuffles retain.
        allows_runs = not (self.is_strict or examples.both_strands or settings.shuffled)
        if settings.kind == "peaks" and not allows_runs:
            examples += _make_shuffles(examples.positives, settings.seed)
        if settings.shuffled:
            return examples
        covariates = build_covariates(examples, settings.kind == "pbm")
        if settings.kind != "pbm":
            covariates = covariates[:, :MAIN_COVARIATES]
        log_odds = fit_baseline(examples, covariates) - examples.log_odds
        if settings.kind == "peaks" and log_odds.std() < MIN_BIAS:
            return examples
        covariates = np.column_stack([examples.covariates, log_odds])
        return dataclasses.replace(examples, covariates=covariates)


def _make_shuffles(positives: Examples, seed: int) -> Examples:
    copies = np.clip(SHUFFLED_BASES // max(positives.base_count, 1), 1, MAX_SHUFFLES)
    return positives.shuffle(int(copies), seed)
