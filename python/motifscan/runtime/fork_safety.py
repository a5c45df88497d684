"""Detect forks that inherit the state of polars' thread pool without its threads, and deadlock."""

import contextlib
import os
import re
import sys
import time
from pathlib import Path

from ..errors import UsageError

_parent_had_pool = _is_pool_lost = False
# Whether this process may have been forked from a user of polars before `watch_forks` ran.
_may_have_missed_fork = False
# A new thread sets its own name, shortly after it starts.
_THREAD_NAME_TIMEOUT_SECONDS = 2


def require_polars_threads(operation: str) -> None:
    """Raise `UsageError` if `operation` would deadlock in this process."""
    global _is_pool_lost, _may_have_missed_fork
    if _may_have_missed_fork:
        _is_pool_lost, _may_have_missed_fork = _is_pool_lost or not _start_pool(), False
    if _is_pool_lost:
        raise UsageError(
            f"{operation} cannot be used in this process: it was forked after polars had started "
            "its threads, as the start methods 'fork' and 'forkserver' can. Start the pool with "
            "multiprocessing.get_context('spawn')"
        )


def _is_pool_running() -> bool:
    """Search the thread names, which only Linux exposes. Fork is uncommon on other systems."""
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):
            if re.match(rb"polars-\d", (thread / "comm").read_bytes()):
                return True
    return False


def _start_pool() -> bool:
    """Start polars' pool, and return whether it has threads. An inherited pool starts none."""
    sys.modules["polars"].thread_pool_size()
    deadline = time.monotonic() + _THREAD_NAME_TIMEOUT_SECONDS
    while not (is_running := _is_pool_running()) and time.monotonic() < deadline:
        time.sleep(0.002)
    return is_running


def _record_pool_state() -> None:
    global _parent_had_pool
    _parent_had_pool = "polars" in sys.modules and _is_pool_running()


def _mark_pool_lost() -> None:
    global _is_pool_lost
    _is_pool_lost |= _parent_had_pool


def _disable_main_preload() -> None:
    """Make each forkserver worker import the main module itself, as under spawn.

    By default the server imports it, so a module-level query would start polars' threads there.
    """
    from multiprocessing import forkserver

    if getattr(forkserver._forkserver, "_preload_modules", None) == ["__main__"]:
        forkserver.set_forkserver_preload([])


def watch_forks() -> None:
    global _may_have_missed_fork
    if sys.platform != "linux":
        return
    os.register_at_fork(before=_record_pool_state, after_in_child=_mark_pool_lost)
    if multiprocessing := sys.modules.get("multiprocessing"):
        is_worker = multiprocessing.parent_process() is not None
        _may_have_missed_fork = is_worker and "polars" in sys.modules
        _disable_main_preload()
