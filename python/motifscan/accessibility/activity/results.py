"""The tables of `activity`: clusters, motifs and the regions behind each cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ..._typing import Floats
from ...curation.clusters import Clusters
from ...errors import format_list, warn
from ..design import Design
from ..heat_map import MAX_QVALUE
from ..regions import get_regions
from ..replicates import build_test_columns, compute_replicate_test
from .inputs import RegionValues
from .regression import (
    MotifStatistics,
    Regression,
    build_covariate_basis,
    choose_held_out,
    compute_loadings,
)

CLUSTER_COLUMNS = {
    "sample": "the sample, or a contrast A:B",
    "cluster": "a family of similar motifs",
    "representative": "its member that is most like the others",
    "z": "its activity over its standard error, with all other motifs in the model; not a test",
    "activity": "the change in log value per standard deviation of its loading",
    "motif": "its member with the largest `marginal_z` in the direction of `z`",
    "name": "that motif's factor",
    "marginal_z": "z of that motif alone",
    "qvalue": "the false discovery rate of that test",
}
MOTIF_COLUMNS = {
    "z": "the motif's activity over its standard error, with all other motifs in the model",
    "marginal_z": "z of the motif alone, across regions",
    "qvalue": "the false discovery rate of `pvalue`, among the motifs of one sample",
    "pvalue": "that of `marginal_z`, or that of `replicate_t` if it is larger",
    "replicate_t": "the moderated t of a contrast across its replicates",
}
REGION_COLUMNS = {
    "loading": "the cluster's predicted binding, in standard deviations",
    "value": "the region's log value in the sample, relative to its mean and its composition",
}
MIN_Z = 4
IS_FINDING = (
    (pl.col("z").abs() >= MIN_Z)
    & (pl.col("z") * pl.col("marginal_z") > 0)
    & (pl.col("qvalue") < MAX_QVALUE)
)
_REGIONS_PER_CLUSTER = 50


@dataclass(frozen=True)
class ActivityResults:
    data: RegionValues
    design: Design
    clusters: Clusters
    regression: Regression
    cluster_table: pl.DataFrame
    motif_table: pl.DataFrame
    variance_explained: float

    @classmethod
    def from_values(
        cls, data: RegionValues, design: Design, clusters: Clusters, skip_masked: bool
    ) -> Self:
        basis = build_covariate_basis(data.sequences)
        loadings = compute_loadings(clusters.motifs, data.sequences, basis, skip_masked)
        is_held_out = choose_held_out(get_regions(data.sequences))
        regression = Regression.from_values(loadings, data.values, basis, is_held_out)
        members = list(clusters.members.values())
        statistics, variance_explained = regression.fit_samples(members)
        tests = [None] * len(data.samples)
        tables = list(_build_tables(statistics, data.samples, tests, clusters))
        if design.contrasts:
            statistics = regression.fit_contrasts(design.build_sample_weights(), members)
            contrast_tests = _test_contrasts(regression.compute_marginal_slopes(), design)
            tables[:0] = _build_tables(statistics, list(design.contrasts), contrast_tests, clusters)
        cluster_table, motif_table = map(pl.concat, zip(*tables, strict=True))
        return cls(
            data, design, clusters, regression, cluster_table, motif_table, variance_explained
        )

    def find_top_regions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the regions that contribute most to z, for each of `rows` of `cluster_table`."""
        regions = get_regions(self.data.sequences).select("sequence", "start", "end", "name")
        frames = []
        for sample, cluster, z in rows.select("sample", "cluster", "z").iter_rows():
            loading = self.regression.loadings[self.clusters.members[cluster]].sum(axis=0)
            loading /= max(loading.std(), 1e-9)
            value = self._compute_response(sample)
            contributions = np.sign(z) * loading.clip(0) * value
            top = np.argsort(-contributions, kind="stable")[:_REGIONS_PER_CLUSTER]
            top = top[contributions[top] > 0]
            labels = {"sample": pl.lit(sample), "cluster": pl.lit(cluster)}
            frames.append(
                regions[top].with_columns(**labels, loading=loading[top], value=value[top])
            )
        empty = pl.DataFrame(schema=[*regions.columns, "sample", "cluster", *REGION_COLUMNS])
        return pl.concat(frames) if frames else empty

    def _compute_response(self, sample: str) -> Floats:
        if sample not in self.design.contrasts:
            return self.regression.responses[:, self.data.samples.index(sample)]
        weights = self.design.build_sample_weights()[:, list(self.design.contrasts).index(sample)]
        return np.asarray(self.regression.responses @ weights)


def _test_contrasts(slopes: Floats, design: Design) -> list[tuple[Floats, Floats] | None]:
    matrix = design.build_matrix()
    tests = [compute_replicate_test(slopes, matrix, weights) for weights in design.build_weights()]
    if untested := [name for name, test in zip(design.contrasts, tests, strict=True) if not test]:
        warn(
            f"{format_list(untested)}: without replicates in `samples`, the q-values describe "
            "these samples only, and not their conditions"
        )
    return tests


def _build_tables(
    statistics: MotifStatistics,
    samples: Sequence[str],
    tests: Sequence[tuple[Floats, Floats] | None],
    clusters: Clusters,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Yield the rows of clusters and of motifs for each sample, the highest z first."""
    labels = clusters.motifs.labels.with_columns(clusters.names)
    members = list(clusters.members.values())
    representatives = labels[[indices[0] for indices in members]]
    motif_clusters = np.empty(len(labels), int)
    for cluster, indices in enumerate(members):
        motif_clusters[indices] = cluster
    starts = np.cumsum([0, *map(len, members[:-1])])
    for index, (sample, test) in enumerate(zip(samples, tests, strict=True)):
        marginal_z, cluster_z = statistics.marginal_z[:, index], statistics.cluster_z[:, index]
        motif_rows = labels.select(
            pl.lit(sample).alias("sample"),
            pl.all(),
            z=statistics.z[:, index],
            marginal_z=marginal_z,
        ).hstack(build_test_columns(marginal_z, test))
        motif_rows = motif_rows.with_columns(activity=statistics.activities[:, index])
        support = np.sign(cluster_z)[motif_clusters] * marginal_z
        best = motif_rows[np.lexsort([-support, motif_clusters])[starts]]
        cluster_rows = best.with_columns(
            representative=representatives["motif"],
            z=cluster_z,
            activity=statistics.cluster_activities[:, index],
        ).select(*CLUSTER_COLUMNS)
        yield (
            cluster_rows.sort("z", descending=True, maintain_order=True),
            motif_rows.sort("z", descending=True, maintain_order=True),
        )
