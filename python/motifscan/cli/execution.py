"""Run a command: output validation, messages, progress, signals and the exit status."""

import contextlib
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import typer

from ..errors import (
    MotifscanError,
    MotifscanWarning,
    UsageError,
    describe_error,
    log,
    record_run_warnings,
)
from ..runtime.paths import check_writable, list_input_paths, list_output_paths
from ..runtime.provenance import record_call
from ..runtime.resources import get_granted_core_count
from ..runtime.transaction import open_transaction
from .options import TABLE, CommandSpec

_DIRECTORY_OUTPUTS = (("logo", "output"), ("example", "output"), ("thresholds", "save"))
_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def run_command(
    spec: CommandSpec,
    command_name: str,
    arguments: dict[str, Any],
    options: Mapping[str, Any],
    quiet: bool,
) -> None:
    """Run `spec` with its parsed `arguments`. Print an expected error without a traceback."""
    # `threads` overrides the count that the import derived from the scheduler's grant.
    is_adjustable = get_granted_core_count() or "POLARS_MAX_THREADS" not in os.environ
    if is_adjustable and (threads := arguments.get("threads")):
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    with _exit_on_signal():
        try:
            with (
                _print_messages(options, quiet, arguments.get("output") is not None),
                record_run_warnings(lambda message: translate_keywords(message, options)),
                record_call(command_name, arguments),
                open_transaction(arguments, list_input_paths(arguments)),
                _ignore_closed_pipe(),
            ):
                _validate_outputs(arguments, spec)
                spec.function(**arguments)
        except (MotifscanError, OSError, MemoryError) as error:
            print(f"error: {translate_keywords(describe_error(error), options)}", file=sys.stderr)
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None


def translate_keywords(message: str, options: Mapping[str, Any]) -> str:
    """Replace each `keyword` or `keyword=value` that is in typer's `options` with its flag."""

    def format_flag(match: re.Match[str]) -> str:
        keyword, value = match.groups()
        if (option := options.get(keyword)) is None or value == "None":
            return match[0]
        flags = option.secondary_opts if value == "False" else option.opts
        flag: str = max(flags, key=len, default=match[0])
        if value is None or option.is_flag:
            return flag
        return f"{flag} {value.strip('\'"')}"

    return re.sub(r"`(\w+)(?:=([^`]+))?`", format_flag, message)


@contextlib.contextmanager
def _exit_on_signal() -> Iterator[None]:
    """Exit with 128 + the signal number, even if a library replaces the `KeyboardInterrupt`."""
    received = []

    def handle_signal(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # Ignored signals stay ignored: SIGINT in background jobs, and SIGHUP under nohup.
    handled_signals = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous_handlers = [signal.signal(number, handle_signal) for number in handled_signals]
    try:
        yield
    except BaseException:
        if not received:
            raise
        raise typer.Exit(128 + received[0]) from None
    finally:
        for number, handler in zip(handled_signals, previous_handlers, strict=True):
            signal.signal(number, handler)


@contextlib.contextmanager
def _ignore_closed_pipe() -> Iterator[None]:
    """End the command successfully if the reader of its standard output has exited."""
    try:
        yield
    except BrokenPipeError:
        # Prevent a second error from the flush at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _validate_outputs(arguments: dict[str, Any], spec: CommandSpec) -> None:
    """Raise before the computation if an output is unwritable or has an unknown format."""
    from ..files.output import TABLE_FORMATS, choose_format

    for option, path in list_output_paths(arguments).items():
        parameter = spec.parameters[option]
        needs_table_format = option in ("oligos", "curves") or parameter is TABLE
        if needs_table_format:
            choose_format(path, None, TABLE_FORMATS, "tsv")
        if (needs_table_format or option == "report") and path.is_dir():
            raise UsageError(f"{path} is a directory; `{option}` needs a file")
        may_be_directory = (spec.name, option) in _DIRECTORY_OUTPUTS and not path.suffix
        is_directory = parameter.typer_info.metavar == "DIR"
        check_writable(path, creates_parents=may_be_directory or is_directory)


@contextlib.contextmanager
def _print_messages(
    options: Mapping[str, Any], quiet: bool, has_output_file: bool
) -> Iterator[None]:
    """Print warnings, log lines and progress to standard error, with keywords as flags."""

    class FlagFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return translate_keywords(super().format(record), options)

    def show_warning(message: object, *_: object, **__: object) -> None:
        print(f"warning: {translate_keywords(str(message), options)}", file=sys.stderr)

    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = show_warning
        warnings.simplefilter("ignore" if quiet else "default", MotifscanWarning)
        # Rows written to the same terminal would corrupt the progress bar.
        if not quiet and sys.stderr.isatty() and (has_output_file or not os.isatty(1)):
            from ..runtime.jobs import show_progress

            stack.enter_context(show_progress())
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(FlagFormatter())
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        log.setLevel(logging.ERROR if quiet else logging.INFO)
        yield
