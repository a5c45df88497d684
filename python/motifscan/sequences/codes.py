"""Sequences as one array of base codes."""

import numpy as np
from numpy.typing import NDArray

from ..alphabet import BASE_CODES
from .collection import Sequences

_BASES_PER_CHUNK = 4_000_000


def encode_sequences(sequences: Sequences) -> NDArray[np.uint8]:
    """Return the base codes of the concatenated sequences."""
    step = max(_BASES_PER_CHUNK // int(sequences.lengths.max(initial=1)), 1)
    chunks = [np.empty(0, np.uint8)]
    for start in range(0, len(sequences), step):
        text = "".join(sequences.core.to_strings(start, min(start + step, len(sequences))))
        chunks.append(BASE_CODES[np.frombuffer(text.encode(), np.uint8)])
    return np.concatenate(chunks)
