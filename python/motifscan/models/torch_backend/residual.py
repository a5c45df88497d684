"""The residual network: motif filters, followed by dilated convolutions."""

import torch
from torch import nn
from torch.nn import functional

from .filters import FilterNetwork
from .precision import disable_autocast

_CHANNELS = 64
_DILATIONS = (1, 2, 4, 8)
_POOL_WIDTH = 3
_INITIAL_BIAS = -2.5
_FILTER_DROPOUT = 0.15
_DROPOUT = 0.2
_MAX_SHIFT = 3
_MASKED_FRACTION = 0.03
_INTEGRATION_STEPS = 3


class ResidualModule(FilterNetwork):
    """Pools each filter over strands and a few positions, and combines them in residual blocks.

    Normalisation is per position, since statistics over a batch would depend on its padding.
    """

    def __init__(self, filter_count: int, width: int) -> None:
        super().__init__(filter_count, width, overhang=width // 2)
        self.filter_scale = nn.Parameter(torch.ones(filter_count))
        self.filter_bias = nn.Parameter(torch.full((filter_count,), _INITIAL_BIAS))
        self.projection = nn.Linear(filter_count, _CHANNELS)
        self.blocks = nn.ModuleList(_DilatedBlock(dilation) for dilation in _DILATIONS)
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * _CHANNELS), nn.Dropout(_DROPOUT), nn.Linear(2 * _CHANNELS, 1)
        )

    def score_one_hot(self, one_hot: torch.Tensor) -> torch.Tensor:
        """Return the mean logit of both strands, or in training that of one augmented strand."""
        if self.training:
            return self._classify(*self._activate_filters(*_augment(one_hot)))
        logits = self._classify(*self._activate_filters(*_stack_strands(one_hot)))
        return logits.view(2, -1).mean(0)

    def attribute_to_filters(self, one_hot: torch.Tensor) -> torch.Tensor:
        """Return the integrated gradients of each filter's activations, from zero."""
        activations, is_inside = self._activate_filters(*_stack_strands(one_hot))
        gradients = torch.zeros_like(activations)
        for step in range(_INTEGRATION_STEPS):
            point = (activations * (step + 0.5) / _INTEGRATION_STEPS).requires_grad_()
            with torch.enable_grad():
                gradients += torch.autograd.grad(self._classify(point, is_inside).sum(), point)[0]
        return (activations * gradients / _INTEGRATION_STEPS).sum(1).unflatten(0, (2, -1)).mean(0)

    def _activate_filters(
        self, one_hot: torch.Tensor, lengths: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return activations of shape (batch, cell, filter), and the mask of cells with bases."""
        right = self.width - 1 - self.overhang + -one_hot.shape[1] % _POOL_WIDTH
        scores = self.scan_windows(functional.pad(one_hot, (0, 0, self.overhang, right)))
        # Pooling precedes the monotone activation, which then has a sixth of the elements.
        channels_last = scores.permute(0, 3, 1, 2)
        pooled = (
            functional.max_pool2d(channels_last, (_POOL_WIDTH, 2)).permute(0, 2, 3, 1).squeeze(2)
        )
        shifted = torch.addcmul(self.filter_bias, pooled, self.filter_scale)
        cell_starts = torch.arange(0, one_hot.shape[1], _POOL_WIDTH, device=one_hot.device)
        is_inside = cell_starts[:, None] < lengths[:, None, None]
        return functional.softplus(shifted, beta=2).square(), is_inside

    def _classify(self, activations: torch.Tensor, is_inside: torch.Tensor) -> torch.Tensor:
        hidden = self.projection(functional.dropout(activations, _FILTER_DROPOUT, self.training))
        for block in self.blocks:
            hidden = hidden + block(hidden, is_inside)
        with disable_autocast():
            hidden = functional.gelu(hidden.float())
            means = (hidden * is_inside).sum(1) / is_inside.sum(1)
            maxima = torch.where(is_inside, hidden, -torch.inf).amax(1)
            return self.head(torch.cat([means, maxima], 1))[:, 0]


class _DilatedBlock(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(_CHANNELS)
        self.linear = nn.Linear(3 * _CHANNELS, _CHANNELS)

    def forward(self, hidden: torch.Tensor, is_inside: torch.Tensor) -> torch.Tensor:
        centre = functional.gelu(self.norm(hidden)) * is_inside
        padded = functional.pad(centre, (0, 0, self.dilation, self.dilation))
        taps = padded[:, : -2 * self.dilation], centre, padded[:, 2 * self.dilation :]
        return functional.dropout(self.linear(torch.cat(taps, 2)), _DROPOUT, self.training)


def _stack_strands(one_hot: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return _align_left(torch.cat([one_hot, one_hot.flip(1, 2)]), 0)


def _augment(one_hot: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Choose a strand, shift the sequence, and mask some bases, all at random."""
    (row_count, width, _), device = one_hot.shape, one_hot.device
    is_reverse = torch.rand(row_count, 1, 1, device=device) < 0.5
    shifts = torch.randint(-_MAX_SHIFT, _MAX_SHIFT + 1, (row_count, 1), device=device)
    aligned, lengths = _align_left(torch.where(is_reverse, one_hot.flip(1, 2), one_hot), shifts)
    return aligned * (torch.rand(row_count, width, 1, device=device) >= _MASKED_FRACTION), lengths


def _align_left(
    one_hot: torch.Tensor, shifts: torch.Tensor | int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Move each row's first base to index `-shifts`. Return the rows and their unpadded lengths.

    This makes the cells of pooling independent of padding and of ambiguous bases at the ends.
    """
    width, is_base = one_hot.shape[1], (one_hot.sum(2) > 0).to(torch.uint8)
    starts, ends = is_base.argmax(1), width - is_base.flip(1).argmax(1)
    indices = starts[:, None] + shifts + torch.arange(width, device=one_hot.device)
    clamped = indices.clamp(0, width - 1)
    aligned = one_hot.gather(1, clamped[:, :, None].expand(-1, -1, 4))
    return aligned * (indices == clamped)[:, :, None], ends - starts
