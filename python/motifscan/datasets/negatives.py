"""Negative sequences for a set of positives."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Integers
from ..constants import Split
from ..errors import InputError, UsageError, check_choice, check_range, log, warn
from ..runtime.jobs import create_job, validate_seed
from ..runtime.public_api import public_api
from ..sequences.collection import Origin, Sequences
from ..sequences.composition import Composition
from ..sequences.formats.intervals import SCHEMA, conform_regions
from ..sequences.genome import Genome, GenomeSource, open_genome
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.partition import GenomePartition
from ..sequences.regions import RegionSource, find_overlaps, read_untrimmed_regions
from ..sequences.sources import SequenceSource, load_controls, load_sequences, with_open_genome
from .matching import MatchParameters, match_in_genome, match_in_pool, select_balanced

type NegativeMethod = Literal["shuffle", "gc", "flanks", "shades", "pool"]

DEFAULT_COPIES = {"shuffle": 1, "gc": 5, "flanks": 2, "shades": 2, "pool": 1}
MAX_K, MAX_COPIES = 8, 1000
SHADE_DISTANCES = (450, 750)
_MAX_UNMATCHED_FRACTION = 0.25


@dataclass(frozen=True)
class NegativeSampling:
    """Parameters for drawing negatives; see `negatives`."""

    method: NegativeMethod
    copies: int | None = None
    k: int = constants.SHUFFLE_K
    tolerance: float = constants.GC_TOLERANCE
    cpg: bool = True
    gap: int = constants.FLANK_GAP
    pool: SequenceSource | None = None
    blacklist: RegionSource | None = None
    seed: int = constants.SEED
    strict: bool = True
    """If False, match regions near themselves, and silently use fewer copies where more would
    unbalance the composition."""
    min_count: int = 0
    """The number of negatives to keep even if they unbalance the composition."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, DEFAULT_COPIES)
        check_range("copies", self.copy_count, 1, 2 if self.method == "flanks" else MAX_COPIES)
        check_range("k", self.k, 1, MAX_K)
        check_range("tolerance", self.tolerance, 0, 1)
        check_range("gap", self.gap, 0, 1e9)
        validate_seed(self.seed)
        if (self.method == "pool") != (self.pool is not None):
            raise UsageError(f"`pool` and `method='pool'` need each other; got {self.method!r}")

    @property
    def copy_count(self) -> int:
        return DEFAULT_COPIES[self.method] if self.copies is None else self.copies


@public_api(fork_safe=True)
def negatives(
    sequences: SequenceSource,
    *,
    method: NegativeMethod | None = None,
    copies: int | None = None,
    k: int = constants.SHUFFLE_K,
    tolerance: float = constants.GC_TOLERANCE,
    cpg: bool = True,
    gap: int = constants.FLANK_GAP,
    pool: SequenceSource | None = None,
    blacklist: RegionSource | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> Sequences:
    """Make negative controls for some sequences.

    Those from a genome avoid N, the blacklist and every peak, and stay on the positives' side of a
    split. The match achieved is logged, and a shortfall is a warning.

    Parameters
    ----------
    method
        "shuffle" keeps the count of every k-mer. "gc" draws from the genome, with each positive's
        length, GC content and CpG, and "pool" likewise from `pool`. "flanks" lie `gap` bases before and
        after, and "shades" 450 to 750 bases from the summit. By default "pool" if there is one,
        else "gc" with a `genome`, else "shuffle".
    copies
        How many for each positive: by default 5 for "gc", 2 for "flanks" and "shades", else 1.
    k
        The length of the k-mers whose counts a shuffle keeps.
    tolerance
        How far the GC content of a match may differ.
    cpg
        Match the number of CpG too: within a tenth, or else as nearly as the DNA allows.
    gap
        The bases between a region and its flanks.
    pool
        Sequences or regions to draw from, such as open chromatin.
    blacklist
        Further regions to avoid.

    Returns
    -------
    Sequences
        In the order of their positives, and named after them.

    Examples
    --------
    >>> ms.negatives("example:tp73", genome="example:genome", copies=1).names[0]
    'chr1:85794585-85794785_gc1'
    """
    regions = with_open_genome(RegionOptions.from_arguments(locals()))
    method = method or ("pool" if pool is not None else "shuffle" if genome is None else "gc")
    sampling = NegativeSampling(method, copies, k, tolerance, cpg, gap, pool, blacklist, seed)
    return draw_negatives(load_sequences(sequences, regions), sampling, regions)[0]


def draw_negatives(
    positives: Sequences, sampling: NegativeSampling, regions: RegionOptions = RegionOptions()
) -> tuple[Sequences, Integers]:
    """Return the negatives, and the index of each one's positive."""
    if not positives.core.total_length():
        raise InputError("the positives are empty; expected at least one base")
    if sampling.method == "shuffle":
        core = shuffle_sequences(
            positives.orient_strands() if positives.stranded else positives, sampling
        ).core
        targets: Integers = np.arange(len(core)) // sampling.copy_count
        return Sequences(core, _format_names(positives, targets, sampling.method)), targets
    origin = positives.origin
    if regions.genome is not None:
        genome = open_genome(regions.genome, regions.aliases)
        origin = Origin(genome) if origin is None else replace(origin, genome=genome)
    peaks = [positives.regions, origin.peaks if origin else None]
    if sampling.blacklist is not None:
        peaks.append(read_untrimmed_regions(sampling.blacklist))
    excluded = pl.concat([SCHEMA.to_frame(), *(part for part in peaks if part is not None)])
    copies = sampling.copy_count
    parameters = MatchParameters(copies, sampling.tolerance, sampling.cpg, sampling.seed)
    if sampling.pool is not None:
        options = RegionOptions(
            genome=cast(Genome, origin.genome) if origin else None,
            strict=regions.strict,
            skip_missing=regions.skip_missing,
        )
        pool = load_controls(sampling.pool, options)
        partition = origin.partition if origin else GenomePartition()
        targets, controls = match_in_pool(positives, pool, partition, excluded, parameters)
    elif origin is None:
        raise UsageError(f"`method={sampling.method!r}` needs `genome`")
    elif sampling.method == "gc":
        targets, controls = match_in_genome(
            positives, origin, excluded, parameters, not sampling.strict
        )
        if not sampling.strict and len(controls):
            rows = select_balanced(positives, controls, targets, sampling.min_count)
            if len(rows) < len(controls):
                targets, controls = targets[rows], controls.take(rows)
            sampling = replace(sampling, copies=int(np.bincount(targets).max()))
    else:
        targets, controls = _draw_adjacent(positives, sampling, origin, excluded)
    _log_matching(positives, controls, targets, sampling)
    names = _format_names(positives, targets, sampling.method)
    named_regions = None if controls.regions is None else controls.regions.with_columns(name=names)
    return Sequences(controls.core, names, regions=named_regions, origin=origin), targets


def shuffle_sequences(sequences: Sequences, sampling: NegativeSampling) -> Sequences:
    """Shuffle without creating names, which would take longer than shuffling short reads."""
    core = _core.shuffle_sequences(
        sequences.core, sampling.k, sampling.copy_count, sampling.seed, create_job()
    )
    return Sequences(core)


def _format_names(positives: Sequences, targets: np.ndarray, method: str) -> pl.Series:
    numbers = np.arange(len(targets)) - np.searchsorted(targets, targets) + 1
    return positives.get_names(targets) + f"_{method}" + pl.Series(numbers).cast(pl.String)


def _draw_adjacent(
    positives: Sequences, sampling: NegativeSampling, origin: Origin, excluded: pl.DataFrame
) -> tuple[Integers, Sequences]:
    if positives.regions is None:
        raise UsageError(f"`method={sampling.method!r}` needs regions, got sequences")
    copies = sampling.copy_count
    targets, copy_indices = np.divmod(np.arange(len(positives) * copies), copies)
    peaks, lengths = positives.regions[targets], positives.lengths[targets]
    # Copies alternate between both sides, and the last one is downstream of its peak.
    direction = np.where((copies - copy_indices) % 2, 1, -1)
    if sampling.method == "flanks":
        starts = peaks["start"].to_numpy() + direction * (lengths + sampling.gap)
    else:
        rng = np.random.default_rng(sampling.seed)
        distances = rng.integers(*SHADE_DISTANCES, len(targets), endpoint=True)
        starts = peaks["summit"].to_numpy() + direction * distances - lengths // 2
    windows = conform_regions(
        peaks.select("sequence", "strand", start=starts, end=starts + lengths)
    )
    candidates = Sequences(origin.genome.fetch(windows)[0], regions=windows)
    is_complete = (candidates.core.find_longest_runs(False) == lengths) & (lengths > 0)
    rows = np.flatnonzero(is_complete & ~find_overlaps(windows, excluded))
    rows = np.intersect1d(rows, origin.partition.filter_regions(windows.with_row_index())["index"])
    return targets[rows], candidates.take(rows)


def _log_matching(
    positives: Sequences, controls: Sequences, targets: np.ndarray, sampling: NegativeSampling
) -> None:
    copies, method = sampling.copy_count, sampling.method
    target_count = len(positives) * copies
    if not len(controls):
        raise InputError(f"no negative matches with `method={method!r}`: too little eligible DNA")
    expected, actual = Composition(positives), Composition(controls)
    log.info(
        f"Negatives ({method}): {len(controls):,} for {len(positives):,} positives; GC {actual.gc.mean():.3f} "
        f"against {expected.gc.mean():.3f}, CpG {actual.cpg.mean():.4f} against {expected.cpg.mean():.4f}"
    )
    if len(controls) < target_count:
        counts = np.bincount(targets, minlength=len(positives))
        shortfall = f"{(counts < copies).sum():,} positives have fewer than {copies}"
        is_severe = sampling.strict or (counts == 0).mean() > _MAX_UNMATCHED_FRACTION
        emit = warn if is_severe else log.info
        emit(f"found {len(controls):,} of the {target_count:,} requested negatives; {shortfall}")
