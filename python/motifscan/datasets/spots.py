"""The spots of protein-binding microarrays: Codebook, UniPROBE, DREAM5 and plain tables."""

import re

import polars as pl

from ..errors import InputError, format_list
from ..files.table import Table, TableSource, read_table

SCHEMA = pl.Schema(
    {
        "dataset": pl.String,
        "probe": pl.String,
        "sequence": pl.String,
        "linker": pl.String,
        "signal": pl.Float64,
        "flag": pl.Boolean,
        "row": pl.Int64,
        "col": pl.Int64,
    }
)
MAX_GRID = 5000

_SEQUENCE_COLUMNS = ("pbm_sequence", "sequence", "probe_sequence", "seq")
_SIGNAL_COLUMNS = (
    "mean_signal_intensity",
    "signal",
    "signal_mean",
    "intensity",
    "signal_intensity",
)
_ALIASES = {
    "probe": ("id_probe", "probe", "probe_id", "id", "name"),
    "linker": ("linker_sequence", "linker"),
    "flag": ("flag", "flags"),
    "row": ("row",),
    "col": ("col", "column"),
}
_NO_SIGNAL = re.compile(r"(?i).*background|#?id_spot$|control$")
_DNA_PATTERN = r"(?i)^[ACGTUN]+$"


def read_spots(source: TableSource, name: str) -> pl.DataFrame:
    """Read one row per array and spot, with the columns of `SCHEMA`. `name` names a single array."""
    table = read_table(
        source,
        lambda keys: len(keys) > 1 and not keys.isdisjoint(_SEQUENCE_COLUMNS),
        "a table with a column of probe sequences and one of intensities",
        lambda row: len(row) > 1 and any(len(c) > 7 and re.match(_DNA_PATTERN, c) for c in row),
    )
    cells = table.cells
    if cells.is_empty():
        raise InputError(f"{table.label}: the table contains no probes")
    sequence = table.find_column(*_SEQUENCE_COLUMNS) or max(
        cells.columns, key=lambda column: cells[column].str.contains(_DNA_PATTERN).sum()
    )
    matches = {key: table.find_column(*names) for key, names in _ALIASES.items()}
    columns = {key: column for key, column in matches.items() if column and column != sequence}
    columns["sequence"] = sequence
    spots = pl.DataFrame({key: _parse_column(table, key, columns[key]) for key in columns})
    # The output of `normalize`, and DREAM5, list several arrays one after another.
    groups = [c for c in map(table.find_column, ("dataset", "tf_id", "arraytype")) if c]
    signals = _find_signal_columns(table, [*columns.values(), *groups])
    arrays = []
    for column in signals:
        dataset: pl.Expr | pl.Series = pl.lit(column if len(signals) > 1 else name)
        if groups:
            parts = [*map(pl.col, groups), *[pl.lit(column)] * (len(signals) > 1)]
            dataset = cells.select(pl.concat_str(parts, separator="_")).to_series().fill_null(name)
        signal = table.parse_numbers(column, "an intensity")
        arrays.append(spots.with_columns(signal=signal, dataset=dataset))
    combined = pl.concat([SCHEMA.to_frame(), *arrays], how="diagonal")
    return combined.with_columns(pl.col("flag").fill_null(False))


def _parse_column(table: Table, key: str, column: str) -> pl.Series:
    text = table.cells[column]
    if key in ("sequence", "linker"):
        text = text.replace(["NA", "N/A", "#N/A"], None)
        table.validate_rows(text.str.contains(_DNA_PATTERN), f"a {key} must be DNA", column)
        return text.str.to_uppercase()
    if key == "flag":
        tokens = text.str.to_lowercase().replace({"false": "0", "true": "1", "no": "0", "yes": "1"})
        flags = tokens.cast(pl.Float64, strict=False)
        table.validate_rows(tokens.is_null() | flags.is_not_null(), "a flag must be 0 or 1", column)
        return flags != 0
    if key in ("row", "col"):
        indices = table.parse_numbers(column, f"a {key}")
        is_valid = (indices == indices.floor()) & indices.is_between(0, MAX_GRID)
        table.validate_rows(is_valid, f"a {key} must be an integer from 0 to {MAX_GRID}", column)
        return indices.cast(pl.Int64)
    return text


def _find_signal_columns(table: Table, excluded: list[str]) -> list[str]:
    """Return the intensity column, or one such column per array."""
    if column := table.find_column(*_SIGNAL_COLUMNS):
        return [column]
    candidates = [c for c in table.cells.columns if c not in excluded and not _NO_SIGNAL.match(c)]
    numeric = [c for c in candidates if table.cells[c].str.contains(r"^[-+]?[\d.]").any()]
    if not numeric or (len(numeric) > 1 and not table.has_header):
        reason = f"columns {format_list(numeric)} could all be" if numeric else "no column contains"
        raise InputError(
            f"{table.format_location(0)}: {reason} intensities; name one column 'signal'"
        )
    return numeric
