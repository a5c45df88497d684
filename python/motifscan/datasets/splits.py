"""Hold-out splits that keep duplicates together."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..runtime.jobs import create_job
from ..sequences.collection import Sequences


def group_duplicates(sequences: Sequences) -> Integers:
    """Return the first index of each sequence's group of overlapping regions or near duplicates."""
    if (regions := sequences.regions) is None:
        return _core.cluster_by_kmers(sequences.core, create_job())
    coordinates = regions.select(pl.col("sequence").rank("dense"), "start", "end")
    return _core.cluster_by_overlap(coordinates.to_numpy(order="c").astype(np.uint64))


def select_holdout(
    groups: Integers, labels: Floats, fraction: float, seed: int
) -> NDArray[np.bool_]:
    """Return the hold-out mask. Each group follows its first member."""
    representatives = np.flatnonzero(groups == np.arange(len(groups)))
    # Systematic sampling in label order stratifies the split.
    tie_breakers = np.random.default_rng(seed).random(len(representatives))
    order = np.lexsort([tie_breakers, labels[representatives]])
    test_mask = np.zeros(len(groups), bool)
    quotas = (np.arange(len(representatives) + 1) * fraction).astype(int)
    test_mask[representatives[order]] = np.diff(quotas) > 0
    return test_mask[groups]
