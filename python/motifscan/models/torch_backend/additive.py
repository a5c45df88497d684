"""The additive network, after ExplaiNN (Novakovsky et al. 2023)."""

import torch
from torch import nn

from .filters import FilterNetwork
from .precision import disable_autocast

_HIDDEN_SIZE = 8
_DROPOUT = 0.2
_MASKED_SCORE = -1e4


class AdditiveModule(FilterNetwork):
    """A sum of units. Each pools one filter over both strands and applies a small hidden layer."""

    def __init__(self, filter_count: int, width: int) -> None:
        super().__init__(filter_count, width, overhang=0)
        # Grouped convolutions keep units independent, so the logit is a sum of unit outputs.
        self.units = nn.Sequential(
            nn.BatchNorm1d(filter_count),
            nn.Conv1d(filter_count, _HIDDEN_SIZE * filter_count, 1, groups=filter_count),
            nn.Softplus(),
            nn.Dropout(_DROPOUT),
            nn.Conv1d(_HIDDEN_SIZE * filter_count, filter_count, 1, groups=filter_count),
        )
        self.sum = nn.Linear(filter_count, 1)

    def scan_windows(self, one_hot: torch.Tensor) -> torch.Tensor:
        is_valid = self._find_unambiguous_windows(one_hot)[:, :, None, None]
        return torch.where(is_valid, super().scan_windows(one_hot), _MASKED_SCORE)

    def _find_unambiguous_windows(self, one_hot: torch.Tensor) -> torch.Tensor:
        return (one_hot.sum(2) > 0).unfold(1, self.width, 1).all(2)

    def attribute_to_filters(self, one_hot: torch.Tensor) -> torch.Tensor:
        scores = self.scan_windows(one_hot)
        window_counts = self._find_unambiguous_windows(one_hot).sum(1, keepdim=True)
        with disable_autocast():
            # The logarithm of the occupancy: a mean over windows and a sum over strands.
            pooled = scores.flatten(1, 2).float().logsumexp(1) - window_counts.log()
            return self.units(pooled[:, :, None])[:, :, 0] * self.sum.weight

    def score_one_hot(self, one_hot: torch.Tensor) -> torch.Tensor:
        return self.attribute_to_filters(one_hot).sum(1) + self.sum.bias
