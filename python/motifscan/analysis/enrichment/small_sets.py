"""The smallest enrichment that a set is large enough to show."""

import numpy as np
import polars as pl

from .forward_selection import get_log10_alpha

# A set is small if a motif at this frequency in the negatives needs this fraction of its positives.
_TYPICAL_FRACTION, _MAX_REQUIRED_FRACTION = 0.05, 0.25
_MAX_SMALL_COUNT = 100
_MIN_CANDIDATE_Z = 3


def describe_small_set(table: pl.DataFrame, positive_count: int) -> str:
    """Explain a `table` without independent motifs if its set is small, else return ""."""
    if not (sentence := _describe_power(positive_count, len(table))):
        return ""
    best = table.sort("z", descending=True).row(0, named=True)
    if best["z"] < _MIN_CANDIDATE_Z:
        return sentence
    return (
        f"{sentence} The best candidate, which may be chance, is {best['name'] or best['motif']}: "
        f"{best['tested_positives_fraction']:.0%} of the positives have a site, against "
        f"{best['tested_negatives_fraction']:.1%} of the negatives."
    )


def _describe_power(positive_count: int, motif_count: int) -> str:
    """Return a sentence on the power of `positive_count` distinct positives; "" if it suffices."""
    if positive_count > _MAX_SMALL_COUNT:
        return ""
    from scipy.special import bdtrc

    tails = bdtrc(np.arange(positive_count), positive_count, _TYPICAL_FRACTION)
    required_count = int((2 * tails >= 10 ** get_log10_alpha(motif_count)).sum()) + 1
    if required_count <= _MAX_REQUIRED_FRACTION * positive_count:
        return ""
    motif = f"a motif with a site in {_TYPICAL_FRACTION:.0%} of the negatives"
    positives = f"{positive_count} distinct {'positive' if positive_count == 1 else 'positives'}"
    if required_count > positive_count:
        return (
            f"The set is too small to show anything: with {positives}, {motif} would not be "
            "significant even with a site in all of them."
        )
    return (
        f"The set is too small to rule out an enrichment: {motif} would need one in at least "
        f"{required_count} of the {positives}."
    )
