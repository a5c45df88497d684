"""Executors for local worker processes and for a Dask scheduler."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from ...errors import InputError, UsageError, log

_WORKER_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Disable loky's leak detection: a large dataset after a small one would restart the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}


class LocalExecutor(Executor):
    """Worker processes that ignore Ctrl-C and exit with their parent, even if it is killed."""

    def __init__(self, worker_count: int) -> None:
        import loky

        self._parent_pipe = multiprocessing.Pipe(duplex=False)
        self._pool = loky.ProcessPoolExecutor(
            worker_count,
            initializer=_initialize_worker,
            initargs=self._parent_pipe[:1],
            env=_WORKER_ENVIRONMENT,
        )
        # Workers inherit this thread's signal mask, so SIGINT cannot interrupt their startup.
        self._submit_thread = ThreadPoolExecutor(1, initializer=_block_interrupts)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        submission = self._submit_thread.submit(self._pool.submit, function, *args, **kwargs)
        future: Future[Any] = submission.result()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._submit_thread.shutdown()
        self._pool.shutdown(kill_workers=True)
        for connection in self._parent_pipe:
            connection.close()


def _block_interrupts() -> None:
    if sys.platform != "win32":
        # Starting the tracker later would unblock the signal.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _initialize_worker(parent_pipe: Connection) -> None:
    """Make this worker exit when `parent_pipe` closes, which happens when the parent dies."""

    def exit_with_parent() -> None:
        wait([parent_pipe])
        os._exit(1)

    # Windows has no signal masks.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


class DaskExecutor(Executor):
    """A client of a Dask scheduler, which may have no workers yet or may disconnect."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("`scheduler` requires Dask; install motifscan[cluster]") from None
        connect: Any = distributed.Client
        try:
            self._client = connect(address, timeout=20, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"no Dask scheduler answers at {address}: {error}") from None
        self._address, self._is_waiting = address, False
        self._executor = self._client.get_executor(pure=False)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            future: Future[Any] = self._executor.submit(function, *args, **kwargs)
        except Exception:
            self.check_scheduler()
            raise
        return future

    def check_scheduler(self) -> None:
        """Raise if the scheduler is unreachable, and warn once if it has no workers."""
        if self._client.status != "running":
            raise self.create_disconnect_error() from None
        try:
            has_no_workers = not self._client.nthreads()
        except OSError, RuntimeError, CancelledError:
            raise self.create_disconnect_error() from None
        if has_no_workers and not self._is_waiting:
            log.warning(f"Waiting for workers: the scheduler at {self._address} has none")
        self._is_waiting = has_no_workers

    def create_disconnect_error(self) -> InputError:
        return InputError(f"lost the Dask scheduler at {self._address}; run again to resume")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        # Closing a client while it reconnects logs a traceback.
        dask_log = logging.getLogger("distributed.client")
        disabled, dask_log.disabled = dask_log.disabled, True
        try:
            self._client.close()
        finally:
            dask_log.disabled = disabled
