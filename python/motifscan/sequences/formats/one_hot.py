"""One-hot arrays, with the bases in ACGT order along either of the last two axes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, format_list
from ...files.arrays import ChunkedArray, open_arrays
from ..collection import Sequences

# The keys of ChromBPNet, BPNet and Fi-NeMo.
SEQUENCE_KEYS = ("raw/seq", "input_seqs", "sequences")
_LETTERS = np.frombuffer(b"ACGTN", np.uint8)


def select_array(
    arrays: Mapping[str, ChunkedArray], keys: tuple[str, ...], path: Path
) -> ChunkedArray:
    """Return the array with the first of `keys` that exists, or else the only array."""
    matching = [key for key in keys if key in arrays][:1] or list(arrays)
    if len(matching) != 1:
        raise InputError(
            f"{path} has the arrays [{format_list(arrays)}]; expected a single array, or one of "
            f"the keys {format_list(keys)}"
        )
    return arrays[matching[0]]


def find_base_axis(array: ChunkedArray) -> int:
    """Return 1 for the shape (N, 4, L), and 2 for (N, L, 4)."""
    if len(array.shape) != 3 or array.shape[1:].count(4) != 1 or 0 in array.shape:
        raise InputError(
            f"{array.label} has the shape {array.shape}; expected (regions, 4, length) or "
            "(regions, length, 4), with a length other than 4"
        )
    return array.shape.index(4, 1)


def decode_one_hot(array: ChunkedArray) -> NDArray[np.uint8]:
    """Return base codes of shape (N, L). Four zeros, or four times 0.25, give the code 4."""
    axis = find_base_axis(array)
    codes = np.empty((array.shape[0], array.shape[3 - axis]), np.uint8)
    start = 0
    for chunk in array.iter_chunks():
        values = np.moveaxis(chunk, axis, 0)
        is_set = (values == 1).view(np.uint8)
        set_counts = is_set[0] + is_set[1] + is_set[2] + is_set[3]
        if set_counts.max() > 1 or np.count_nonzero(values) != np.count_nonzero(set_counts):
            _validate_one_hot(values, set_counts, array.label, start)
        codes[start : start + len(chunk)] = 4 - 4 * set_counts + is_set[1] + 2 * is_set[2]
        codes[start : start + len(chunk)] += 3 * is_set[3]
        start += len(chunk)
    return codes


def _validate_one_hot(values: np.ndarray, set_counts: np.ndarray, label: str, start: int) -> None:
    is_valid = (set_counts <= 1) & (np.count_nonzero(values, axis=0) == set_counts)
    is_valid |= (values == 0.25).all(axis=0)
    if not is_valid.all():
        row, position = np.argwhere(~is_valid)[0]
        raise InputError(
            f"{label} is not one-hot: row {start + row}, position {position} has the values "
            f"{format_list(f'{value:.3g}' for value in values[:, row, position].tolist())}"
        )


def read_one_hot_codes(source: Path | np.ndarray) -> NDArray[np.uint8]:
    if isinstance(source, np.ndarray):
        return decode_one_hot(ChunkedArray.from_array(source, "the sequence array"))
    with open_arrays(source) as arrays:
        return decode_one_hot(select_array(arrays, SEQUENCE_KEYS, source))


def read_one_hot(source: Path | np.ndarray) -> Sequences:
    """Read an array, or an npy, npz or HDF5 file. The sequences are named by row index."""
    return Sequences([_LETTERS[row].tobytes().decode() for row in read_one_hot_codes(source)])
