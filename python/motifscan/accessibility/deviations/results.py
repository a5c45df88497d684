"""The results of `deviations`, as tables and as an AnnData."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import anndata
import numpy as np
import pandas as pd
import polars as pl

from ..._typing import Integers
from ...curation.clusters import Clusters
from ...errors import InputError, format_list, log, warn
from ...motifs.collection import Motifs
from ...runtime import provenance
from ...sequences.collection import Sequences
from ...sequences.composition import Composition
from ...sequences.options import RegionOptions
from ..regions import fetch_regions, get_regions
from .background import Background
from .matches import find_matches
from .sources import CellCounts
from .statistics import Deviations

MAX_VALUE_COUNT = 4 * 10**9


def build_background(
    counts: CellCounts,
    options: RegionOptions,
    choose_motifs: Callable[[Sequences], Motifs],
    pvalue: float,
    skip_masked: bool,
) -> tuple[Motifs, Background]:
    """Sum each peak's counts, and match the motifs to the peaks that have any."""
    blocks = counts.blocks
    totals = blocks.sum_peaks()
    regions = counts.regions.filter(totals[counts.regions["column"]] > 0)
    if empty_count := len(counts.regions) - len(regions):
        log.info(f"{blocks.label}: left out {empty_count:,} peaks without counts")
    sequences = fetch_regions(blocks.label, regions, options)
    motifs = choose_motifs(sequences)
    if blocks.shape[0] * len(motifs) > MAX_VALUE_COUNT:
        raise InputError(
            f"{blocks.shape[0]:,} cells by {len(motifs):,} motifs exceed the limit of "
            f"{MAX_VALUE_COUNT:,} values; use fewer `motifs`"
        )
    log.info(f"{blocks.label}: {blocks.shape[0]:,} cells and {len(sequences):,} peaks")
    peaks = get_regions(sequences)["column"].to_numpy()
    matches = find_matches(motifs, sequences, peaks, len(totals), pvalue, skip_masked)
    return motifs, Background.from_peaks(matches, totals, peaks, Composition(sequences).gc)


@dataclass(frozen=True)
class DeviationResults:
    motifs: Motifs
    values: Deviations
    variability: pl.DataFrame
    """A row per motif, in their order."""
    groups: pl.DataFrame | None

    @classmethod
    def from_counts(
        cls,
        counts: CellCounts,
        motifs: Motifs,
        background: Background,
        labels: tuple[pl.Series, pl.Series | None] | None,
        correction: bool,
    ) -> Self:
        """Compute all results. `labels` is the group and the replicate of each cell."""
        groups = None if labels is None else _encode_labels(labels[0])
        values = Deviations.from_counts(counts.blocks, background, groups, correction)
        if np.count_nonzero(values.depths) < 2:
            raise InputError(f"{counts.blocks.label}: expected at least two cells with counts")
        if len(empty_cells := counts.obs.index[values.depths == 0]):
            warn(
                f"{len(empty_cells):,} cells have no counts in the peaks, so their z is 0 and they "
                f"are in no test: {format_list(empty_cells, 3)}"
            )
        motif_labels = motifs.labels.with_columns(Clusters(motifs).names)
        peak_counts = background.match_counts.sum(axis=0, dtype=float).astype(int)
        if len(unmatched := motif_labels["motif"].filter(peak_counts == 0)):
            log.info(f"These motifs match no peak, so their z is 0: {format_list(unmatched, 5)}")
        variability = motif_labels.hstack(values.compute_variability())
        variability = variability.with_columns(peak_count=peak_counts)
        if labels is None or groups is None:
            return cls(motifs, values, variability, None)
        if len(np.unique(groups[(groups >= 0) & (values.depths > 0)])) < 2:
            raise InputError(f"`by={labels[0].name!r}` has fewer than two groups with counts")
        replicates = None if labels[1] is None else _encode_labels(labels[1])
        rows = values.compare_groups(background, groups, replicates)
        names = labels[0].drop_nulls().unique(maintain_order=True).alias("group")
        table = names[rows["group_index"]].to_frame().hstack(motif_labels[rows["motif_index"]])
        table = table.hstack(rows.drop("motif_index"))
        table = table.sort("group_index", -pl.col("z"), maintain_order=True).drop("group_index")
        if replicates is not None and table["replicate_t"].has_nulls():
            untested = table.filter(pl.col("replicate_t").is_null())["group"].unique().sort()
            warn(
                f"these groups lack replicates, and are tested across peaks only: {format_list(untested)}"
            )
        return cls(motifs, values, variability, table)

    def to_anndata(self, counts: CellCounts) -> Any:
        var = _to_pandas(self.variability.with_columns(pl.coalesce("name", "motif")))
        uns = {provenance.METADATA_KEY: provenance.format_record()}
        data = anndata.AnnData(
            self.values.z,
            obs=counts.obs,
            var=var.set_index("motif").rename_axis(None),
            obsm=counts.embeddings,
            uns=uns,
            layers={"deviations": self.values.deviations},
        )
        if self.groups is not None:
            data.uns["groups"] = _to_pandas(self.groups.with_columns(pl.coalesce("name", "motif")))
        return data


def _encode_labels(labels: pl.Series) -> Integers:
    """Number the labels in order of appearance, with -1 for null."""
    categories = pl.Enum(labels.drop_nulls().unique(maintain_order=True))
    return labels.cast(categories).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def _to_pandas(frame: pl.DataFrame) -> Any:
    """Convert through numpy, because polars' own conversion requires pyarrow."""
    return pd.DataFrame({column.name: column.to_numpy() for column in frame})
