"""Record the call that produced a result, for output formats that have metadata.

Records omit times, thread counts and directories, so that outputs are reproducible byte for byte.
"""

import contextlib
import json
import os
import re
import weakref
from collections.abc import Iterator, Mapping, Sized
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

from .._core import __version__
from .paths import LABEL_KEYWORDS, is_output_keyword, list_input_paths

METADATA_KEY = "motifscan"
RELEASES = {"jaspar": "JASPAR 2026 CORE", "hocomoco": "HOCOMOCO v13 CORE"}

# These options affect the destination or the speed, not the result.
_EXCLUDED_OPTIONS = {
    "threads",
    "cache",
    "workers",
    "executor",
    "scheduler",
    "quiet",
    "self",
    "format",
    "about",
    "warn_unreachable",
}
_MAX_TEXT_LENGTH, _MAX_CALL_LENGTH, _MAX_ITEM_COUNT = 200, 1000, 50

_current_call: ContextVar[tuple[str, Mapping[str, Any]] | None] = ContextVar("call", default=None)
# The record of each live result, keyed by `id` because frames are unhashable.
_records: dict[int, dict[str, Any]] = {}
_input_paths: dict[int, dict[Path, str]] = {}


@contextlib.contextmanager
def record_call(command: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Record this call as the provenance of outputs in the block, unless an outer call is set."""
    token = _current_call.set(_current_call.get() or (command, options))
    try:
        yield
    finally:
        _current_call.reset(token)


def is_recording() -> bool:
    return _current_call.get() is not None


def attach_provenance[T](result: T, inputs: Mapping[Path, str] | None = None) -> T:
    """Associate `result` with the current call and its `inputs`, for a call that writes it."""
    key = id(result)
    # None and numbers do not support weak references, and are never written.
    if key not in _records and type(result).__weakrefoffset__:
        _records[key] = get_current_record()
        _input_paths[key] = dict(inputs or {})
        weakref.finalize(result, _remove_record, key)
    return result


def _remove_record(key: int) -> None:
    del _records[key], _input_paths[key]


def find_inputs(arguments: Mapping[str, object]) -> dict[Path, str]:
    """Return the input paths of `arguments`, and of the calls that computed them."""
    inherited = (_input_paths.get(id(value), {}) for value in arguments.values())
    return {path: "" for paths in inherited for path in paths} | list_input_paths(arguments)


def get_file_metadata(result: object) -> dict[str, str]:
    """Return the metadata for a file that contains `result`."""
    return {METADATA_KEY: format_record(_records.get(id(result)))}


def get_current_record() -> dict[str, Any]:
    """Return the version and, during a call, its command, options and bundled databases."""
    if (call := _current_call.get()) is None:
        return {"version": __version__}
    recorded = {
        name: value
        for name, value in call[1].items()
        if name not in _EXCLUDED_OPTIONS and not is_output_keyword(name)
    }
    options = {
        name: value
        if name in LABEL_KEYWORDS and isinstance(value, str)
        else _summarize_value(value)
        for name, value in sorted(recorded.items())
        if value is not None and value is not False
    }
    return {
        "version": __version__,
        "command": call[0],
        "options": options,
        "databases": find_releases(options),
    }


def find_releases(options: object) -> list[str]:
    """Return the releases of the bundled collections that `options` refer to."""
    prefixes = re.findall(r'"(\w+):', json.dumps(options).lower())
    return [release for key, release in RELEASES.items() if key in prefixes]


def format_record(record: Mapping[str, Any] | None = None) -> str:
    """Format `record`, by default the current one, as one line of JSON."""
    return json.dumps(record or get_current_record(), separators=(", ", ": "))


class _FormattedCall(str):
    """An earlier call in Python syntax."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        options = (
            f"{name}={value if isinstance(value, cls) else json.dumps(value)}"
            for name, value in record["options"].items()
        )
        return cls(f"{record['command']}({', '.join(options)})")


def _summarize_value(value: Any) -> Any:
    """Reduce a path to its file name, a result to its call, and other data to type and size."""
    if isinstance(value, _FormattedCall):
        return value
    if (record := _records.get(id(value))) and len(
        call := _FormattedCall.from_record(record)
    ) <= _MAX_CALL_LENGTH:
        return call
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if len(text) > _MAX_TEXT_LENGTH and os.sep not in text:
            return f"<text of {len(text):,} letters>"
        # A slash also occurs in labels, such as the column "KO/WT".
        path = Path(text)
        is_path = not isinstance(value, str) or path.is_absolute() or path.exists()
        return path.name if is_path else text
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else str(value)
    if isinstance(value, list | tuple) and len(value) <= _MAX_ITEM_COUNT:
        return list(map(_summarize_value, value))
    if isinstance(label := getattr(value, "id", None), str):
        return f"<{type(value).__name__} {label}>"
    if hasattr(value, "nnz"):  # A sparse matrix has no length.
        return f"<{type(value).__name__} of shape {value.shape}>"
    has_length = isinstance(value, Sized) and getattr(value, "shape", None) != ()
    return (
        f"<{type(value).__name__} of {len(value):,}>" if has_length else f"<{type(value).__name__}>"
    )
