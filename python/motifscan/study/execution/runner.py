"""Execution of pending tasks, with a record of failures."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError, UsageError, describe_error, log, warn
from ...runtime.jobs import get_thread_count
from .executors import DaskExecutor, LocalExecutor
from .tasks import Failures, Runnable, TaskFile, wait_for_task_files

# Limits the number of submitted tasks, each of which holds its motifs in memory.
_MAX_IN_FLIGHT = 2048
# The scheduler is checked if no task completes within this interval.
_HEALTH_CHECK_SECONDS = 2


@dataclass
class Runner:
    """Runs tasks on an executor, on a Dask scheduler, or by default on local cores."""

    executor: Executor | None
    scheduler: str | None
    threads: int | None
    failures: Failures = field(default_factory=dict)
    executed_names: list[str] = field(default_factory=list)
    _stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    def __enter__(self) -> Runner:
        if self.scheduler is not None:
            if self.executor is not None:
                raise UsageError("`executor` and `scheduler` are mutually exclusive; omit one")
            self.executor = self._stack.enter_context(DaskExecutor(self.scheduler))
        self._is_local = self.executor is None
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run_tasks(self, tasks: Iterable[Runnable]) -> None:
        """Run the tasks whose result files are missing, corrupt or stale."""
        pending = [task for task in tasks if not all(map(TaskFile.read_metadata, task.results))]
        try:
            for number, (task, failures) in enumerate(self._execute_tasks(pending), 1):
                self._record_outcome(task, failures)
                suffix = ": failed" if failures else ""
                log.info(f"[{number}/{len(pending)}] {task.results[0].name}{suffix}")
        except BaseException as error:
            # Workers must stop writing before the directory is unlocked.
            self._stack.close()
            if not isinstance(error, BrokenExecutor):
                raise
            raise InputError(
                "a worker died, possibly out of memory; run again with lower `threads` to resume"
            ) from None
        written = [file for task in pending for file in task.results if self.has_succeeded(file)]
        for result in wait_for_task_files(written):
            reason = "its result is missing; workers must see the same files as this process"
            self.failures[result.name] = reason

    def _execute_tasks(self, tasks: list[Runnable]) -> Iterator[tuple[Runnable, Failures]]:
        if not self._is_local:
            return self._submit_tasks(tasks, self.threads or 1)
        core_count = get_thread_count()
        if min(core_count, len(tasks)) <= 1:
            return ((task, task(core_count)) for task in tasks)
        if self.executor is None:
            self.executor = self._stack.enter_context(LocalExecutor(core_count))
        return self._submit_tasks(tasks, max(core_count // len(tasks), 1))

    def _submit_tasks(
        self, tasks: list[Runnable], threads: int
    ) -> Iterator[tuple[Runnable, Failures]]:
        assert self.executor is not None
        running: dict[Future[Failures], Runnable] = {}
        queue = tasks[::-1]
        try:
            while queue or running:
                while queue and len(running) < _MAX_IN_FLIGHT:
                    task = queue.pop()
                    running[self.executor.submit(task, threads)] = task
                done = wait(running, _HEALTH_CHECK_SECONDS, FIRST_COMPLETED).done
                if not done and isinstance(self.executor, DaskExecutor):
                    self.executor.check_scheduler()
                for future in done:
                    task = running.pop(future)
                    yield task, self._get_failures(task, future)
        finally:
            if not self._is_local:
                for future in running:
                    future.cancel()

    def _get_failures(self, task: Runnable, future: Future[Failures]) -> Failures:
        if future.cancelled():
            if isinstance(self.executor, DaskExecutor):
                raise self.executor.create_disconnect_error()
            raise InputError("the executor cancelled its tasks; run again to resume")
        error = future.exception()
        if isinstance(error, BrokenExecutor):
            raise error
        if error:
            return {result.name: describe_error(error) for result in task.results}
        return future.result()

    def _record_outcome(self, task: Runnable, failures: Failures) -> None:
        for result in task.results:
            self.executed_names.append(result.name)
            if result.name in failures:
                self.failures[result.name] = result.strip_directories(failures[result.name])

    def has_succeeded(self, result: TaskFile) -> bool:
        return result.name not in self.failures

    def summarize_tasks(self, results: Iterable[TaskFile]) -> dict[str, Any]:
        """Return the task fields of the study record, and re-emit all stored warnings."""
        stored = {result.name: result.read_metadata() for result in results}
        completed = {name: metadata for name, metadata in stored.items() if metadata}
        messages = (message for metadata in completed.values() for message in metadata["warnings"])
        warnings = list(dict.fromkeys(messages))
        for message in warnings:
            warn(message)
        return {
            "failures": dict(sorted(self.failures.items())),
            "warnings": warnings,
            "tasks_run": sorted(self.executed_names),
            "task_seconds": {name: round(task["seconds"], 3) for name, task in completed.items()},
        }
