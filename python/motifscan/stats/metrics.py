"""ROC and precision-recall curves and their areas.

Ties are grouped. NaN and null rank below all other scores.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from .. import _core
from .._typing import Floats, Integers
from ..errors import InputError, check_range
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api

__all__ = [
    "areas",
    "auprc",
    "auroc",
    "average_precision",
    "curve",
    "f1",
    "partial_auroc",
    "pauprc",
    "sensitivity",
]

type Metric = tuple[str, float | None]

_public_metric = public_api(positives="The positives' scores.", negatives="The negatives' scores.")


@_public_metric
def curve(positives: ArrayLike, negatives: ArrayLike) -> pl.DataFrame:
    """Compute the ROC and precision-recall curves.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        One row per distinct score, starting at the origin: `threshold`; the true and false
        positives at or above it, `tp` and `fp`; and `recall`, `fpr` and `precision`.

    Examples
    --------
    >>> ms.metrics.curve([3, 2, 0.5], [1, 0])["tp"].to_list()
    [0, 1, 2, 2, 3, 3]
    """
    threshold, tp, fp = _core.compute_curve_points(
        *_validate_scores(positives, negatives), create_job()
    )
    points = pl.DataFrame({"threshold": threshold, "tp": tp, "fp": fp}, nan_to_null=True)
    return points.with_columns(
        pl.col("tp", "fp").cast(pl.Int64),
        recall=pl.col("tp") / tp[-1],
        fpr=pl.col("fp") / fp[-1],
        precision=(pl.col("tp") / (pl.col("tp") + pl.col("fp"))).fill_nan(None).backward_fill(),
    )


@_public_metric
def areas(positives: ArrayLike, negatives: ArrayLike) -> dict[str, float]:
    """Compute three areas with a single sort.

    Parameters
    ----------

    Returns
    -------
    dict
        With the keys auroc, auprc and average_precision.

    Examples
    --------
    >>> round(ms.metrics.areas([3, 2, 0.5], [1, 0])["auroc"], 3)
    0.833
    """
    names = ["auroc", "auprc", "average_precision"]
    values = _compute_metrics(positives, negatives, *((name, None) for name in names))
    return dict(zip(names, values, strict=True))


@_public_metric
def auroc(positives: ArrayLike, negatives: ArrayLike) -> float:
    """Compute the area under the ROC curve: P(positive > negative), with ties counted as half.

    Parameters
    ----------

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.auroc([3, 2, 0.5], [1, 0]), 3)
    0.833
    """
    return _compute_metrics(positives, negatives, ("auroc", None))[0]


@_public_metric
def auprc(positives: ArrayLike, negatives: ArrayLike) -> float:
    """Compute the exact integral under the precision-recall curve, as PRROC does.

    Parameters
    ----------

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.auprc([3, 2, 0.5], [1, 0]), 3)
    0.904
    """
    return _compute_metrics(positives, negatives, ("auprc", None))[0]


@_public_metric
def average_precision(positives: ArrayLike, negatives: ArrayLike) -> float:
    """Compute the mean precision at each positive, as scikit-learn does.

    Parameters
    ----------

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.average_precision([3, 2, 0.5], [1, 0]), 3)
    0.917
    """
    return _compute_metrics(positives, negatives, ("average_precision", None))[0]


@_public_metric
def partial_auroc(positives: ArrayLike, negatives: ArrayLike, max_fpr: float = 0.1) -> float:
    """Compute the ROC area up to `max_fpr`, scaled so that random is 0.5 and perfect is 1.

    Parameters
    ----------
    max_fpr
        The upper limit of the false-positive rate.

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.partial_auroc([3, 2, 0.5], [1, 0]), 3)
    0.825
    """
    check_range("max_fpr", max_fpr, 0, 1, exclude_low=True)
    return _compute_metrics(positives, negatives, ("partial_auroc", max_fpr))[0]


@_public_metric
def pauprc(positives: ArrayLike, negatives: ArrayLike, above: float = -np.inf) -> float:
    """Compute MetArea's partial precision-recall area, from -1 to 1; random is 0.

    Precision gives both classes equal weight, and starts at that of the first point.
    For motifs the scores are -log10 ERR.

    Parameters
    ----------
    above
        Only scores above this value contribute.

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.pauprc([3, 2, 0.5], [1, 0]), 3)
    0.889
    """
    return _compute_metrics(positives, negatives, ("pauprc", above))[0]


@_public_metric
def sensitivity(positives: ArrayLike, negatives: ArrayLike, fpr: float = 0.01) -> float:
    """Compute the highest recall at a false-positive rate of at most `fpr`.

    Parameters
    ----------
    fpr
        The largest false-positive rate allowed.

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.sensitivity([3, 2, 0.5], [1, 0]), 3)
    0.667
    """
    check_range("fpr", fpr, 0, 1)
    return _compute_metrics(positives, negatives, ("sensitivity", fpr))[0]


@_public_metric
def f1(positives: ArrayLike, negatives: ArrayLike, threshold: float | None = None) -> float:
    """Compute the harmonic mean of precision and recall.

    Parameters
    ----------
    threshold
        The minimum score that is called positive. By default, the one that maximizes F1.

    Returns
    -------
    float

    Examples
    --------
    >>> round(ms.metrics.f1([3, 2, 0.5], [1, 0]), 3)
    0.857
    """
    return _compute_metrics(positives, negatives, ("f1", threshold))[0]


def measure_rows(
    scores: Floats,
    positive_count: int,
    metrics: Sequence[Metric],
    fractions: Sequence[float] = (1,),
) -> Floats:
    """Compute models x fractions x metrics from rows of `scores` that start with the positives.

    A fraction below 1 keeps only that top fraction of each class.
    """
    sizes = positive_count, scores.shape[1] - positive_count
    top_counts = [(max(round(f * sizes[0]), 1), max(round(f * sizes[1]), 1)) for f in fractions]
    values = _core.compute_metrics(scores, positive_count, top_counts, list(metrics), create_job())
    values = values.reshape(len(scores), len(fractions), len(metrics))
    # A model without any score gets NaN instead of the value of a random classifier.
    unscored = np.flatnonzero(np.isnan(scores[:, 0]))
    values[unscored[np.isnan(scores[unscored]).all(axis=1)]] = np.nan
    return values


def bootstrap_rows(
    scores: Floats,
    positive_count: int,
    metrics: Sequence[Metric],
    replicate_count: int,
    seed: int,
    representatives: Integers | None = None,
) -> Floats:
    """Compute models x replicates x metrics, with the same per-class resamples for every model.

    An item is drawn together with its entry in `representatives`.
    """
    groups = (np.arange(scores.shape[1]) if representatives is None else representatives).tolist()
    classes = positive_count, groups
    values = _core.bootstrap_metrics(
        scores, classes, list(metrics), replicate_count, seed, create_job()
    )
    return values.reshape(len(scores), replicate_count, len(metrics))


def compute_weighted_aurocs(
    scores: Floats, positive_count: int, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the weighted auROC of each row, and each item's contribution to its error.

    The squared contributions sum to DeLong's variance, also for the difference of two rows.
    """
    placements = _core.compute_placements(scores, positive_count, weights, create_job()).reshape(
        scores.shape
    )
    class_weights = [part / part.sum() for part in np.split(weights, [positive_count])]
    areas = np.einsum("ij,j->i", placements[:, :positive_count], class_weights[0])
    placements -= areas[:, None]
    placements *= np.concatenate([w * np.sqrt(len(w) / max(len(w) - 1, 1)) for w in class_weights])
    return areas, placements


def concat_curves(labels: pl.DataFrame, scores: Floats, positive_count: int) -> pl.DataFrame:
    """Concatenate the curves of the rows of `scores` (positives first), joined to `labels`."""
    curves = (curve(row[:positive_count], row[positive_count:]) for row in scores)
    return pl.concat(labels[i].join(points, how="cross") for i, points in enumerate(curves))


def _compute_metrics(positives: ArrayLike, negatives: ArrayLike, *metrics: Metric) -> list[float]:
    classes = _validate_scores(positives, negatives)
    values = measure_rows(np.concatenate(classes)[None], len(classes[0]), metrics)
    return list(values[0, 0].tolist())


def _validate_scores(positives: ArrayLike, negatives: ArrayLike) -> tuple[Floats, Floats]:
    first, second = (np.asarray(scores, dtype=np.float64) for scores in (positives, negatives))
    if first.ndim != 1 or second.ndim != 1 or not len(first) or not len(second):
        raise InputError(
            f"`positives` and `negatives` have shapes {first.shape} and {second.shape}; "
            "expected a non-empty 1-D array of scores for each class"
        )
    return first, second
