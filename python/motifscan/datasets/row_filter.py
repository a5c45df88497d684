"""`where`: the selection of positives from a results table, by a SQL expression."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import InputError, UsageError, format_list, log
from ..files.table import MISSING, Table, to_column_key

_EXAMPLE = "padj < 0.05 AND log2FoldChange > 1"
# Quoted text, then what R users type: a dotted column name such as adj.P.Val, & and |.
_TOKEN = re.compile(r"""("[^"]*"|'[^']*')|(?<![\w.])([A-Za-z_]\w*(?:\.\w+)+)|(&&?)|\|\|?""")
_NULL_TEST = re.compile(r"\b(null|coalesce|ifnull)\b", re.IGNORECASE)


@dataclass(frozen=True)
class RowFilter:
    text: str
    expression: pl.Expr

    @classmethod
    def from_sql(cls, text: str) -> Self:
        try:
            expression = pl.sql_expr(_TOKEN.sub(_convert_token, text))
        except pl.exceptions.PolarsError as error:
            raise UsageError(
                f"`where` must be a SQL expression such as {_EXAMPLE!r}, not {text!r}: "
                f"{_get_first_line(error)}"
            ) from None
        return cls(text, expression)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.expression.meta.root_names()))

    def split_rows(self, table: Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return the masks of the selected rows, and of the other rows that are valid negatives.

        A row with a missing number was not tested: DESeq2 has NA for unexpressed genes, whose
        promoters differ from those of any list of expressed genes.
        """
        cells = pl.DataFrame([_parse_column(table, name) for name in self.columns])
        is_selected = self._evaluate(cells, table.label)
        is_other = ~is_selected
        if not is_selected.any():
            raise InputError(f"{table.label}: none of the {len(cells):,} rows has {self.text}")
        is_missing = np.zeros(len(cells), bool)
        for column in cells.select(pl.selectors.numeric()):
            is_missing |= column.is_null().to_numpy()
        if not _NULL_TEST.search(self.text) and (is_other & ~is_missing).any():
            is_other &= ~is_missing
        missing_count = len(cells) - is_selected.sum() - is_other.sum()
        log.info(
            f"{table.label}: {is_selected.sum():,} rows have {self.text}, {is_other.sum():,} do not"
            + f", and {missing_count:,} with a missing number are left out" * bool(missing_count)
        )
        return is_selected, is_other

    def _evaluate(self, cells: pl.DataFrame, label: str) -> NDArray[np.bool_]:
        try:
            values = cells.select(self.expression).to_series()
        except pl.exceptions.PolarsError as error:
            text_columns = cells.select(pl.selectors.string()).columns
            hint = f"; not all values of {format_list(text_columns)} are numbers"
            raise InputError(
                f"{label}: cannot evaluate `where` {self.text!r}: {_get_first_line(error)}"
                + hint * bool(text_columns)
            ) from None
        if values.dtype != pl.Boolean or len(values) != len(cells):
            raise UsageError(
                f"`where` must be true or false for each row, as {_EXAMPLE!r} is, not {self.text!r}"
            )
        return np.asarray(values.fill_null(False))


def resolve_column(table: Table, name: str, keyword: str) -> str:
    """Return the column `name`, in any letter case. `keyword` is the option that names it."""
    column = name if name in table.cells else table.find_column(to_column_key(name))
    if column is None:
        columns = format_list(table.cells.columns, 20)
        raise InputError(f"{table.label}: `{keyword}` names {name!r}, which is none of {columns}")
    return column


def _parse_column(table: Table, name: str) -> pl.Series:
    """Return the column `name` as numbers or booleans if all of its values are, else as text."""
    column = resolve_column(table, name, "where")
    strings, numbers = table.get_strings(column).replace(MISSING, None), table.get_floats(column)
    if strings.drop_nulls().str.contains("(?i)^(true|false)$").all() and strings.count():
        return (strings.str.to_lowercase() == "true").alias(name)
    return (numbers if numbers.count() == strings.count() else strings).alias(name)


def _convert_token(match: re.Match[str]) -> str:
    quoted, dotted_name, conjunction = match.groups()
    return quoted or (f'"{dotted_name}"' if dotted_name else " AND " if conjunction else " OR ")


def _get_first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
