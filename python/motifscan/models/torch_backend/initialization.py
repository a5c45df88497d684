"""The residual network's initial filters: the known motifs that best separate the classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from .batches import EncodedSequences, encode_one_hot
from .filters import FilterNetwork, convolve, sample_rows
from .inference import get_batch_codes

KNOWN_FRACTION = 0.75

_PSEUDOCOUNT = 0.01
_MAX_CLASS_ROWS = 2000
_RIDGE_PENALTY = 1.0


@torch.no_grad()
def initialize_filters(
    module: FilterNetwork,
    motifs: Sequence[np.ndarray],
    sequences: EncodedSequences,
    labels: np.ndarray,
) -> None:
    """Set `KNOWN_FRACTION` of the filters from `motifs`, and the others at random.

    Each motif is a matrix of probabilities of shape (positions, 4), with at most `module.width`
    positions.
    """
    log_odds = np.array([_pad_to_width(motif, module.width).T for motif in motifs], np.float32)
    known = _standardize(torch.tensor(log_odds + _PSEUDOCOUNT, device=sequences.device).log())
    classes = (np.flatnonzero(labels), np.flatnonzero(~labels))
    rows = np.concatenate([sample_rows(members, _MAX_CLASS_ROWS) for members in classes])
    best_scores = torch.zeros(len(labels), len(known), device=sequences.device)
    max_codes = get_batch_codes(module, sequences.device) // 4
    for batch_rows, codes in sequences.iter_batches(max_codes, rows):
        best_scores[batch_rows] = convolve(encode_one_hot(module.pad_codes(codes)), known).amax(
            (1, 2)
        )
    features = functional.softplus(_compute_z_scores(best_scores[rows]), beta=2).square()
    count = min(int(KNOWN_FRACTION * module.filter_count), len(known))
    selected = _select_features(_compute_z_scores(features).cpu().numpy(), labels[rows], count)
    module.scan.weight.copy_(_standardize(torch.randn(module.scan.weight.shape)))
    module.scan.weight[:count] = known[selected]


def _pad_to_width(probabilities: np.ndarray, width: int) -> np.ndarray:
    missing = width - len(probabilities)
    margins = (missing // 2, missing - missing // 2), (0, 0)
    return np.pad(probabilities, margins, constant_values=0.25)


def _standardize(weights: torch.Tensor) -> torch.Tensor:
    """Give each filter's scores a mean of 0 and a variance of 1 on uniformly random bases."""
    centred = weights - weights.mean(1, keepdim=True)
    return 2 * functional.normalize(centred, dim=(1, 2))


def _compute_z_scores(values: torch.Tensor) -> torch.Tensor:
    return (values - values.mean(0)) / values.std(0).clamp(min=1e-3)


def _select_features(features: np.ndarray, labels: np.ndarray, count: int) -> list[int]:
    """Select `count` columns by forward ridge regression, which passes over redundant ones."""
    covariance = features.T @ features / len(features) + _RIDGE_PENALTY * np.eye(features.shape[1])
    correlations = features.T @ (labels - labels.mean())
    selected: list[int] = []
    for _ in range(count):
        gains = correlations**2 / np.maximum(covariance.diagonal(), 1e-9)
        gains[selected] = -1
        selected.append(best := int(gains.argmax()))
        coefficients = covariance[best] / covariance[best, best]
        correlations -= coefficients * correlations[best]
        covariance -= np.outer(coefficients, covariance[best])
    return selected
