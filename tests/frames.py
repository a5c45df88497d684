"""Convert frames to the types and precision of text output."""

import decimal

import polars as pl


def cast_categoricals(frame):
    return frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))


def round_up_pvalues(pvalues):
    """Round p-values up to three significant digits, as text output does."""
    context = decimal.Context(prec=3, rounding=decimal.ROUND_CEILING)
    return pl.Series([float(context.create_decimal(repr(pvalue))) for pvalue in pvalues])
