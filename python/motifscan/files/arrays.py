"""Arrays in npy, npz and HDF5 files, read in chunks of rows and never unpickled."""

import contextlib
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.lib import format as npy

from ..errors import InputError

_NPY, _NPZ, _HDF5 = b"\x93NUM", b"PK\x03\x04", b"\x89HDF"
_VALUES_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class ChunkedArray:
    """An array whose rows are read on demand. `label` names it in errors."""

    label: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read_chunks: Callable[[int], Iterator[np.ndarray]]

    @classmethod
    def from_array(cls, array: Any, label: str) -> Self:
        """Wrap a numpy array or an h5py dataset."""

        def read_chunks(row_count: int) -> Iterator[np.ndarray]:
            for start in range(0, len(array), row_count):
                yield array[start : start + row_count]

        return cls(label, tuple(array.shape or ()), array.dtype, read_chunks)

    def iter_chunks(self, row_count: int | None = None) -> Iterator[np.ndarray]:
        if self.dtype.kind not in "biuf":
            raise InputError(f"{self.label} has the dtype {self.dtype}; expected numbers")
        with _report_corruption(self.label):
            yield from self.read_chunks(row_count or self.chunk_row_count)

    @property
    def chunk_row_count(self) -> int:
        return max(_VALUES_PER_CHUNK // max(math.prod(self.shape[1:]), 1), 1)


def _read_signature(path: Path) -> bytes:
    # Reading from a pipe would consume its first bytes.
    if not os.path.isfile(path):  # noqa: PTH113 (any length)
        return b""
    with path.open("rb") as file:
        return file.read(4)


def is_hdf5_file(path: Path) -> bool:
    return _read_signature(path) == _HDF5


def is_array_file(path: Path) -> bool:
    """Return whether `path` is an npy, npz or HDF5 file. A workbook is a zip file too."""
    signature = _read_signature(path)
    return signature in (_NPY, _HDF5) or (signature == _NPZ and path.suffix.lower() == ".npz")


@contextlib.contextmanager
def _report_corruption(label: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{label} is truncated or corrupt: {error}") from None


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Yield an `h5py.File` that can read Blosc-compressed datasets, as ChromBPNet writes them."""
    import h5py
    import hdf5plugin  # noqa: F401 (registers the filters)

    path.stat()
    if not is_hdf5_file(path):
        raise InputError(f"{path}: expected an HDF5 file")
    with _report_corruption(path):
        file = h5py.File(path, "r")
    with file:
        yield file


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, ChunkedArray]]:
    """Yield the arrays of a file by key. That of an npy file is "arr_0"."""
    path.stat()
    signature = _read_signature(path)
    with contextlib.ExitStack() as stack:
        with _report_corruption(path):
            if signature == _HDF5:
                arrays = _list_datasets(stack.enter_context(open_hdf5(path)), path)
            elif signature == _NPY:
                arrays = {"arr_0": _open_npy(lambda: path.open("rb"), str(path))}
            elif signature == _NPZ:
                archive = stack.enter_context(zipfile.ZipFile(path))
                keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
                arrays = {
                    key: _open_npy(partial(archive.open, f"{key}.npy"), f"{path}[{key}]")
                    for key in keys
                }
            else:
                raise InputError(f"{path}: expected a regular npz, npy or HDF5 file")
        yield arrays


def _list_datasets(file: Any, path: Path) -> dict[str, ChunkedArray]:
    keys: list[str] = []
    file.visit(keys.append)
    datasets = {key: file[key] for key in keys if hasattr(file[key], "shape")}
    return {key: ChunkedArray.from_array(data, f"{path}[{key}]") for key, data in datasets.items()}


def _read_npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)


def _open_npy(open_file: Callable[[], IO[bytes]], label: str) -> ChunkedArray:
    """Stream the rows, since `numpy.load` would hold all of a compressed array in memory."""
    with open_file() as file:
        shape, is_column_major, dtype = _read_npy_header(file)

    def read_chunks(row_count: int) -> Iterator[np.ndarray]:
        with open_file() as file:
            if is_column_major:
                array = npy.read_array(file, allow_pickle=False)
                yield from ChunkedArray.from_array(array, label).read_chunks(row_count)
                return
            _read_npy_header(file)
            for start in range(0, shape[0], row_count):
                chunk_shape = min(row_count, shape[0] - start), *shape[1:]
                content = file.read(math.prod(chunk_shape) * dtype.itemsize)
                yield np.frombuffer(content, dtype).reshape(chunk_shape)

    return ChunkedArray(label, shape, dtype, read_chunks)
