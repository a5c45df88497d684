"""A streaming reader of Matrix Market files. scipy's reader loads all entries at once."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from scipy.sparse import coo_array

from ...errors import InputError
from ...files.table import Row, TextTable
from .blocks import MAX_COUNT, Blocks, validate_shape

_FIELDS = ("integer", "real", "pattern")


def read_matrix_market(path: Path, peak_count: int, resources: ExitStack) -> Blocks:
    """Read peaks by cells, or the transpose if only the number of columns is `peak_count`."""
    file = TextTable(path, math.inf)
    banner = next(iter(file.head.values()), "").lower().split()
    if banner not in (["%%matrixmarket", "matrix", "coordinate", f, "general"] for f in _FIELDS):
        raise InputError(
            f"{path}, line 1: expected %%MatrixMarket matrix coordinate integer general"
        )
    index, *data_indices = [i for i, line in file.head.items() if line[0] != "%"] or [0]
    sizes = file.head[index].split()
    if len(sizes) != 3 or not all(map(str.isdecimal, sizes)):
        raise InputError(
            f"{path}, line {index + 1}: expected the counts of rows, columns and entries"
        )
    row_count, column_count, entry_count = map(int, sizes)
    is_transposed = column_count == peak_count != row_count
    shape = (row_count, column_count) if is_transposed else (column_count, row_count)
    validate_shape(str(path), shape, peak_count)
    separator = "\t" if data_indices and "\t" in file.head[data_indices[0]] else " "
    titles = ["row", "column", "count"][: 2 if banner[3] == "pattern" else 3]

    def iter_entries() -> Iterator[coo_array]:
        actual_count = 0
        for table in file.read_batches(Row(index + 1, separator, []), titles):
            indices = []
            for title, size in (("row", row_count), ("column", column_count)):
                numbers = table.parse_positions(title, title, 1)
                table.validate_rows(numbers <= size, f"the {title} must be at most {size:,}", title)
                indices.append(numbers.to_numpy() - 1)
            if "count" in titles:
                values = table.parse_positions("count", "count")
                table.validate_rows(values <= MAX_COUNT, "the count must be below 2^32", "count")
            else:
                values = numbers.is_not_null()
            actual_count += len(values)
            yield coo_array((values.to_numpy(), indices if is_transposed else indices[::-1]), shape)
        if actual_count != entry_count:
            raise InputError(
                f"{path}: has {actual_count:,} entries, but line {index + 1} says {entry_count:,}"
            )

    return Blocks.from_entries(str(path), shape, iter_entries(), resources)
