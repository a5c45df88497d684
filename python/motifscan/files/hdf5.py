"""HDF5 output that reports a full disk as `OSError`."""

import contextlib
import io
import os
from collections.abc import Buffer, Iterator
from typing import Any

from .output import open_file


@contextlib.contextmanager
def create_hdf5(output: str | os.PathLike[str]) -> Iterator[Any]:
    """Yield an `h5py.File` that the current transaction renames to `output` on success."""
    import h5py

    with open_file(output) as file, io.FileIO(file.name, "r+") as raw:
        target = _SpillingFile(raw)
        with h5py.File(target, "w") as store:
            yield store
        if target.error:
            raise target.error


class _SpillingFile(io.RawIOBase):
    """A file that continues in memory after an error, since HDF5 crashes if a write fails."""

    def __init__(self, file: io.FileIO) -> None:
        self._file: io.FileIO | io.BytesIO = file
        self.error: BaseException | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Buffer, /) -> int:
        """Read zeros past the end, as HDF5 expects."""
        view = memoryview(buffer).cast("B")
        view[:] = self._file.read(len(view)).ljust(len(view), b"\0")
        return len(view)

    def write(self, data: Buffer, /) -> int:
        position, view = self._file.tell(), memoryview(data).cast("B")
        try:
            remaining = view
            while remaining:
                remaining = remaining[self._file.write(remaining) :]
        except (OSError, KeyboardInterrupt) as error:
            self._continue_in_memory(error)
            self._file.seek(position)
            self._file.write(view)
        return len(view)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return self._file.truncate(size)
        except OSError as error:
            self._continue_in_memory(error)
            return self._file.truncate(size)

    def _continue_in_memory(self, error: BaseException) -> None:
        self.error = error
        self._file.seek(0)
        self._file = io.BytesIO(self._file.read())
