"""What `enrich`, `analyze` and `discover` compare: one set, several sets, or a trend."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ..._typing import Floats, Integers
from ...datasets.dataset import (
    SHUFFLE,
    TESTING_COUNTS,
    Dataset,
    NegativeCounts,
    add_negatives,
    is_keyword,
    load_negatives,
)
from ...datasets.grouping import Grouping, Groups
from ...datasets.promoters import Promoters
from ...datasets.row_filter import RowFilter
from ...datasets.table_rows import TableRows, read_gene_rows, read_table_rows
from ...datasets.windows import load_peak_sets
from ...errors import InputError, UsageError, format_list, log
from ...files.table import Table, TableSource
from ...runtime.options import Options
from ...sequences.collection import Sequences
from ...sequences.options import PromoterOptions, RegionOptions
from ...sequences.sources import (
    SequenceSource,
    get_source_name,
    resolve_sets,
    validate_region_lengths,
)

_MIN_TREND_COUNT = 4


@dataclass(frozen=True, kw_only=True)
class SetOptions(Options):
    """Which rows of the input are the positives, and which bases of each."""

    where: str | None = None
    whole: bool = False
    annotation: TableSource | None = None
    upstream: int | None = None
    downstream: int | None = None


@dataclass(frozen=True)
class Sets:
    """Sequences that are scored once, and the positive and negative rows of each set."""

    sequences: Sequences
    rows: Mapping[str, tuple[Integers, Integers]]
    template: Dataset
    """The only set, or a dataset with the name and the properties that all sets share."""

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Sets:
        rows = {dataset.name: (np.flatnonzero(dataset.is_bound), np.flatnonzero(~dataset.is_bound))}
        return cls(dataset.sequences, rows, dataset)

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def controls(self) -> str:
        return self.template.controls

    @property
    def testable(self) -> bool:
        return self.template.testable

    def iter_datasets(self) -> Iterator[tuple[Dataset, Integers]]:
        """Yield the dataset of each set, and its rows in `sequences`."""
        for name, rows in self.rows.items():
            positives, negatives = map(self.sequences.take, rows)
            dataset = replace(self.template, positives=positives, negatives=negatives, name=name)
            yield dataset, np.concatenate(rows)


def read_single_set(
    positives: Any,
    negatives: Any,
    regions: RegionOptions,
    options: SetOptions,
    seed: int,
    min_length: int,
    counts: NegativeCounts = TESTING_COUNTS,
) -> Dataset:
    """Read one set of regions, sequences or genes, with its negatives."""
    rows = _read_rows(positives, negatives, regions, options, None)
    if rows.labels is not None:
        names = rows.labels.cells.to_series().unique(maintain_order=True)
        raise InputError(
            f"expected one set of positives, got {len(names):,}: {format_list(names, 5)}; "
            "`enrich` compares several"
        )
    return _build_dataset(rows, negatives, seed, min_length, counts)


def read_sets(
    positives: Any,
    negatives: Any,
    regions: RegionOptions,
    options: SetOptions,
    grouping: Grouping,
    seed: int,
    min_length: int,
) -> Sets:
    """Read one set, several sets, or a table that `grouping` splits or orders."""
    if options.annotation is not None and grouping.is_binned and grouping.by is None:
        raise UsageError("with `annotation`, `bins` and `bin_edges` need a column in `by`")
    rows = _read_rows(positives, negatives, regions, options, grouping.column)
    if rows.labels is None:
        return Sets.from_dataset(_build_dataset(rows, negatives, seed, min_length, TESTING_COUNTS))
    validate_region_lengths(rows.sequences, min_length)
    labels = rows.labels.cells.to_series()
    groups: dict[str, Integers]
    if grouping.column is None:
        names = labels.drop_nulls().unique(maintain_order=True)
        groups = {name: np.flatnonzero(labels.eq_missing(name)) for name in names}
    elif (values := grouping.find_trend(rows.labels, labels.name)) is None:
        groups = grouping.group_rows(rows.labels, labels.name)
    elif negatives is None:
        return Sets.from_dataset(_build_trend(rows, labels.name, values))
    else:
        raise UsageError(f"a trend along {labels.name} has no `negatives`; omit them or set `bins`")
    return _compare_groups(rows, groups, negatives)


def _read_rows(
    positives: Any, negatives: Any, regions: RegionOptions, options: SetOptions, column: str | None
) -> TableRows:
    row_filter = None if options.where is None else RowFilter.from_sql(options.where)
    extent = PromoterOptions(upstream=options.upstream, downstream=options.downstream)
    if options.annotation is not None:
        promoters = Promoters.from_annotation(options.annotation, regions, extent)
        return read_gene_rows(positives, negatives, promoters, column, row_filter)
    if extent.is_requested:
        raise UsageError("`upstream` and `downstream` need `annotation`")
    names, sources = resolve_sets(positives)
    if column or row_filter:
        if len(sources) > 1:
            raise UsageError(f"`by`, `bins` and `where` apply to one table, got {len(sources)}")
        rows = read_table_rows(sources[0], regions, options.whole, column, row_filter)
        return rows if negatives is None else replace(rows, negatives=None)
    parts, regions = load_peak_sets(sources, regions, options.whole)
    if len(parts) == 1:
        return TableRows(get_source_name(sources[0], "the positives"), parts[0], None, regions)
    if empty := [name for name, part in zip(names, parts, strict=True) if not len(part)]:
        raise InputError(f"{format_list(empty)}: the set is empty")
    name, labels = format_list(names, 3), np.repeat(names, list(map(len, parts)))
    table = Table(name, pl.DataFrame({"set": labels}))
    return TableRows(name, sum(parts[1:], parts[0]), table, regions)


def _build_dataset(
    rows: TableRows,
    negatives: SequenceSource | None,
    seed: int,
    min_length: int,
    counts: NegativeCounts,
) -> Dataset:
    if rows.negatives is None:
        options = rows.options
        return add_negatives(
            rows.sequences, rows.name, negatives, options, seed, min_length, counts
        )
    if not len(rows.negatives):
        raise InputError(
            f"{rows.name}: `where` selects all {len(rows.sequences):,} rows, and leaves no negatives"
        )
    validate_region_lengths(rows.sequences, min_length)
    dataset = _to_dataset(rows, rows.sequences, rows.negatives, rows.controls)
    log.info(dataset.describe())
    return dataset


def _to_dataset(
    rows: TableRows, positives: Sequences, negatives: Sequences, controls: str
) -> Dataset:
    dataset = Dataset(positives, negatives, rows.name, controls, testable=rows.testable)
    return replace(dataset, width=rows.options.width, extent=rows.extent)


def _build_trend(rows: TableRows, column: str, values: Floats) -> Dataset:
    """Split the rows at their median. The halves only define the fractions and folds."""
    valid_rows = np.flatnonzero(~np.isnan(values))
    if len(valid_rows) < _MIN_TREND_COUNT:
        raise InputError(
            f"{rows.name}: a trend needs {_MIN_TREND_COUNT} rows, got {len(valid_rows)}"
        )
    values, median = values[valid_rows], np.quantile(values[valid_rows], 0.5, method="lower")
    is_high = values > median if (values > median).any() else values >= median
    high, low = (rows.sequences.take(valid_rows[mask]) for mask in (is_high, ~is_high))
    dataset = _to_dataset(rows, high, low, controls=f"the rows with the lower half of {column}")
    log.info(f"Testing the trend along {column} in {len(values):,} rows")
    return replace(dataset, trend=np.append(values[is_high], values[~is_high]), trend_name=column)


def _compare_groups(rows: TableRows, groups: Groups, negatives: SequenceSource | None) -> Sets:
    """Compare each group with the negatives, or without any with the other groups."""
    sequences, controls, description = rows.sequences, rows.negatives, rows.controls
    if controls is None and negatives is not None:
        if is_keyword(negatives, SHUFFLE):
            raise UsageError(f"`negatives='shuffle'` needs one set of positives, got {len(groups)}")
        controls = load_negatives(negatives, rows.options)
        description = get_source_name(negatives, "given")
    if controls is not None and len(controls) and groups:
        negative_rows = np.arange(len(controls)) + len(sequences)
        pairs = {key: (group, negative_rows) for key, group in groups.items()}
        template = _to_dataset(rows, sequences, controls, description)
        return Sets(template.sequences, pairs, template)
    if len(groups) < 2:
        raise InputError(f"{rows.name}: expected at least 2 sets to compare, got {len(groups)}")
    all_rows = np.concatenate(list(groups.values()))
    pairs = {key: (group, np.setdiff1d(all_rows, group)) for key, group in groups.items()}
    return Sets(sequences, pairs, _to_dataset(rows, sequences, sequences, "the other sets"))
