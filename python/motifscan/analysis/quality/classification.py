"""Classification of a matrix from its score distributions."""

import math
from typing import Any

import numpy as np

from ... import _core
from ..._typing import Floats
from .distributions import ScoreCounts

MAX_OVERFITTING = 100
MAX_CONTROL_RATIO = 1.5
MIN_FOLD = 1.5
MIN_SIGNIFICANCE, ALPHA = 2, 0.01
# Hits are compared with their expectation at scores from 0 up, in steps of this size.
SCORE_STEP = 0.5

_CONTROL_RATE, _MIN_EXPECTED_HITS = 1e-3, 200


def compute_control_ratio(scores: Floats, expected: Floats, control: ScoreCounts) -> float | None:
    """Return observed / expected hits of the permuted matrices, at a rate near `_CONTROL_RATE`."""
    usable = np.flatnonzero(expected * control.window_count >= _MIN_EXPECTED_HITS)
    if not len(usable):
        return None
    index = usable[np.abs(np.log(expected[usable] / _CONTROL_RATE)).argmin()]
    return float(control.count_at_least(scores)[index] / control.window_count / expected[index])


def compute_significance(scores: Floats, expected: Floats, empirical: ScoreCounts) -> float:
    """Return -log10 of the best binomial p-value of excess hits, Bonferroni-corrected."""
    hits, is_candidate = empirical.count_at_least(scores), (expected > 0) & (expected < 0.05)
    tested = is_candidate & (hits >= MIN_FOLD * expected * empirical.window_count)
    # Halved, since a palindromic site counts on both strands.
    successes, trials = (hits[tested] / 2).tolist(), empirical.window_count / 2
    logs = _core.compute_ln_binomial_tails(successes, trials, expected[tested].tolist())
    return max(-min(logs) / math.log(10) - math.log10(is_candidate.sum()), 0.0) if logs else 0.0


def classify_matrix(row: dict[str, Any], is_user_background: bool) -> str:
    """Return the verdict. The controls suit any background, so only a user's is reported unfit."""
    if row.get("distinct_sites") == 1 or row.get("overfitting", 0) >= MAX_OVERFITTING:
        return "over-fitted"
    if is_enriched(row):
        return "sound" if "overfitting" in row else "enriched"
    ratio = row.get("control_ratio") or 1
    fits = row["too_simple"] or 1 / MAX_CONTROL_RATIO <= ratio <= MAX_CONTROL_RATIO
    return "not enriched" if fits or not is_user_background else "background does not fit"


def is_enriched(row: dict[str, Any]) -> bool:
    pvalue = row.get("permutation_pvalue", 0)
    return bool(row["significance"] >= MIN_SIGNIFICANCE and pvalue <= ALPHA)
