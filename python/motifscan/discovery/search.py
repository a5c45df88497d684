"""Greedy search for motifs, masking the sites of each before the next."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..motifs.motif import Motif
from ..motifs.stack import compute_cosine_matrix
from ..sequences.composition import Composition
from .alignments import Aligner, Alignment
from .chimeras import find_minor_cluster
from .context import SiteContext
from .examples import Examples
from .fits import SITE_ODDS_INCREASE, Fit, optimize_fits
from .screens import Screen, SearchSettings, select_tested
from .seeds import MIN_SEQUENCE_COUNT, Seed, is_similar

# Maximum bases for comparing seeds.
SELECTION_BASES = 300_000
SELECTION_STEPS, FIT_STEPS = 6, 50
# Number of times that the boundaries of an alignment are reselected.
PASSES = 2
# Weak sites are masked too; otherwise they would be rediscovered as a variant of the motif.
MASK_ODDS_INCREASE = 0.3
# Motifs this similar to an earlier one are masked but not reported, up to `MAX_VARIANTS` in a row.
VARIANT_SIMILARITY, MAX_VARIANTS = 0.75, 2
# The number of attempts to find a motif that is not codon periodicity.
_MAX_ATTEMPTS = 3
# Unaligned k-mers are padded to the length of the longest seeds.
_UNALIGNED_WIDTH = 8
# End columns below this fraction of the maximum information content are not masked.
_MIN_INFORMATION = 0.15
# Positives are rich in repeats if masking leaves less than this fraction of what it leaves of the
# negatives. Without genomic negatives, it leaves about `_TYPICAL_UNMASKED` of mammalian DNA.
_MIN_UNMASKED_RATIO, _TYPICAL_UNMASKED = 0.85, 0.85


@dataclass(frozen=True)
class DiscoveredMotif:
    fit: Fit
    training: Examples
    """The examples that `fit` was fitted to."""
    counts: Floats
    """The base counts of the best sites in all bound sequences."""
    context: SiteContext
    """The context of those sites."""
    log10_pvalue: float
    is_composition: bool = False
    """Whether dinucleotide content, repeats or codons may explain the enrichment."""


@dataclass(eq=False)
class Search:
    """Search state: the sequences, with the sites of earlier motifs masked."""

    _positives: Examples
    _tested: Examples
    """The result of `select_tested`, without any masking."""
    _strict: Screen
    """For peaks, its repeats are masked."""
    _lenient: Screen | None
    """For peaks only. Its repeats are not masked."""
    _motifs: list[Motif] = dataclasses.field(default_factory=list)

    @classmethod
    def from_examples(cls, examples: Examples, settings: SearchSettings, job: _core.Job) -> Self:
        tested = select_tested(examples, settings)
        if settings.kind != "peaks":
            return cls(
                examples.positives, tested, Screen.from_examples(tested, settings, True), None
            )
        strict = Screen.from_masked_repeats(tested, settings, job)
        lenient = Screen.from_examples(tested, settings, False)
        return cls(examples.positives, tested, strict, lenient)

    @property
    def _screens(self) -> list[Screen]:
        return [self._strict] if self._lenient is None else [self._strict, self._lenient]

    def find_next(self, job: _core.Job) -> DiscoveredMotif | None:
        """Return the best remaining motif, or None if none is significant."""
        for _ in range(1 + MAX_VARIANTS):
            if (result := self._find_best(job)) is None:
                return None
            # The residue of an earlier motif can make a k-mer significant without having sites.
            if self._motifs and len(result.context.sites) < MIN_SEQUENCE_COUNT:
                return None
            self._remove_sites(result, job)
            motif = Motif.from_probabilities(result.fit.probabilities)
            if not _is_variant(motif, self._motifs):
                self._motifs.append(motif)
                return result
        return None

    def _remove_sites(self, result: DiscoveredMotif, job: _core.Job) -> None:
        fit = result.fit

        def mask_sites(examples: Examples) -> Examples:
            return _mask_sites(examples, fit, fit.find_sites(examples, job, MASK_ODDS_INCREASE))

        self._positives = mask_sites(self._positives)
        for screen in self._screens:
            screen.examples = mask_sites(screen.examples)
        if self._lenient is not None and result.context.is_central and result.context.is_in_repeat:
            # The rest of a bound repeat would yield the next motifs.
            records = fit.find_sites(self._tested, job, SITE_ODDS_INCREASE)[:, 0]
            self._exclude(np.bincount(records, minlength=len(self._tested)) > 0)

    def _exclude(self, is_excluded: NDArray[np.bool_]) -> None:
        for screen in self._screens:
            screen.exclude(is_excluded)

    def _find_best(self, job: _core.Job) -> DiscoveredMotif | None:
        if self._lenient is None:
            return self._fit_best_seed(self._strict, job)
        if not self._tested.both_strands:
            return self._find_best_in_rna(self._lenient, job)
        for _ in range(_MAX_ATTEMPTS):
            result = self._find_best_in_dna(self._lenient, job)
            if result is None or result.context.is_central or not result.context.is_periodic:
                return result
            self._exclude(result.context.find_coding_sequences(self._tested))
        return None

    def _find_best_in_dna(self, lenient: Screen, job: _core.Job) -> DiscoveredMotif | None:
        """Search with repeats masked, unless a motif in a repeat has central sites."""
        is_repeat_rich = self._is_repeat_rich
        result = self._fit_best_seed(self._strict, job)
        if is_repeat_rich or (
            result is not None and not result.context.is_central and result.context.is_in_repeat
        ):
            central = self._fit_best_seed(lenient, job, central_only=True)
            if central is not None and central.context.is_central and central.context.is_in_repeat:
                return central
        return result

    def _find_best_in_rna(self, lenient: Screen, job: _core.Job) -> DiscoveredMotif | None:
        """Search with repeats, since RNA-binding proteins often bind runs of one or two bases."""
        strict_seeds, seeds = self._strict.find_seeds(job), lenient.find_seeds(job)
        # The aligner's background absorbs such runs, so their k-mers are fitted without alignment.
        kmers = [seed for seed in seeds if "N" not in seed.kmer]
        if (result := self._fit_seeds(lenient, strict_seeds, job, kmers)) is None:
            return None
        consensus = Motif.from_probabilities(result.fit.probabilities).consensus
        matches = [seed for seed in strict_seeds if is_similar(seed.kmer, consensus, False)]
        if not matches or result.context.is_periodic:
            return dataclasses.replace(result, is_composition=True)
        return dataclasses.replace(result, log10_pvalue=matches[0].log10_pvalue)

    @cached_property
    def _is_repeat_rich(self) -> bool:
        """Whether masking removed more of the positives. It is read before any site is masked."""
        masked, tested = self._strict.examples, self._tested
        positives = _count_bases(masked.positives) / _count_bases(tested.positives)
        if self._strict.settings.shuffled:
            return positives < _MIN_UNMASKED_RATIO * _TYPICAL_UNMASKED
        negatives = _count_bases(masked.negatives) / _count_bases(tested.negatives)
        return positives < _MIN_UNMASKED_RATIO * negatives

    def _fit_best_seed(
        self, screen: Screen, job: _core.Job, central_only: bool = False
    ) -> DiscoveredMotif | None:
        return self._fit_seeds(screen, screen.find_seeds(job, central_only), job)

    def _fit_seeds(
        self, screen: Screen, seeds: list[Seed], job: _core.Job, unaligned: Sequence[Seed] = ()
    ) -> DiscoveredMotif | None:
        """Fit the best of `seeds`, whose sites are aligned first, and of the `unaligned` k-mers."""
        if not seeds and not unaligned:
            return None
        settings = screen.settings
        training = screen.build_training_set()
        sample = training.sample(SELECTION_BASES, settings.seed)
        alignments = _align_seeds(seeds, sample, settings, job)
        width = int(np.clip(_UNALIGNED_WIDTH, settings.min_width, settings.max_width))
        alignments += [Alignment.from_kmer(seed.kmer, width) for seed in unaligned]
        best = _select_alignment(alignments, sample, job)
        candidates, alignment = [*seeds, *unaligned], alignments[best]
        [fit] = optimize_fits(training, [Fit.from_alignment(alignment, training)], FIT_STEPS, job)
        fit, training = _resolve_chimera(fit, alignment, training, settings, job)
        if settings.kind == "peaks":
            fit = fit.shrink_columns(settings.min_width)
        consensus = Motif.from_probabilities(fit.probabilities).consensus
        match = next(
            seed
            for seed in candidates
            if seed is candidates[best] or is_similar(seed.kmer, consensus)
        )
        sites = fit.find_best_sites(self._positives, job)
        counts = fit.count_kmers(self._positives, sites)
        context = SiteContext(self._positives, sites, len(consensus))
        return DiscoveredMotif(fit, training, counts, context, match.log10_pvalue)


def _count_bases(examples: Examples) -> float:
    """Count A, C, G and T, plus 1 to keep ratios finite."""
    return float(Composition(examples.sequences).length.sum()) + 1


def _align_seeds(
    seeds: list[Seed], examples: Examples, settings: SearchSettings, job: _core.Job
) -> list[Alignment]:
    aligner = Aligner(examples, settings.min_width, settings.max_width)
    alignments = [Alignment.from_kmer(seed.kmer, settings.min_width) for seed in seeds]
    for _ in range(PASSES):
        alignments = aligner.refine(alignments, job)
    return alignments


def _select_alignment(alignments: list[Alignment], examples: Examples, job: _core.Job) -> int:
    """Return the index of the alignment with the lowest width-penalized loss."""
    starts = [Fit.from_alignment(alignment, examples) for alignment in alignments]
    fits = optimize_fits(examples, starts, SELECTION_STEPS, job)
    return int(np.argmin([fit.compute_loss(examples, job) + len(fit.weights) for fit in fits]))


def _resolve_chimera(
    fit: Fit, alignment: Alignment, training: Examples, settings: SearchSettings, job: _core.Job
) -> tuple[Fit, Examples]:
    """If the sites belong to two motifs, mask the weaker and refit the stronger."""
    sites = fit.find_best_sites(training, job)
    is_minor = find_minor_cluster(fit.encode_sites(training, sites), training.labels[sites[:, 0]])
    if not is_minor.any():
        return fit, training
    alignment = dataclasses.replace(alignment, counts=fit.count_kmers(training, sites[~is_minor]))
    training = _mask_sites(training, fit, sites[is_minor])
    aligner = Aligner(training, settings.min_width, settings.max_width)
    [alignment] = aligner.refine([alignment], job)
    [fit] = optimize_fits(training, [Fit.from_alignment(alignment, training)], FIT_STEPS, job)
    return fit, training


def _is_variant(motif: Motif, earlier: list[Motif]) -> bool:
    return bool((compute_cosine_matrix([motif], earlier) >= VARIANT_SIMILARITY).any())


def _mask_sites(examples: Examples, fit: Fit, sites: Integers) -> Examples:
    """Mask the informative columns of each site with N."""
    information = Motif.from_probabilities(fit.probabilities).column_information
    first, last = np.flatnonzero(information >= _MIN_INFORMATION * information.max())[[0, -1]]
    records, starts, is_minus_strand = sites.T
    starts = starts + np.where(is_minus_strand, len(information) - 1 - last, first)
    spans = np.column_stack([records, starts, starts + last + 1 - first])
    return examples.with_sequences(_core.learn.mask_spans(examples.sequences.core, spans))
