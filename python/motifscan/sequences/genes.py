"""Nearest-gene lookup."""

import numpy as np
import polars as pl

from .._typing import Integers
from ..constants import MAX_POSITION
from ..errors import format_list, warn
from ..files.table import TableSource
from .aliases import read_aliases
from .annotation import read_genes
from .options import AliasSource
from .partition import normalize_contig


class GeneStarts:
    """An index of strand-aware gene starts for nearest-gene queries."""

    def __init__(self, annotation: TableSource, aliases: AliasSource = None) -> None:
        self._aliases = read_aliases(aliases)
        is_minus_strand = pl.col("strand").eq_missing("-")
        start = pl.when(is_minus_strand).then(pl.col("end") - 1).otherwise("start")
        sign = pl.when(is_minus_strand).then(-1).otherwise(1)
        genes = read_genes(annotation)
        contigs = self._normalize_contigs(genes["sequence"])
        genes = genes.select(contig=contigs, gene="name", start=start, sign=sign)
        self._genes = genes.drop_nulls()
        self._contigs = self._genes["contig"].unique(maintain_order=True)
        # Map all contigs to one axis, with gaps larger than any position.
        offsets = self._linearize(self._genes["contig"], self._genes["start"])
        order = np.argsort(offsets, kind="stable")
        self._genes, self._offsets = self._genes[order], offsets[order]
        self._has_matched = self._has_warned = False

    def _normalize_contigs(self, contigs: pl.Series) -> pl.Series:
        names = normalize_contig(pl.lit(contigs.cast(pl.String)))
        return pl.select(names.replace(self._aliases)).to_series()

    def _linearize(self, contigs: pl.Series, positions: pl.Series) -> Integers:
        indices = contigs.cast(pl.Enum(self._contigs), strict=False).to_physical().cast(pl.Int64)
        return np.asarray(indices.fill_null(-1) * (4 * MAX_POSITION) + positions)

    def find_nearest(self, contigs: pl.Series, positions: pl.Series) -> pl.DataFrame:
        """Return the nearest `gene` and the `distance` to it; null on a contig without genes."""
        offsets = self._linearize(self._normalize_contigs(contigs), positions)
        after = np.searchsorted(self._offsets, offsets).clip(max=len(self._offsets) - 1)
        before = (after - 1).clip(0)
        left, right = (np.abs(offsets - self._offsets[index]) for index in (before, after))
        rows = np.where(left <= right, before, after)
        distance = pl.Series("distance", offsets - self._offsets[rows])
        has_gene = distance.abs() < 2 * MAX_POSITION
        self._has_matched |= bool(has_gene.any())
        if len(has_gene) and not self._has_matched and not self._has_warned:
            self._has_warned = True
            annotated = format_list(self._contigs, 4)
            warn(
                f"`annotation` has no gene on {contigs[0]}; its genes are on {annotated}; map names with `aliases`"
            )
        genes = self._genes.select("gene", "sign")[rows]
        distances = pl.when(has_gene).then(distance * pl.col("sign"))
        return genes.select(pl.when(has_gene).then("gene"), distance=distances)
