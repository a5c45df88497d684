"""`by`, `bins` and `bin_edges`: groups of a table's rows, or the values of a trend test."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._typing import Floats, Integers
from ..errors import InputError, UsageError, check_range, log, warn
from ..files.table import MISSING, Table, find_label_variants
from ..runtime.options import Options

MAX_SETS = 200
# Integers with at most this many distinct values, each in several rows, are cluster numbers.
_MAX_CLUSTER_COUNT, _MIN_ROWS_PER_CLUSTER = 50, 5

type Groups = dict[str, Integers]


@dataclass(frozen=True, kw_only=True)
class Grouping(Options):
    by: str | None = None
    bins: int | None = None
    bin_edges: Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        if self.bins is not None:
            check_range("bins", self.bins, 2, MAX_SETS)
        if self.bins is not None and self.edges:
            raise UsageError("`bins` and `bin_edges` are mutually exclusive; omit one")

    @property
    def edges(self) -> list[float]:
        if self.bin_edges is None:
            return []
        items = self.bin_edges.split(",") if isinstance(self.bin_edges, str) else self.bin_edges
        edges = pl.Series([str(item).strip() for item in items], dtype=pl.String)
        edges = edges.cast(pl.Float64, strict=False).fill_nan(None)
        if edges.is_empty() or edges.has_nulls() or (edges.diff() <= 0).any():
            raise UsageError(
                f"`bin_edges` must be increasing numbers such as -1,0,1, not {self.bin_edges!r}"
            )
        return edges.to_list()

    @property
    def is_binned(self) -> bool:
        return self.bins is not None or self.bin_edges is not None

    @property
    def column(self) -> str | None:
        """The column to group by; bins default to the signal."""
        return self.by or ("signal" if self.is_binned else None)

    def find_trend(self, table: Table, column: str) -> Floats | None:
        """Return the values of `column` (NaN if missing) if they are continuous and not binned."""
        numbers, strings = table.get_floats(column), table.get_strings(column)
        distinct_count = numbers.drop_nulls().n_unique()
        if self.is_binned or 2 * numbers.count() <= strings.replace(MISSING, None).count():
            return None
        max_count = min(_MAX_CLUSTER_COUNT, numbers.count() / _MIN_ROWS_PER_CLUSTER)
        is_integer = (numbers == numbers.floor()).all()
        if distinct_count <= 2 or (is_integer and distinct_count <= max_count):
            log.info(f"{column} has only {distinct_count} distinct numbers; each is a set")
            return None
        numbers = table.parse_numbers(column, column, finite=False)
        _warn_missing(numbers, column)
        return numbers.to_numpy()

    def group_rows(self, table: Table, column: str) -> Groups:
        """Return the rows of each label or bin of `column`, in ascending order."""
        if self.is_binned:
            order = table.parse_numbers(column, "a value to bin", finite=False)
            if not order.count():
                raise InputError(f"{table.label}: {column} has no numbers; name a column with `by`")
            labels = _label_quantiles(order, self.bins) if self.bins else self._label_bins(order)
        else:
            labels, numbers = table.get_strings(column), table.get_floats(column)
            order = numbers if numbers.count() == labels.count() else labels
            if variants := find_label_variants(labels.unique(maintain_order=True)):
                raise InputError(
                    f"{table.label}: {column} has both {variants[0]}; spell each group one way"
                )
        names = labels.gather(order.arg_sort()).drop_nulls().unique(maintain_order=True)
        if len(names) > MAX_SETS:
            raise InputError(f"{len(names):,} sets exceed the limit of {MAX_SETS}; use `bins`")
        _warn_missing(labels, column)
        return {name: np.flatnonzero(labels.eq_missing(name)) for name in names}

    def _label_bins(self, numbers: pl.Series) -> pl.Series:
        """Label the bins between `edges`. A value equal to an edge is in the bin above it."""
        edges = self.edges
        inner = [f"{low:g} to {high:g}" for low, high in itertools.pairwise(edges)]
        spans = [f"below {edges[0]:g}", *inner, f"{edges[-1]:g} or more"]
        names = pl.Series([f"{number}: {span}" for number, span in enumerate(spans, 1)])
        labels: pl.Series = names[np.searchsorted(edges, numbers.to_numpy(), side="right")]
        return labels.set(numbers.is_null(), None)


def _label_quantiles(numbers: pl.Series, bin_count: int) -> pl.Series:
    """Label `bin_count` bins of equal size. Tied values share a bin."""
    indices = (numbers.rank("min").cast(pl.Int64) - 1) * bin_count // numbers.count()
    values = pl.DataFrame({"bin": indices.rank("dense"), "value": numbers})
    spans = values.drop_nulls().group_by("bin").agg(low=pl.min("value"), high=pl.max("value"))
    labels = {number: f"{number}: {low:.3g} to {high:.3g}" for number, low, high in spans.rows()}
    return values["bin"].replace_strict(labels, default=None)


def _warn_missing(values: pl.Series, column: str) -> None:
    if values.has_nulls():
        warn(f"left out {values.null_count():,} rows without a value in the column {column}")
