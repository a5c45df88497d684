"""Modules that are imported on first use.

Importing polars takes a third of a small command's time, and scans to text need no frame.
"""

import importlib
import inspect
from annotationlib import Format
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

__all__ = ["get_signature", "mpl_axes", "pl"]

_is_inspecting = ContextVar("is_inspecting", default=False)


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return a signature with annotations as strings, without importing the modules they name."""
    # Even Format.STRING evaluates the annotations once, as a probe whose errors it ignores.
    with _is_inspecting.set(True):
        return inspect.signature(function, annotation_format=Format.STRING)


class _LazyModule:
    def __init__(self, module_name: str) -> None:
        self._module_name = module_name

    def __getattr__(self, name: str) -> Any:
        # Introspection tools request dunder attributes, which must not trigger the import.
        if name.startswith("__") or _is_inspecting.get():
            raise AttributeError(name)
        value = getattr(importlib.import_module(self._module_name), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import polars as pl
    from matplotlib import axes as mpl_axes
else:
    pl = _LazyModule("polars")
    mpl_axes = _LazyModule("matplotlib.axes")
