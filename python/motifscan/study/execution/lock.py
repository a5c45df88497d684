"""Prevents concurrent runs in one output directory, where the file system supports locks."""

import contextlib
import errno
from pathlib import Path

from filelock import FileLock, Timeout

from ...errors import InputError, warn

# Lustre and NFS can be mounted without lock support.
_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def lock_directory(directory: Path, label: str) -> contextlib.AbstractContextManager[object]:
    try:
        # A soft lock would outlive a killed run, and block the run that resumes it.
        return FileLock(directory / ".lock", fallback_to_soft=False).acquire(timeout=0)
    except Timeout:
        raise InputError(f"{label}: another study is running in this directory") from None
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise
    warn(f"{label}: this file system has no locks; concurrent studies cannot be detected")
    return contextlib.nullcontext()
