"""False discovery rate control. Uses only numpy, because a plain scan must not import polars."""

import numpy as np

from .._typing import Floats, Integers


def adjust_benjamini_hochberg(
    pvalues: Floats,
    test_count: float | Floats | None = None,
    *,
    groups: Integers | None = None,
    counts: Floats | None = None,
    is_sorted: bool = False,
) -> Floats:
    """Return q-values in the order of `pvalues`. NaN is not counted as a test and stays NaN.

    Each value of `groups` is a separate family of tests. `test_count` is the family size, as a
    scalar or per p-value, if only the smallest p-values are passed. `counts` is the number of tests
    that share each p-value. `is_sorted` skips the sort: the input is ordered by group and p-value.
    """
    order: Integers | slice = slice(None)
    if not is_sorted:
        order = np.argsort(pvalues) if groups is None else np.lexsort((pvalues, groups))
    adjusted = (pvalues * (1.0 if test_count is None else test_count))[order]
    edges = [] if groups is None else (np.flatnonzero(np.diff(groups[order])) + 1).tolist()
    counts = np.ones(len(pvalues)) if counts is None else counts[order]
    for start, end in zip([0, *edges], [*edges, len(pvalues)], strict=True):
        family, family_counts = adjusted[start:end], counts[start:end]
        if test_count is None:
            family *= family_counts[~np.isnan(family)].sum()
        family[::-1] = np.fmin.accumulate((family / family_counts.cumsum())[::-1])
    qvalues = np.empty(len(pvalues))
    qvalues[order] = adjusted.clip(0, 1)
    return qvalues


def adjust_log10_benjamini_hochberg(log10_pvalues: Floats) -> Floats:
    """Return log10 q-values, which do not underflow. NaN is not counted as a test and stays NaN."""
    order = np.argsort(log10_pvalues)
    test_count = int(np.count_nonzero(~np.isnan(log10_pvalues))) or 1
    adjusted = log10_pvalues[order] + np.log10(test_count / np.arange(1, len(order) + 1))
    log10_qvalues = np.empty(len(order))
    log10_qvalues[order] = np.fmin.accumulate(adjusted[::-1])[::-1].clip(max=0)
    return log10_qvalues
