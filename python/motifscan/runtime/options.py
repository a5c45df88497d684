"""The base class of the option groups that public functions build from their keywords."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], /, **overrides: Any) -> Self:
        """Build the group from the same-named entries of `arguments`, usually `locals()`."""
        values = {name: arguments[name] for name in cls._get_defaults() if name not in overrides}
        return cls(**values, **overrides)

    def get_explicit_names(self) -> list[str]:
        """Return the names of the options that differ from their defaults."""
        defaults = self._get_defaults().items()
        return [name for name, default in defaults if not _is_default(getattr(self, name), default)]

    @classmethod
    @functools.cache
    def _get_defaults(cls) -> dict[str, Any]:
        return {field.name: field.default for field in fields(cls)}


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, float | int | str) and value == default)


def list_names(names: Iterable[str] | None) -> list[str]:
    """Return the names in an iterable or a comma-separated string."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())]
