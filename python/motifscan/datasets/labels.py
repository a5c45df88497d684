"""Soft labels for peaks, SELEX cycles and arrays."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from .. import constants
from .._typing import Floats, Integers
from ..constants import Split
from ..errors import InputError, log
from ..files.table import TableSource
from ..sequences.sources import SequenceSets, get_source_name, list_sets
from .arrays import read_array
from .dataset import Dataset, from_soft_labels
from .negatives import NegativeSampling, shuffle_sequences
from .reads import sample_reads

# The fraction of probes that count as bound, and the enrichment per cycle.
_BOUND_FRACTION = 0.05
_CYCLE_ENRICHMENT = 2.0


def label_peaks(dataset: Dataset, signal: ArrayLike | None) -> Dataset:
    """Label negatives 0, and positives from 1 down to 0.5 by the rank of their signal."""
    positives = dataset.positives
    if signal is None and positives.regions is not None:
        signal = positives.regions["signal"].to_numpy()
    values = np.zeros(len(positives)) if signal is None else np.asarray(signal, dtype=np.float64)
    if values.shape != (len(positives),):
        raise InputError(f"`signal` has shape {values.shape}; expected ({len(positives)},)")
    ranks = _normalize_ranks(values)
    labels = np.append(1 - (ranks - ranks.min()) / 2, np.zeros(len(dataset.negatives)))
    return replace(dataset, soft_labels=labels)


def get_summit_offsets(dataset: Dataset, oriented: bool = False) -> Integers | None:
    """Return each summit's offset (the center for negatives), or None if peaks have no summits."""
    positives = dataset.positives
    if positives.regions is None or not dataset.has_summits:
        return None
    offsets = (positives.regions["summit"] - positives.regions["start"]).to_numpy()
    offsets = np.where(positives.is_minus_strand & oriented, positives.lengths - offsets, offsets)
    return np.concatenate([offsets, dataset.negatives.lengths // 2])


def label_cycles(
    reads: SequenceSets, negatives: SequenceSets | None, split: Split | None, seed: int
) -> Dataset:
    """Label the last cycle 1, each earlier one a fraction of the next, and negatives 0."""
    cycles = list_sets(reads)
    size = max(constants.SAMPLE // (len(cycles) + 1), 1)
    sets = [sample_reads(cycle, size=size, split=split, seed=seed) for cycle in cycles]
    if negatives is None:
        log.info("The negatives are dinucleotide shuffles of the last cycle")
        unbound = shuffle_sequences(sets[-1], NegativeSampling("shuffle", seed=seed))
    else:
        unbound = sample_reads(negatives, size=size, split=split, seed=seed)
    levels = [0, *(_CYCLE_ENRICHMENT**-distance for distance in reversed(range(len(cycles))))]
    soft_labels = np.repeat(levels, [len(part) for part in [unbound, *sets]])
    return from_soft_labels(
        sum(sets, unbound), soft_labels, get_source_name(cycles[-1], "the reads")
    )


def label_array(source: TableSource, linker: str | None) -> Dataset:
    """Assign Dimont's labels, which fall with intensity rank and cross 0.5 at `_BOUND_FRACTION`."""
    array = read_array(source, linker=linker)
    if np.ptp(array.intensities) == 0:
        raise InputError(f"{array.name}: all probes have the same intensity")
    ranks = _normalize_ranks(array.intensities)
    bound = (1 - ranks) * _BOUND_FRACTION
    soft_labels = bound / (bound + ranks * (1 - _BOUND_FRACTION))
    return from_soft_labels(array.sequences, soft_labels, array.name)


def _normalize_ranks(signal: Floats) -> Floats:
    """Scale ranks from 0 (highest signal) to 1. Ties share a rank, and NaN ranks last."""
    ranks = pl.Series(signal).fill_nan(-np.inf).rank(descending=True).to_numpy()
    return np.asarray((ranks - 1) / max(len(ranks) - 1, 1))
