"""Conversion of other libraries' data frames to polars."""

from typing import Any

from .._lazy import pl


def to_polars_frame(source: Any) -> pl.DataFrame | None:
    """Convert a polars, pandas, Arrow or PyRanges frame; return None for any other type."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source if isinstance(source, pl.DataFrame) else source.collect()
    if not any(hasattr(source, name) for name in ("columns", "as_df")):
        return None
    import narwhals

    # The pyranges package stores one pandas frame per chromosome.
    native = source.as_df() if hasattr(source, "as_df") else source
    frame = narwhals.from_native(native, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        return None
    columns = [_to_series(str(name), frame.get_column(name)) for name in frame.columns]
    index = narwhals.maybe_get_index(frame)
    if index is not None and index.inferred_type == "string":
        columns.append(pl.Series("row names", list(index)))
    return pl.DataFrame(columns)


def _to_series(name: str, values: Any) -> pl.Series:
    """Convert through numpy or a list, because direct conversion from pandas requires pyarrow."""
    if values.dtype.is_numeric() and not values.null_count():
        return pl.Series(name, values.to_numpy())
    cells = zip(values.to_list(), values.is_null().to_list(), strict=True)
    return pl.Series(name, [None if missing else str(cell) for cell, missing in cells], pl.String)
