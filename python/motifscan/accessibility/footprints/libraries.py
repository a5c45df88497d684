"""Reading a library: its cuts, its samples and its quality."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..._core.footprints import CONTEXT_RADIUS, Cuts, Fragments, Signal
from ..._typing import Floats, Integers
from ...errors import InputError, log
from ...sequences.collection import create_read_job
from ...sequences.genome import resolve_path
from .bias import Alignment, align_counts, detect_alignment, fit_bias
from .peaks import Peaks
from .samples import LibraryPlan

MIN_CUTS = 1000
# More cuts or peaks than these do not change the bias model or its information.
_MAX_BIAS_CUTS, _MAX_BIAS_PEAKS = 500_000, 20_000


@dataclass(frozen=True)
class Sample:
    """A library, or the cells of one group in a library."""

    name: str
    signal: Signal
    peak_counts: Integers
    """The cuts in each peak."""


@dataclass(frozen=True)
class Library:
    name: str
    samples: list[Sample]
    alignment: Alignment
    statistics: Mapping[str, int]
    length_counts: Integers
    dinucleotide_counts: Floats
    """By offset from the cut."""
    bits_per_cut: float

    def summarize(self) -> dict[str, object]:
        counts = self.statistics
        cut_count = sum(int(sample.peak_counts.sum()) for sample in self.samples)
        # Duplicates are found only near peaks, and assumed to be as frequent elsewhere.
        duplicate_fraction = counts["duplicate_count"] / max(counts["stored_count"], 1)
        end_count = (2 * counts["usable_count"] - counts["single_end_count"]) * (
            1 - duplicate_fraction
        )
        return {
            "library": self.name,
            "fragment_count": counts["usable_count"],
            "skipped_count": counts["filtered_count"] + counts["unknown_contig_count"],
            "duplicate_fraction": duplicate_fraction,
            "fraction_in_peaks": cut_count / end_count,
            "cuts_per_peak": cut_count / len(self.samples[0].peak_counts),
            "bias_bits": self.bits_per_cut,
            "cuts": self.alignment.describe(),
        }


def read_library(
    plan: LibraryPlan, peaks: Peaks, min_mapq: int, shifts: tuple[int, int] | None
) -> Library:
    """Read a file once, and fit its bias."""
    source, name, sample_names = plan.source, plan.name, plan.sample_names
    path, genome = resolve_path(source), peaks.genome
    contigs = genome.contigs.rows()
    arguments = genome.source, contigs, genome.aliases, peaks.intervals, plan.groups, min_mapq
    fragments = Fragments.read(path, *arguments, True, create_read_job(path, f"Reading {name}"))
    statistics, length_counts = fragments.get_statistics()
    cuts = fragments.index_cuts(len(sample_names))
    del fragments
    _validate_counts(Path(source), cuts, statistics, peaks.regions)
    step = sum(map(len, cuts)) // _MAX_BIAS_CUTS + 1
    flat_counts = np.sum([group.count_dinucleotides(peaks.windows, step) for group in cuts], axis=0)
    counts = flat_counts.reshape(2, 2 * CONTEXT_RADIUS, 16).astype(np.float64)
    alignment = Alignment("", shifts) if shifts else detect_alignment(counts)
    if alignment is None:
        raise InputError(
            f"{source}: the bases around the fragment ends show neither Tn5's nor DNase's "
            "preference, so the reads are probably aligned to another assembly than `genome`. "
            "For simulated reads or another enzyme, set `shift`"
        )
    log.info(f"{name}: {statistics['usable_count']:,} fragments; {alignment.describe()}")
    weights = fit_bias(counts, alignment.shifts).ravel()
    signals = [Signal(peaks.windows, group, alignment.shifts, weights) for group in cuts]
    samples = [
        Sample(sample_name, signal, signal.count_cuts(peaks.spans))
        for sample_name, signal in zip(sample_names, signals, strict=True)
    ]
    largest = max(samples, key=lambda sample: int(sample.peak_counts.sum()))
    bits = largest.signal.compute_bits_per_cut(peaks.spans, len(peaks.spans) // _MAX_BIAS_PEAKS + 1)
    aligned = align_counts(counts, alignment.shifts)
    return Library(name, samples, alignment, statistics, np.array(length_counts), aligned, bits)


def _validate_counts(
    path: Path, cuts: list[Cuts], statistics: Mapping[str, int], regions: pl.DataFrame
) -> None:
    if (cut_count := sum(map(len, cuts))) >= MIN_CUTS:
        return
    reasons = {
        "usable_count": f"pass the filters, but few lie in the {len(regions):,} `peaks`",
        "filtered_count": "are mitochondrial, improperly paired or below `min_mapq`",
        "unknown_contig_count": "lie on contigs that `genome` lacks; map their names with `aliases`",
        "unknown_barcode_count": "have a barcode that is not in `cells`",
    }
    key = max(reasons, key=statistics.__getitem__)
    reason = (
        f"{statistics[key]:,} fragments {reasons[key]}" if statistics[key] else "it has no reads"
    )
    raise InputError(
        f"{path}: {cut_count:,} cuts near peaks, expected at least {MIN_CUTS:,}; {reason}"
    )
