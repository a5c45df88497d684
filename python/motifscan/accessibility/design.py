"""Sample sheets, and the contrasts between their conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from .._typing import Floats
from ..errors import InputError, UsageError, format_list, log, warn
from ..files.table import ROW_NAMES, Table, TableSource, to_column_key
from .count_table import CountTable
from .replicates import build_indicators
from .tables import read_header_table, read_labels, require_column

REST = "rest"
_SAMPLE_KEYS = ("sample", "sampleid", "sample_id", "sample_name", to_column_key(ROW_NAMES), "name")
_CONDITION_KEYS = ("condition", "group", "treatment", "cell_type", "tissue", "genotype", "factor")
_BATCH_KEYS = ("batch", "block", "donor", "subject", "patient")


@dataclass(frozen=True)
class Design:
    conditions: pl.Series
    """The condition of each sample."""
    batches: pl.Series | None
    contrasts: dict[str, Floats]
    """The weight of each condition, in order of appearance, by the contrast's name."""

    @classmethod
    def from_conditions(
        cls, conditions: pl.Series, batches: pl.Series | None, contrasts: Sequence[str]
    ) -> Self:
        names = conditions.unique(maintain_order=True).to_list()
        return cls(conditions, batches, {text: _parse_contrast(text, names) for text in contrasts})

    def build_matrix(self) -> Floats:
        """Return a column per condition, and then per batch."""
        factors = [self.conditions, *([] if self.batches is None else [self.batches])]
        return np.hstack(list(map(build_indicators, factors)))

    def build_weights(self) -> Floats:
        """Return contrasts by the columns of `build_matrix`."""
        weights = np.array(list(self.contrasts.values()))
        batch_count = 0 if self.batches is None else self.batches.n_unique()
        return np.pad(weights, [(0, 0), (0, batch_count)])

    def build_sample_weights(self) -> Floats:
        """Return samples by contrasts: the weights of the least-squares estimates."""
        weights: Floats = self.build_weights() @ np.linalg.pinv(self.build_matrix())
        return weights.T

    def is_estimable(self) -> bool:
        return np.allclose(
            self.build_sample_weights().T @ self.build_matrix(), self.build_weights()
        )


def read_design(
    counts: CountTable, sheet: TableSource | None, by: str | None, contrasts: Sequence[str]
) -> tuple[CountTable, Design]:
    """Return `counts` with only the samples of `sheet`, in its order, and their design."""
    if sheet is None:
        if by is not None:
            raise UsageError(f"`by={by!r}` names a column of `samples`, which is not set")
        return counts, Design.from_conditions(pl.Series(counts.sample_names), None, contrasts)
    table = read_header_table(sheet)
    samples, conditions = _read_conditions(table, by)
    columns = _match_samples(table, samples, counts)
    batch_column = table.find_column(*_BATCH_KEYS)
    rows = pl.DataFrame({"column": columns, "condition": conditions})
    if batch_column and batch_column != conditions.name:
        rows = rows.with_columns(batch=read_labels(table, batch_column))
    # A sample may have a row for each sequencing run.
    is_repeat = ~rows["column"].is_first_distinct()
    is_duplicate = ~rows.to_struct().is_first_distinct()
    table.validate_rows(is_repeat == is_duplicate, "the sample is listed twice, with other labels")
    rows = rows.filter(~is_repeat)
    if unlisted := [column for column in counts.columns if column not in set(columns)]:
        log.info(f"Left out the columns that `samples` lacks: {format_list(unlisted)}")
    names = rows["condition"].unique(maintain_order=True).to_list()
    if len(names) < 2:
        raise InputError(f"{table.label}: every {conditions.name} is {names[0]}; expected two")
    defaults = list_default_contrasts(rows["condition"])
    batches = rows["batch"] if "batch" in rows else None
    design = Design.from_conditions(rows["condition"], batches, contrasts or defaults)
    if batches is not None and not design.is_estimable():
        warn(f"{table.label}: {batch_column} is confounded with {conditions.name}, and is ignored")
        design = replace(design, batches=None)
    elif batches is not None:
        log.info(f"Contrasts are adjusted for {batch_column}")
    return replace(counts, columns=rows["column"].to_list()), design


def list_default_contrasts(conditions: pl.Series) -> list[str]:
    names = conditions.unique(maintain_order=True).to_list()
    if len(names) == 2:
        return [":".join(names)]
    return [f"{name}:{REST}" for name in names if len(names) > 1]


def _read_conditions(table: Table, by: str | None) -> tuple[pl.Series, pl.Series]:
    titles = table.cells.columns
    sample_column = table.find_column(*_SAMPLE_KEYS) or titles[0]
    samples = read_labels(table, sample_column)
    if by is not None:
        return samples, read_labels(table, require_column(table, by, "by"))
    # DiffBind's sheets have several such columns, of which most are constant.
    known = filter(None, map(table.find_column, _CONDITION_KEYS))
    if varying := [column for column in known if table.cells[column].n_unique() > 1]:
        return samples, read_labels(table, varying[0])
    if table.find_column("fastq_1") and (replicate := table.find_column("replicate")):
        return samples + "_REP" + read_labels(table, replicate), samples  # As in nf-core.
    if len(titles) == 2:
        return samples, read_labels(table, titles[titles[0] == sample_column])
    raise InputError(
        f"{table.label}: expected the columns sample and condition, but found "
        f"{format_list(titles)}; name the column of conditions with `by`"
    )


def _match_samples(table: Table, samples: pl.Series, counts: CountTable) -> list[str]:
    """Return the column of each sample. R may have replaced its punctuation with periods."""
    columns = dict(zip(counts.sample_names, counts.columns, strict=True))
    columns |= {column: column for column in counts.columns}
    r_names = samples.str.replace_all(r"[^\w.]", ".").str.replace(r"^(\d)", "X$1")
    matches = [columns.get(a) or columns.get(b) for a, b in zip(samples, r_names, strict=True)]
    if None in matches:
        row = matches.index(None)
        raise InputError(
            f"{table.format_location(row)}: the sample {samples[row]!r} is none of the columns of "
            f"{counts.table.label}: {format_list(counts.sample_names)}"
        )
    return list(filter(None, matches))


def _parse_contrast(text: str, names: Sequence[str]) -> Floats:
    """Return the weights of A:B. A name may itself contain a colon."""
    for first in (name for name in names if text.startswith(f"{name}:")):
        second, is_first = text.removeprefix(f"{first}:"), np.array(names) == first
        if second in names and second != first:
            return np.asarray(is_first * 1.0 - (np.array(names) == second))
        if second == REST and len(names) > 1:
            return np.asarray(np.where(is_first, 1, -1 / (len(names) - 1)))
    raise UsageError(
        f"`contrast={text!r}` must be A:B or A:{REST}, for two of {format_list(names, 20)}"
    )
