"""Ridge-penalized logistic regression."""

from collections.abc import Callable
from functools import cache, wraps

import numpy as np
from threadpoolctl import ThreadpoolController

from .._typing import Floats

# The number of sequences of the smaller class that each covariate requires.
SEQUENCES_PER_COVARIATE = 10
_RIDGE = 1.0
_MAX_STEPS, _MAX_HALVINGS = 50, 20
# Newton's method stops when a step would reduce the loss by less than about this many nats.
_TOLERANCE = 1e-4
_MAX_LOG_ODDS = 20


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_blas_threads[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Limit BLAS to one thread in `function`, because rounding depends on the thread count."""

    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _get_controller().limit(limits=1, user_api="blas"):
            return function(*arguments, **keywords)

    return wrapper


def to_probabilities(log_odds: Floats) -> Floats:
    """Apply the logistic function. The result is never exactly 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))))


def compute_cross_entropy(log_odds: Floats, labels: Floats) -> float:
    """Return the total cross-entropy in nats of `labels` from 0 to 1."""
    return float((np.logaddexp(0, log_odds) - labels * log_odds).sum())


@limit_blas_threads
def fit_logistic(
    labels: Floats, design: Floats, start: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return the coefficients and fitted probabilities for `labels` from 0 to 1.

    The first column of `design` is the intercept, and the others should have variance 1. A small
    ridge penalty keeps their coefficients finite for separable classes. `start` initializes the
    first coefficients.
    """
    ridge = np.append(0, np.full(design.shape[1] - 1, _RIDGE))
    if start is None:
        mean = np.clip(labels.mean(), 1e-9, 1 - 1e-9)
        start = np.log([mean / (1 - mean)])
    coefficients = np.pad(start, (0, design.shape[1] - len(start)))

    def compute_loss(coefficients: Floats) -> float:
        penalty = float(ridge @ coefficients**2 / 2)
        return compute_cross_entropy(design @ coefficients, labels) + penalty

    for _ in range(_MAX_STEPS):
        probabilities = to_probabilities(design @ coefficients)
        gradient = design.T @ (labels - probabilities) - ridge * coefficients
        hessian = (design.T * (probabilities * (1 - probabilities))) @ design + np.diag(ridge)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _TOLERANCE:
            break
        loss = compute_loss(coefficients)
        steps = (step / 2**i for i in range(_MAX_HALVINGS))
        coefficients += next((s for s in steps if compute_loss(coefficients + s) < loss), 0)
    return coefficients, probabilities
