"""False discovery rates over all batches of variants."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ..stats.multiple_testing import adjust_benjamini_hochberg

MAX_QVALUE = 0.05
_MAX_SPOOLED_BYTES = 128 << 20


class QvalueTable:
    """Counts of each `change_pvalue`, which takes a few hundred distinct values per motif.

    `test_count` includes the pairs of allele and motif without a row, as p-values of 1.
    """

    def __init__(self, test_count: int) -> None:
        self._test_count = test_count
        self._counts = pl.DataFrame(schema={"change_pvalue": pl.Float32, "count": pl.Int64})

    def add_rows(self, rows: pl.DataFrame) -> None:
        added = rows.select("change_pvalue", count=pl.lit(1, pl.Int64)).drop_nulls()
        combined = pl.concat([self._counts, added])
        self._counts = combined.group_by("change_pvalue").agg(pl.col("count").sum())

    def build_expression(self) -> pl.Expr:
        """Return the expression for `qvalue`. Call this after the last `add_rows`."""
        pvalues, counts = self._counts.get_columns()
        qvalues = adjust_benjamini_hochberg(
            pvalues.to_numpy().astype(np.float64),
            self._test_count,
            counts=counts.to_numpy().astype(np.float64),
        )
        lookup = pl.col("change_pvalue").replace_strict(
            pvalues, pl.Series(qvalues, dtype=pl.Float32), default=None, return_dtype=pl.Float32
        )
        return lookup.alias("qvalue")


def spool_frames(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield `frames` after the last one is computed. Large results wait in a temporary file."""
    with tempfile.SpooledTemporaryFile(_MAX_SPOOLED_BYTES) as file:
        sizes = [
            file.write(frame.write_ipc(None, compression="lz4").getvalue()) for frame in frames
        ]
        file.seek(0)
        for size in sizes:
            yield pl.read_ipc(file.read(size))
