"""The promoters of annotated genes."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from .. import constants
from ..errors import UsageError, log
from ..files.table import TableSource
from ..sequences.annotation import Annotation
from ..sequences.collection import Sequences
from ..sequences.formats.gene_layouts import GeneSource
from ..sequences.formats.intervals import SCHEMA
from ..sequences.gene_lists import GeneList, read_gene_list
from ..sequences.options import PromoterOptions, RegionOptions
from ..sequences.regions import compute_promoters
from ..sequences.sources import fetch_windows


@dataclass(frozen=True)
class Promoters:
    """One promoter for each locus of `annotation`."""

    annotation: Annotation
    regions: pl.DataFrame
    """The columns of `SCHEMA`, and each promoter's `row` in `annotation.genes`."""
    extent: PromoterOptions
    options: RegionOptions

    @classmethod
    def from_annotation(
        cls, annotation: TableSource, options: RegionOptions, extent: PromoterOptions
    ) -> Self:
        """Read the genes. `upstream` and `downstream` default independently of each other."""
        if options.genome is None:
            raise UsageError("`annotation` needs `genome`")
        if options.width or options.top:
            raise UsageError("`width` and `top` exclude `annotation`; use `upstream`, `downstream`")
        upstream = constants.UPSTREAM if extent.upstream is None else extent.upstream
        downstream = constants.DOWNSTREAM if extent.downstream is None else extent.downstream
        if not upstream + downstream:
            raise UsageError("`upstream=0` and `downstream=0` leave no bases; expected at least 1")
        extent = replace(extent, upstream=upstream, downstream=downstream)
        index = Annotation(annotation)
        regions = compute_promoters(index.genes, extent).with_row_index("row")
        log.info(f"Promoters span {upstream:,} bases upstream to {downstream:,} downstream")
        return cls(index, regions.with_columns(pl.col("start").clip(0)), extent, options)

    def read_gene_list(self, source: GeneSource, by: str | None = None) -> GeneList:
        """Read a list or table of genes, and match each entry to the `row` of its promoters."""
        skip_missing, layout = self.options.skip_missing, self.options.region_format
        return read_gene_list(source, self.annotation, by, skip_missing, layout)

    def fetch_sequences(self, table: pl.DataFrame) -> tuple[Sequences, pl.DataFrame]:
        """Return the promoter of each `row` in `table`, and the rows of `table` that have one."""
        regions = self.regions[table["row"]].with_row_index("index")
        # Annotations have genes on contigs that a genome's analysis set lacks.
        options = replace(self.options, skip_missing=True)
        windows = fetch_windows(regions, options, options.partition)
        assert windows.regions is not None
        assert windows.origin is not None
        if not self.options.skip_missing:
            windows.origin.genome.validate_assembly(self.annotation.genes)
        sequences = Sequences(windows.core, regions=windows.regions.select(list(SCHEMA)))
        return sequences, table[windows.regions["index"]]
