"""Exceptions, warnings, the logger and argument validation."""

import contextlib
import logging
import math
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextvars import ContextVar

log = logging.getLogger("motifscan")


class MotifscanError(Exception):
    """The base of this package's errors."""


class InputError(MotifscanError, ValueError):
    """The data is malformed or exceeds a limit. The command exits with 1."""


class NoMotifError(InputError):
    """A file contains no motif."""


class EmptyMotifsError(InputError):
    """The motifs are the empty result of an earlier step, and this step needs at least one."""


class UsageError(MotifscanError, ValueError):
    """An option has an invalid value, or conflicts with another. The command exits with 2."""


class MotifscanWarning(UserWarning):
    """Input was skipped or adjusted, and the result is still valid."""


_collected_warnings: ContextVar[list[str] | None] = ContextVar("collected", default=None)
# The distinct warnings of the outermost call, and the function that formats them for its user.
_run_warnings: ContextVar[tuple[dict[str, None], Callable[[str], str]] | None] = ContextVar(
    "run_warnings", default=None
)


def warn(message: str) -> None:
    if (collected := _collected_warnings.get()) is not None:
        collected.append(message)
        return
    if run := _run_warnings.get():
        run[0][message] = None
    warnings.warn(message, MotifscanWarning, stacklevel=3)


@contextlib.contextmanager
def record_run_warnings(format_message: Callable[[str], str] = str) -> Iterator[None]:
    """Record the warnings of this block for `get_run_warnings`, unless an outer block does."""
    token = _run_warnings.set(_run_warnings.get() or ({}, format_message))
    try:
        yield
    finally:
        _run_warnings.reset(token)


def get_run_warnings() -> list[str]:
    """Return the current run's warnings, including those that a filter or `quiet` suppressed."""
    messages, format_message = _run_warnings.get() or ({}, str)
    return list(map(format_message, messages))


@contextlib.contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings in a list, for tasks that run in worker processes."""
    messages: list[str] = []
    token = _collected_warnings.set(messages)
    try:
        yield messages
    finally:
        _collected_warnings.reset(token)


def describe_error(error: BaseException) -> str:
    """Format `error` as one line."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MotifscanError | OSError):
        return str(error)
    return "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Join the first items with commas, and append the count of the omitted ones."""
    labels = [str(item) for item in items]
    suffix = f" and {len(labels) - max_count:,} more" if len(labels) > max_count else ""
    return ", ".join(labels[:max_count]) + suffix


def check_choice[T](option: str, value: T, choices: Collection[T]) -> T:
    if value not in choices:
        raise UsageError(
            f"{_quote_keyword(option)} must be one of {format_list(choices, 20)}, not {value!r}"
        )
    return value


def check_range(
    option: str,
    value: float,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    exclude_low: bool = False,
) -> None:
    """Raise `UsageError` unless `value` is finite and in [low, high], optionally excluding `low`."""
    if not (math.isfinite(value) and low <= value <= high) or (exclude_low and value == low):
        bounds = [f"{'above' if exclude_low else 'at least'} {low:,}"] * math.isfinite(low)
        bounds += [f"at most {high:,}"] * math.isfinite(high)
        expected = " and ".join(bounds) or "finite"
        raise UsageError(f"{_quote_keyword(option)} must be {expected}, not {value}")


def _quote_keyword(name: str) -> str:
    """Put a keyword in backticks, which the command line translates to its flag."""
    return f"`{name}`" if name.isidentifier() else name
