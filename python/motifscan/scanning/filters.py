"""Streaming filters on hits: q-values and overlap removal.

Nothing here needs polars' thread pool, which a forked child process lacks.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._lazy import pl
from .._typing import Floats
from ..stats.multiple_testing import adjust_benjamini_hochberg

type Batch = dict[str, Any]
"""Hits from Rust: arrays with one value per hit, or per record that has hits."""
type Keys = NDArray[np.uint64]

# A key is the motif index followed by the top 44 bits of the p-value, which preserve its order.
_DROPPED_BITS = np.uint64(18)
_MOTIF_SHIFT = np.uint64(44)


def add_qvalues(batches: Iterable[Batch], count_tests: Callable[[], Floats]) -> Iterator[Batch]:
    """Add Benjamini-Hochberg q-values per motif. `count_tests` returns the window counts.

    Q-values depend on all hits, so batches are spooled to a temporary file until the scan ends.
    """
    with tempfile.TemporaryFile() as spool:
        histograms: list[tuple[Keys, Floats]] = []
        batch_count = 0
        for batch in batches:
            pickle.dump(batch, spool, pickle.HIGHEST_PROTOCOL)
            batch_count += 1
            keys, counts = np.unique(_encode_keys(batch), return_counts=True)
            histograms.append((keys, counts.astype(float)))
            if sum(len(keys) for keys, _ in histograms) > 2 * len(histograms[0][0]):
                histograms = [_merge_counts(histograms)]
        keys, totals = _merge_counts(histograms)
        qvalues = _compute_qvalues(keys, totals, count_tests())
        spool.seek(0)
        for _ in range(batch_count):
            batch = pickle.load(spool)
            # Sorted keys are found with far fewer cache misses.
            unique_keys, inverse = np.unique(_encode_keys(batch), return_inverse=True)
            yield batch | {"qvalue": qvalues[np.searchsorted(keys, unique_keys)][inverse]}


def _encode_keys(batch: Batch) -> Keys:
    motif, bits = batch["motif"].astype(np.uint64), batch["pvalue"].view(np.uint64)
    return np.asarray(motif << _MOTIF_SHIFT | bits >> _DROPPED_BITS, np.uint64)


def _merge_counts(parts: list[tuple[Keys, Floats]]) -> tuple[Keys, Floats]:
    keys, inverse = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
    return keys, np.bincount(inverse, np.concatenate([counts for _, counts in parts])).astype(float)


def _compute_qvalues(keys: Keys, counts: Floats, test_counts: Floats) -> Floats:
    motif = keys >> _MOTIF_SHIFT
    # The dropped bits are rounded up, so that no q-value falls under its p-value.
    pvalue = ((keys - (motif << _MOTIF_SHIFT) + np.uint64(1)) << _DROPPED_BITS).view(np.float64)
    return adjust_benjamini_hochberg(
        pvalue, test_counts[motif], groups=motif, counts=counts, is_sorted=True
    )


class _OverlapStatus(IntEnum):
    DROPPED, KEPT, UNRESOLVED = range(3)


def remove_overlaps(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Keep the best of each motif's overlapping hits.

    Each frame needs the columns `index` (of the sequence) and `motif_index`.
    """
    pending: pl.DataFrame | None = None
    for frame in frames:
        hits = frame if pending is None else pending.vstack(frame)
        statuses = _resolve_overlaps(hits, is_last=False)
        is_retained = statuses != _OverlapStatus.DROPPED
        kept = _filter_rows(hits, is_retained)
        # Defer all rows from the first unresolved hit on, to preserve their order.
        is_unresolved = statuses[is_retained] == _OverlapStatus.UNRESOLVED
        resolved_count = int(np.argmax(np.append(is_unresolved, True)))
        pending = kept[resolved_count:]
        if resolved_count:
            yield kept[:resolved_count]
    if pending is not None:
        statuses = _resolve_overlaps(pending, is_last=True)
        yield _filter_rows(pending, statuses != _OverlapStatus.DROPPED)


def _filter_rows(hits: pl.DataFrame, mask: NDArray[np.bool_]) -> pl.DataFrame:
    flags = pl.Series(mask)
    return pl.DataFrame([column.filter(flags) for column in hits.get_columns()])


def _resolve_overlaps(hits: pl.DataFrame, is_last: bool) -> NDArray[np.uint8]:
    names = "index", "start", "end", "motif_index", "score"
    record, start, end, motif, score = (hits[name].to_numpy() for name in names)
    return _core.resolve_overlaps(record, start, end, motif, score, is_last)
