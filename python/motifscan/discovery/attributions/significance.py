"""The test of a pattern against the decoy seqlets."""

from typing import NamedTuple

import numpy as np

from ...stats.significance import compute_log10_binomial_tail
from .tracks import Singles

MIN_MEMBER_COUNT = 20
_COSINE_LEVELS = np.array([0.75, 0.8, 0.9])
_MIN_FOLD = 2
# Strict, because the pattern was selected on, and fitted to, the seqlets that it is tested on.
_MAX_LOG10_PVALUE = -6


class DecoyTest(NamedTuple):
    """The seqlets and decoys that match a pattern at its most significant cosine level."""

    match_count: int
    decoy_count: int
    log10_pvalue: float

    @property
    def is_significant(self) -> bool:
        return self.log10_pvalue < _MAX_LOG10_PVALUE


def run_decoy_test(cosines: Singles, decoy_cosines: Singles) -> DecoyTest:
    """Test binomially, at the cosine levels with enough matches and twice the decoy's."""
    matches = np.array([np.count_nonzero(cosines >= level) for level in _COSINE_LEVELS])
    decoys = np.array([np.count_nonzero(decoy_cosines >= level) for level in _COSINE_LEVELS])
    log10_pvalues = compute_log10_binomial_tail(matches, matches + decoys, np.array(0.5))
    log10_pvalues[(matches < MIN_MEMBER_COUNT) | (matches < _MIN_FOLD * decoys)] = 0
    level = log10_pvalues.argmin()
    return DecoyTest(int(matches[level]), int(decoys[level]), float(log10_pvalues[level]))
