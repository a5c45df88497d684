"""The decorator of every public function."""

import functools
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from types import GeneratorType
from typing import Any, cast

from .._lazy import get_signature
from ..errors import EmptyMotifsError, record_run_warnings
from .docstrings import complete_docstring
from .fork_safety import require_polars_threads
from .jobs import iterate_with_threads, use_threads
from .paths import is_output_keyword, list_input_paths
from .provenance import attach_provenance, find_inputs, is_recording, record_call
from .transaction import open_transaction

type EmptyResultFactory = Callable[[Mapping[str, Any]], Any]

_call_depth: ContextVar[int] = ContextVar("call_depth", default=0)


def is_nested_call() -> bool:
    """Return whether the running public function was called by another one."""
    return _call_depth.get() > 1


def public_api[Function: Callable[..., Any]](
    columns: Mapping[str, str] | None = None,
    /,
    *,
    fork_safe: bool = False,
    provenance: bool = False,
    without_motifs: EmptyResultFactory | None = None,
    descriptions: Mapping[str, str] | None = None,
    **overrides: str,
) -> Callable[[Function], Function]:
    """Complete a function's docstring, and apply its `threads` keyword to everything it calls.

    A function with `threads`, an output keyword or `provenance=True` records each outermost call as
    the provenance of what it writes and returns, and runs it in an output transaction. One with
    `threads` raises in a forked process that has lost polars' thread pool, unless `fork_safe`.
    `without_motifs` builds the result from the arguments if a motif source is empty.
    """

    def decorate(function: Function) -> Function:
        signature = get_signature(function)
        if docstring := function.__doc__:
            texts = {**(descriptions or {}), **overrides}
            function.__doc__ = complete_docstring(docstring, signature, columns or {}, texts)
        has_threads = "threads" in signature.parameters
        if not (has_threads or provenance or any(map(is_output_keyword, signature.parameters))):
            return function
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}

        def bind_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
            return defaults | dict(zip(defaults, args, strict=False)) | kwargs

        def call_with_threads(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            threads = kwargs.get("threads")
            token = _call_depth.set(_call_depth.get() + 1)
            try:
                with use_threads(threads):
                    result = function(*args, **kwargs)
            except EmptyMotifsError:
                if without_motifs is None:
                    raise
                result = without_motifs(bind_arguments(args, kwargs))
            finally:
                _call_depth.reset(token)
            return (
                iterate_with_threads(threads, result)
                if isinstance(result, GeneratorType)
                else result
            )

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if has_threads and not fork_safe:
                require_polars_threads(f"{function.__name__}()")
            if is_recording():
                return call_with_threads(args, kwargs)
            arguments = bind_arguments(args, kwargs)
            with (
                record_call(function.__name__, arguments),
                record_run_warnings(),
                open_transaction(arguments, find_inputs(arguments)) as transaction,
            ):
                result = call_with_threads(args, kwargs)
                inputs = dict(transaction.inputs)
                if function.__name__.startswith("read_"):
                    # A reader's result may be saved back to its file, which is the first argument.
                    for path in list_input_paths(dict([next(iter(arguments.items()))])):
                        del inputs[path]
                return attach_provenance(result, inputs)

        return cast(Function, wrapper)

    return decorate
