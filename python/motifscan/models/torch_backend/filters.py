"""The base class of networks that start with a convolution of one-hot bases, and its sites."""

import numpy as np
import torch

from .batches import AMBIGUOUS_CODE, EncodedSequences, encode_one_hot
from .inference import get_batch_codes

_MAX_IMPORTANCE_ROWS = 1000


class FilterNetwork(torch.nn.Module):
    """Maps base codes of shape (batch, length) to logits. `scan` holds the filters."""

    cpu_batch_codes = 12_000
    cuda_batch_codes = 1_000_000
    is_capturable = True

    def __init__(self, filter_count: int, width: int, overhang: int) -> None:
        super().__init__()
        self.filter_count, self.width, self.overhang = filter_count, width, overhang
        self.scan = torch.nn.Conv1d(4, filter_count, width, bias=False)

    def forward(self, codes: torch.Tensor) -> torch.Tensor:
        return self.score_one_hot(encode_one_hot(codes))

    def pad_codes(self, codes: torch.Tensor) -> torch.Tensor:
        """Add the ambiguous bases that a filter may overhang at each end."""
        return torch.nn.functional.pad(codes, (self.overhang, self.overhang), value=AMBIGUOUS_CODE)

    def scan_windows(self, one_hot: torch.Tensor) -> torch.Tensor:
        """Return the filters' scores, of shape (batch, window, strand, filter)."""
        return convolve(one_hot, self.scan.weight)

    def score_one_hot(self, one_hot: torch.Tensor) -> torch.Tensor:
        """Return the logits of `one_hot`, of shape (batch, length, 4)."""
        raise NotImplementedError

    def attribute_to_filters(self, one_hot: torch.Tensor) -> torch.Tensor:
        """Return each filter's contribution to each logit, up to a constant per filter."""
        raise NotImplementedError


def convolve(one_hot: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Return the scores of both strands, of shape (batch, window, strand, filter)."""
    # With only four channels, one matrix product of the windows is faster than a convolution.
    windows = one_hot.flatten(1).unfold(1, 4 * weights.shape[2], 4).contiguous()
    strands = torch.cat([weights, weights.flip(1, 2)]).transpose(1, 2).flatten(1)
    return torch.nn.functional.linear(windows, strands).unflatten(2, (2, -1))


def sample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced elements of `rows`."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), max_count)).astype(int)]


@torch.no_grad()
def compute_filter_importances(
    module: FilterNetwork, sequences: EncodedSequences, labels: np.ndarray
) -> np.ndarray:
    """Return each filter's mean contribution to the logit in positives, minus that in negatives."""
    module.eval()
    max_codes, means = get_batch_codes(module, sequences.device), []
    for is_member in labels, ~labels:
        rows = sample_rows(np.flatnonzero(is_member), _MAX_IMPORTANCE_ROWS)
        batches = (encode_one_hot(codes) for _, codes in sequences.iter_batches(max_codes, rows))
        means.append(torch.cat([module.attribute_to_filters(batch) for batch in batches]).mean(0))
    importances: np.ndarray = (means[0] - means[1]).cpu().numpy()
    return importances


@torch.no_grad()
def count_filter_sites(
    module: FilterNetwork, sequences: EncodedSequences, rows: np.ndarray
) -> np.ndarray:
    """Count the bases of each filter's best window in the top-scoring half of the sequences `rows`.

    The result has the shape (filter, width, 4).
    """
    max_codes = get_batch_codes(module, sequences.device)
    batches = [
        _find_best_sites(module, codes) for _, codes in sequences.iter_batches(max_codes, rows)
    ]
    cutoff = torch.cat([scores for scores, _ in batches]).median(0).values
    counts = torch.zeros(module.filter_count, module.width, 4, device=sequences.device)
    for scores, sites in batches:
        counts += (encode_one_hot(sites) * (scores >= cutoff)[:, :, None, None]).sum(0)
    result: np.ndarray = counts.cpu().numpy()
    return result


def _find_best_sites(
    module: FilterNetwork, codes: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the best score and the codes of its window, for each sequence and filter."""
    codes = module.pad_codes(codes)
    scores = module.scan_windows(encode_one_hot(codes))
    best_scores, indices = scores.flatten(1, 2).max(1)
    rows = torch.arange(len(codes), device=codes.device)[:, None]
    sites = codes.unfold(1, module.width, 1)[rows, indices // 2]
    complements = torch.where(sites == AMBIGUOUS_CODE, sites, 3 - sites)
    return best_scores, torch.where(indices[:, :, None] % 2 == 1, complements.flip(2), sites)
