"""SHA-256 checksums of a study's inputs, cached until a file changes."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...files.output import open_file
from ...runtime.jobs import get_thread_count
from .tasks import compute_fingerprint

VERSION = 2


def compute_checksums(paths: Sequence[Path], cache_path: Path) -> dict[Path, str]:
    """Return the checksum of each path. `cache_path` stores them with file sizes and timestamps."""
    entries = _read_cache(cache_path)

    def get_checksum(path: Path) -> str:
        status = path.stat()
        signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        key = hashlib.sha256(os.fsencode(path)).hexdigest()
        if key not in entries or entries[key]["stamp"] != signature:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            entries[key] = {"stamp": signature, "sha256": digest}
        return str(entries[key]["sha256"])

    pool = ThreadPoolExecutor(get_thread_count())
    try:
        return dict(zip(paths, pool.map(get_checksum, paths), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        _write_cache(cache_path, dict(entries))


def _read_cache(cache_path: Path) -> dict[str, Any]:
    """Return the cached entries, or none if the cache is missing, corrupt or of another version."""
    try:
        stored = json.loads(cache_path.read_bytes())
        files = stored["files"]
        if stored["version"] == VERSION and stored["fingerprint"] == compute_fingerprint(files):
            return dict(files)
    except OSError, ValueError, KeyError, TypeError:
        pass
    return {}


def _write_cache(cache_path: Path, files: dict[str, Any]) -> None:
    stored = {"version": VERSION, "fingerprint": compute_fingerprint(files), "files": files}
    with open_file(cache_path) as file:
        file.write(json.dumps(stored).encode())
