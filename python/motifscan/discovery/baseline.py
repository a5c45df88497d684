"""A baseline model of length and composition, whose effect is not attributed to motifs."""

import numpy as np

from .._typing import Floats
from ..alphabet import encode_sites
from ..sequences.composition import Composition
from ..stats.regression import SEQUENCES_PER_COVARIATE, compute_cross_entropy, fit_logistic
from .examples import Examples

# Length, GC content and CpG come first. The other dinucleotides partly reflect the motif.
MAIN_COVARIATES = 3
# The k-mer test sums probabilities in single precision, where larger log-odds round to 1.
_MAX_LOG_ODDS = 15


def build_covariates(examples: Examples, positional: bool) -> Floats:
    """Build composition covariates. `positional` adds per-position bases, which affect probes."""
    covariates = Composition(examples.sequences).build_covariates(examples.both_strands)
    if positional and np.ptp(examples.sequences.lengths) == 0:
        codes = encode_sites(examples.sequences)
        return np.hstack([covariates, codes == 1, codes == 2, codes == 3])
    return covariates


def fit_baseline(examples: Examples, covariates: Floats) -> Floats:
    """Return each sequence's log-odds of binding, by logistic regression on `covariates`."""
    minority = min(examples.bound.sum(), (~examples.bound).sum())
    varying = np.flatnonzero(covariates.std(axis=0) > 1e-9)
    covariates = covariates[:, varying[: max(minority // SEQUENCES_PER_COVARIATE, 2)]]
    scaled = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    design = np.column_stack([np.ones(len(examples)), scaled])
    coefficients, _ = fit_logistic(examples.labels, design)
    fitted = (design * coefficients).sum(axis=1).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    null = np.full(len(examples), examples.log_odds)
    null_loss, loss = (compute_cross_entropy(odds, examples.labels) for odds in (null, fitted))
    # Akaike's criterion: uninformative covariates would only absorb part of a motif's effect.
    return fitted if null_loss - loss > scaled.shape[1] else null
