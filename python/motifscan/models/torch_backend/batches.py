"""Encoded sequences on a device, and their division into padded batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

AMBIGUOUS_CODE = 4
"""The code of every letter but A, C, G and T or U, which are 0 to 3."""

_BASE_CODES = np.full(256, AMBIGUOUS_CODE, np.uint8)
_BASE_CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2


def encode_bases(text: str) -> np.ndarray:
    """Return the code of each letter of `text`."""
    codes: np.ndarray = _BASE_CODES[np.frombuffer(text.encode(), np.uint8)]
    return codes


def encode_one_hot(codes: torch.Tensor) -> torch.Tensor:
    """Append an axis of the four bases to `codes`. An ambiguous base is all zero."""
    return (codes[..., None] == torch.arange(4, device=codes.device)).float()


@dataclass(frozen=True)
class EncodedSequences:
    """The concatenated base codes or token identifiers of sequences."""

    codes: torch.Tensor
    starts: torch.Tensor
    ends: torch.Tensor
    lengths: np.ndarray
    """On the host, so that planning a batch does not synchronize with the device."""
    padding_code: int

    @classmethod
    def from_arrays(
        cls,
        codes: np.ndarray,
        lengths: np.ndarray,
        device: torch.device,
        padding_code: int = AMBIGUOUS_CODE,
    ) -> Self:
        lengths = lengths.astype(np.int64)
        ends = lengths.cumsum()
        tensors = [torch.tensor(array, device=device) for array in (codes, ends - lengths, ends)]
        return cls(tensors[0], tensors[1], tensors[2], lengths, padding_code)

    @property
    def device(self) -> torch.device:
        return self.codes.device

    def gather_batch(self, rows: torch.Tensor, width: int) -> torch.Tensor:
        """Return the codes of the sequences `rows`, padded on the right to `width`."""
        indices = self.starts[rows, None] + torch.arange(width, device=self.device)
        codes = self.codes[indices.clamp(max=len(self.codes) - 1)]
        return torch.where(indices < self.ends[rows, None], codes, self.padding_code)

    def iter_batches(
        self, max_codes: int, rows: np.ndarray | None = None
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """Yield the row indices and codes of batches of about `max_codes`, longest rows first."""
        rows = np.arange(len(self.lengths)) if rows is None else rows
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        device_rows = torch.tensor(rows, device=self.device)
        start = 0
        while start < len(rows):
            width = int(self.lengths[rows[start]])
            end = start + max(max_codes // width, 1)
            yield device_rows[start:end], self.gather_batch(device_rows[start:end], width)
            start = end
