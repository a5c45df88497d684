"""Count matrices as blocks of consecutive cells, whichever way they are stored."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse

from ..._typing import Floats
from ...errors import InputError

MAX_COUNT = 2**32 - 1
MAX_CELL_COUNT = 10_000_000
_CELLS_PER_BLOCK = 512
_ENTRIES_PER_READ = 1 << 22


@dataclass(frozen=True)
class Blocks:
    """A matrix of cells by peaks that can be traversed repeatedly."""

    label: str
    shape: tuple[int, int]
    read_rows: Callable[[slice], Any]
    block_size: int = _CELLS_PER_BLOCK

    @classmethod
    def from_matrix(cls, label: str, matrix: Any, resources: ExitStack) -> Self:
        """Wrap a dense or sparse matrix, in memory or in an HDF5 file."""
        cell_count, peak_count = matrix.shape
        if issparse(matrix):
            matrix = csr_array(matrix)
        elif getattr(matrix, "format", None) == "csc":
            return cls.from_entries(label, matrix.shape, _iter_csc_entries(matrix), resources)
        is_dense = not hasattr(matrix, "format")
        size = max(_ENTRIES_PER_READ // max(peak_count, 1), 1) if is_dense else _CELLS_PER_BLOCK
        return cls(label, (cell_count, peak_count), matrix.__getitem__, size)

    @classmethod
    def from_entries(
        cls, label: str, shape: tuple[int, int], chunks: Iterable[coo_array], resources: ExitStack
    ) -> Self:
        """Sort entries that come in any order into blocks of cells, in a temporary file."""
        file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        segments: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for chunk in chunks:
            values = _convert_counts(label, chunk, 0)
            blocks = (chunk.row // _CELLS_PER_BLOCK).astype(np.uint16)  # Sorts in linear time.
            entries = np.column_stack([chunk.row, chunk.col, values]).astype(np.uint32)
            entries = entries[np.argsort(blocks, kind="stable")]
            for block, part in enumerate(np.split(entries, np.bincount(blocks).cumsum())):
                if part.size:
                    segments[block].append((file.tell(), part.nbytes))
                    file.write(part)

        def read_rows(rows: slice) -> coo_array:
            content = bytearray()
            for offset, size in segments[rows.start // _CELLS_PER_BLOCK]:
                file.seek(offset)
                content += file.read(size)
            cells, peaks, values = np.frombuffer(content, np.uint32).reshape(-1, 3).T
            return coo_array(
                (values, (cells - rows.start, peaks)), (rows.stop - rows.start, shape[1])
            )

        return cls(label, shape, read_rows)

    def __iter__(self) -> Iterator[tuple[slice, csr_array]]:
        """Yield the range of cells and the validated counts of each block."""
        for start in range(0, self.shape[0], self.block_size):
            rows = slice(start, min(start + self.block_size, self.shape[0]))
            try:
                block = csr_array(self.read_rows(rows))
                block.check_format()
            except (ValueError, OSError) as error:
                raise InputError(f"{self.label}: the matrix is corrupt ({error})") from None
            block.data = _convert_counts(self.label, block, start)
            block.sum_duplicates()
            yield rows, block

    def sum_peaks(self) -> Floats:
        totals = np.zeros(self.shape[1])
        for _, block in self:
            totals += np.ones(block.shape[0]) @ block
        if totals.max(initial=0) > MAX_COUNT:
            raise InputError(
                f"{self.label}: a peak has {totals.max():,.0f} counts; the limit is {MAX_COUNT:,}"
            )
        return totals


def _convert_counts(label: str, matrix: Any, first_cell: int) -> np.ndarray:
    """Return the entries of the sparse `matrix` as uint32, if that changes none of them."""
    with np.errstate(invalid="ignore"):
        counts = matrix.data.astype(np.uint32, copy=False)
    if not (is_valid := counts == matrix.data).all():
        index, entries = is_valid.argmin(), matrix.tocoo()
        raise InputError(
            f"{label}: the count of cell {first_cell + entries.row[index] + 1:,} in peak "
            f"{entries.col[index] + 1:,} is {entries.data[index]:g}; expected raw counts, which are "
            "integers and not negative or missing. If an AnnData has them in a layer, set `layer`"
        )
    return np.asarray(counts)


def _iter_csc_entries(matrix: Any) -> Iterator[coo_array]:
    """Read a CSC matrix from its file, a few columns at a time."""
    offsets = matrix.group["indptr"][:]
    starts = np.searchsorted(offsets, np.arange(0, offsets[-1], _ENTRIES_PER_READ), "right") - 1
    edges = np.union1d(starts, [matrix.shape[1]]).tolist()
    for start, end in itertools.pairwise(edges):
        part = matrix[:, start:end].tocoo()
        yield coo_array((part.data, (part.row, part.col + start)), matrix.shape)


def validate_shape(label: str, shape: tuple[int, int], peak_count: int) -> None:
    """Raise `InputError` unless a matrix of `shape`, cells by peaks, has `peak_count` peaks."""
    if shape[1] != peak_count:
        raise InputError(
            f"{label}: the matrix has {shape[1]:,} peaks and {shape[0]:,} cells, but there are "
            f"{peak_count:,} regions; expected one region per peak, in the same order"
        )
    if not 2 <= shape[0] <= MAX_CELL_COUNT:
        raise InputError(f"{label}: has {shape[0]:,} cells; expected 2 to {MAX_CELL_COUNT:,}")
