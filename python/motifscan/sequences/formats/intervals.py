"""Tables of regions in any layout, as 0-based and half-open intervals."""

import itertools
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ...constants import MAX_POSITION
from ...errors import InputError, UsageError, check_choice, format_list, log
from ...files.columns import STRAND
from ...files.table import Table, TableSource, concat_tables, to_column_key
from ..options import RegionOptions
from .detection import Shape, detect_layout, detect_string_layout, open_regions
from .features import read_features
from .layouts import (
    ADJUSTED_PVALUE_KEYS,
    BED,
    CONTIG_KEYS,
    END_KEYS,
    GFF3,
    GTF,
    LAYOUTS,
    REGION_PATTERN,
    START_KEYS,
    TABLE,
    RegionLayout,
)

_DECIMAL_COMMA = r"^[-+]?\d+,\d+([eE].*)?$"
_PVALUE_KEY = re.compile(r"(^|[^a-z]|adj|log)[pq][._]?(val|adj|$)|fdr|fwer|bonferroni")
HAS_SUMMITS = "has summits"
SCHEMA = pl.Schema(
    {
        "sequence": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "name": pl.String,
        "strand": STRAND,
        "signal": pl.Float64,
        "summit": pl.Int64,
    }
)


def read_intervals(
    source: TableSource | Table,
    options: RegionOptions,
    feature: str | None = None,
    extra_columns: Sequence[str] = (),
    with_ids: bool = False,
    flag_summits: bool = False,
) -> pl.DataFrame:
    """Read the regions of a file or frame, with the columns of `SCHEMA` and `extra_columns`.

    With `with_ids`, the genes of a GTF or GFF keep the identifier columns of `read_features`.
    With `flag_summits`, the column `HAS_SUMMITS` is added if the source states its summits.
    """
    explicit_layout = None
    if options.region_format is not None:
        key = check_choice("region_format", options.region_format.lower(), LAYOUTS)
        explicit_layout = LAYOUTS[key]
    batches, shape = open_regions(source, explicit_layout)
    if (first := next(batches, None)) is None:
        return SCHEMA.to_frame()
    name = Path(source).name.lower() if isinstance(source, str | os.PathLike) else ""
    suffix = Path(re.sub(r"\.(gz|bgz|zst)$", "", name)).suffix
    # Unknown column names do not affect the layout, but `signal` may refer to one.
    titles = first.cells.columns
    numbers = [str(i) for i in range(1, len(titles) + 1)]
    layout = explicit_layout or detect_string_layout(titles)
    layout = layout or detect_layout(
        first if shape is None else first.rename_columns(numbers), shape, suffix
    )
    batches = itertools.chain([first], batches)
    if layout in (GTF, GFF3):
        if shape != Shape.FEATURE or extra_columns or options.signal not in (None, "score", "6", 6):
            raise InputError(f"{first.label}: GTF and GFF have nine columns; only score is usable")
        log.info(f"{first.label}: read as {layout.name.upper()}")
        features = read_features(batches, feature, layout is GFF3, with_ids)
        return conform_regions(features).with_columns(features.drop(list(SCHEMA), strict=False))
    if feature is not None:
        raise UsageError(f"`feature` applies only to GTF and GFF; {first.label} is {layout.name}")
    signal = None if options.signal is None else _resolve_column(first, options.signal, "signal")
    if signal is None and options.top and not first.find_column(*layout.signals):
        signal = first.find_column(*ADJUSTED_PVALUE_KEYS)
    extra = {column: _resolve_column(first, column, "column") for column in extra_columns}
    table = concat_tables(batches) if first.lines is not None else first
    extra_series = [table.cells[title].alias(column) for column, title in extra.items()]
    signal_index = None if signal is None else titles.index(signal)
    if shape is not None and not layout.string_columns:
        if not layout.fields:
            raise InputError(f"{table.label}: the layout {layout.name} needs a header")
        table = table.rename_columns(numbers).rename_columns(layout.fields.split())
    signal = None if signal_index is None else table.cells.columns[signal_index]
    parser = _RegionParser(table, layout, explicit_layout is not None, suffix)
    parsed = parser.parse_regions(signal)
    regions = conform_regions(parsed)
    # Our own tables have the midpoint in place of a missing summit.
    has_summits = "summit" in parsed and parsed["summit"].count() and layout.name != "motifscan"
    if flag_summits and has_summits:
        regions = regions.with_columns(pl.lit(True).alias(HAS_SUMMITS))
    return regions.hstack([column for column in extra_series if column.name not in SCHEMA])


def _resolve_column(table: Table, column: str | int, subject: str) -> str:
    """Resolve `column`, a name or a 1-based number, to a column name."""
    titles = table.cells.columns
    if name := table.find_column(to_column_key(str(column))):
        return name
    if str(column).isdigit() and 1 <= int(column) <= len(titles):
        return titles[int(column) - 1]
    choices = format_list(titles, 20) if table.has_header else f"numbered 1 to {len(titles)}"
    raise InputError(f"{table.label}: the {subject} {column!r} is none of the columns: {choices}")


@dataclass(frozen=True)
class _RegionParser:
    """Parses the regions of `table` according to `layout`."""

    table: Table
    layout: RegionLayout
    is_explicit: bool
    suffix: str

    def parse_regions(self, signal: str | None) -> pl.DataFrame:
        table, layout = self.table, self.layout
        regions, base = (
            (self._parse_strings(), 0) if layout.string_columns else self._parse_coordinates()
        )
        start, end = regions["start"], regions["end"]
        table.validate_rows(end >= start, "the end lies before the start")
        if name := table.find_column(*layout.names):
            regions = regions.with_columns(name=table.get_strings(name))
        if strand := table.find_column("strand"):
            regions = regions.with_columns(strand=self._parse_strands(strand))
        if signal := signal or self._find_signal():
            regions = regions.with_columns(signal=self._parse_signals(signal))
        if summit := table.find_column(*layout.summits):
            regions = regions.with_columns(summit=self._parse_summits(summit, start, end, base))
        if layout.name != "motifscan":
            labels = {c: f"{c} (column {i})" for i, c in enumerate(table.cells.columns, 1)}
            log.info(
                f"{table.label}: read as {layout.name}, counting from {base}; "
                f"signal: {labels[signal] if signal else 'none'}; "
                f"summit: {labels[summit] if summit else 'the midpoint'}"
            )
        return regions

    def _parse_coordinates(self) -> tuple[pl.DataFrame, int]:
        table = self.table
        contig, first, last = (
            table.find_column(*names) for names in (CONTIG_KEYS, START_KEYS, END_KEYS)
        )
        if not (contig and first and last):
            raise InputError(
                f"{table.format_location(0)}: too few columns for the layout {self.layout.name}"
            )
        # Windows from `read_regions` may extend past the start of their contig.
        minimum = -MAX_POSITION if table.lines is None or self.layout.name == "motifscan" else 0
        start, end = (
            table.parse_positions(first, "start", minimum),
            table.parse_positions(last, "end", minimum),
        )
        table.validate_rows(table.get_strings(contig).is_not_null(), "the sequence has no name")
        if base := self._infer_base(start, end):
            table.validate_rows(
                start >= 1, f"positions count from 1 in the layout {self.layout.name}", first
            )
        regions = pl.DataFrame(
            {"sequence": table.get_strings(contig), "start": start - base, "end": end}
        )
        return regions, base

    def _infer_base(self, start: pl.Series, end: pl.Series) -> int:
        """Infer whether coordinates are 0- or 1-based, from the length column if there is one."""
        if self.is_explicit:
            return self.layout.base
        if length := self.table.find_column("width", "length"):
            difference = (self.table.get_floats(length) - (end - start)).unique().to_list()
            if difference in ([0], [1]):
                return int(difference[0])
        if self.table.find_column("seqnames") and self.layout is not TABLE:
            return int(self.suffix != ".bed")
        return self.layout.base

    def _parse_signals(self, column: str) -> pl.Series:
        """Parse `column`, converting p-values to -log10 so that a larger signal is stronger."""
        values, key = self.table.parse_numbers(column, "the signal", False), to_column_key(column)
        if not _PVALUE_KEY.search(key) or not values.count():
            return values
        if "log" in key:
            return values.abs()
        # In the peak formats, these columns are -log10 already.
        if key in ("pvalue", "qvalue") and key in self.layout.fields.split():
            return values
        if not values.is_between(0, 100 if "fdr" in key else 1).all():
            return values
        log.info(f"{self.table.label}: {column} contains p-values; the signal is their -log10")
        return 0 - values.clip(sys.float_info.min).log10()

    def _find_string_column(self) -> str:
        """Return the column of region strings. Raise `InputError` if several could be it."""
        table = self.table
        counts = {
            column: table.get_strings(column).head(100).str.contains(REGION_PATTERN).sum()
            for column in table.cells.columns
        }
        best = max(counts, key=counts.__getitem__)
        columns = [column for column, count in counts.items() if 2 * count > counts[best]]
        if (named := table.find_column(*self.layout.string_columns)) in columns:
            return named or best
        strings = (table.get_strings(c).str.replace_all("[:_]", "-") for c in columns)
        if len(columns) > 1 and any((a != b).any() for a, b in itertools.pairwise(strings)):
            raise InputError(
                f"{table.label}: the columns {format_list(columns)} contain different regions; "
                "name one of them region in the header"
            )
        return best

    def _parse_strings(self) -> pl.DataFrame:
        table, column = self.table, self._find_string_column()
        parts = table.get_strings(column).str.extract_groups(REGION_PATTERN).struct.unnest()
        table.validate_rows(
            parts["1"].is_not_null(), "expected a region such as chr1:100-200", column
        )
        start, end = (pl.coalesce(*groups).str.replace_all(",", "") for groups in ("246", "357"))
        numbers = replace(table, cells=parts.select(start=start, end=end))
        regions = parts.select(sequence="1", strand=pl.coalesce("8", "9").replace(".", None))
        return regions.with_columns(
            numbers.parse_positions(edge, edge) for edge in ("start", "end")
        )

    def _parse_strands(self, column: str) -> pl.Series:
        tokens = self.table.get_strings(column).str.to_lowercase()
        aliases = dict(self.layout.strands)
        strands = tokens.replace_strict(aliases, default=None, return_dtype=pl.String)
        if self.layout is BED and not tokens.is_in(["+", "-"]).any():
            # If only the first columns are BED, the sixth may be a count.
            return strands.clear(len(strands))
        return strands

    def _find_signal(self) -> str | None:
        table = self.table
        present = [column for name in self.layout.signals if (column := table.find_column(name))]
        # Skip columns without numbers, but keep those with decimal commas, which are rejected later.
        numeric = [
            column
            for column in present
            if table.get_floats(column).count()
            or table.get_strings(column).str.contains(_DECIMAL_COMMA).any()
        ]
        varying = [column for column in numeric if table.cells[column].drop_nulls().n_unique() > 1]
        return next(iter(varying or numeric), None)

    def _parse_summits(self, column: str, start: pl.Series, end: pl.Series, base: int) -> pl.Series:
        table, kind = self.table, self.layout.summit
        if kind == "range":
            groups = table.get_strings(column).str.extract_groups(r":(\d+)-(\d+)$")
            edges = groups.struct.unnest().cast(pl.Int64, strict=False)
            summits = (edges["1"] + edges["2"]) // 2
        else:
            values = table.parse_positions(column, "summit", -MAX_POSITION, required=False)
            if self.layout.name == "motifscan":
                return values
            values = values.replace(-1, None)
            candidates = {
                "position": values - base,
                "offset": start + values,
                "offset from 1": start + values - 1,
            }
            key = self._infer_summit_kind(candidates, start, end) if kind == "either" else kind
            summits = candidates[key]
        table.validate_rows(summits.is_between(start, end), "the summit lies outside its peak")
        return summits

    def _infer_summit_kind(
        self, candidates: Mapping[str, pl.Series], start: pl.Series, end: pl.Series
    ) -> str:
        """Infer whether a column named summit contains positions or offsets."""
        kinds = ("position", "offset")
        counts = {kind: int(candidates[kind].is_between(start, end).sum()) for kind in kinds}
        both_fit = counts["position"] == counts["offset"] == candidates["offset"].count()
        differ = (candidates["position"] != candidates["offset"]).any()
        if both_fit and differ and self.table.find_column("abs_summit") is None:
            raise InputError(
                f"{self.table.label}: summit could be a position or an offset from the start; name "
                "it abs_summit for a position, or peak with `region_format=narrowPeak` for an offset"
            )
        return max(counts, key=counts.__getitem__)


def conform_regions(table: pl.DataFrame) -> pl.DataFrame:
    """Select the columns of `SCHEMA`. A missing summit becomes the midpoint."""
    table = table.select(
        (pl.col(name) if name in table else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in SCHEMA.items()
    )
    return table.with_columns(pl.col("summit").fill_null((pl.col("start") + pl.col("end")) // 2))
