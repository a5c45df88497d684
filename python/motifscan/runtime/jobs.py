"""Threads, seeds and progress bars for calls into Rust."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from .. import _core
from ..errors import check_range
from .resources import get_granted_core_count

if TYPE_CHECKING:
    from rich.progress import Progress

MAX_THREADS = 1024

_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextlib.contextmanager
def show_progress() -> Iterator[None]:
    """Draw a progress bar on standard error for the long jobs started in this block.

    Examples
    --------
    >>> with ms.show_progress():
    ...     hits = ms.scan("jaspar:CTCF", "example:chr20")
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        token = _progress.set(progress)
        try:
            yield
        finally:
            _progress.reset(token)


@contextlib.contextmanager
def use_threads(threads: int | None) -> Iterator[None]:
    """Set the thread count of the jobs in this block. None keeps the current count."""
    if threads is not None:
        check_range("threads", threads, 1, MAX_THREADS)
    token = _threads.set(threads or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def iterate_with_threads[T](threads: int | None, batches: Iterator[T]) -> Iterator[T]:
    """Compute each batch with `threads`, and restore the caller's thread count between batches."""
    while True:
        with use_threads(threads):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def get_thread_count() -> int:
    """Return the requested thread count, or else the cores allocated to this process."""
    if threads := _threads.get():
        return threads
    affinity: set[int] = set()
    if sys.platform == "linux":
        affinity = os.sched_getaffinity(0)
    cores = _count_allowed_cores(frozenset(affinity))
    return min(get_granted_core_count() or cores, cores)


@functools.cache
def _count_allowed_cores(affinity: frozenset[int]) -> int:
    """Count the cores once per `affinity`: reading the cgroup quota is slower than a small scan."""
    return _core.count_available_cores()


def validate_seed(seed: int) -> int:
    check_range("seed", seed, 0, 2**63)
    return seed


def create_job(label: str = "", total: int | None = None) -> _core.Job:
    """Create a job for one call into Rust. With a `label`, report progress out of `total` bytes."""
    progress = _progress.get()
    if progress is None or not label:
        return _core.Job(get_thread_count(), None)
    # Consecutive jobs reuse one progress bar.
    task = progress.task_ids[0] if progress.task_ids else progress.add_task(label, total=total)
    progress.reset(task, description=label, total=total)
    return _core.Job(
        get_thread_count(), lambda byte_count: progress.update(task, completed=byte_count)
    )
