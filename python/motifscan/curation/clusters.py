"""Clustering of similar motifs, and a merged motif for each cluster."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Integers
from ..constants import Layout
from ..errors import InputError, check_range, log
from ..files.columns import LABEL, STRANDS
from ..files.output import Destination, choose_format
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..motifs.stack import Stack
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget, Result
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from .conversion import FORMATS, convert
from .naming import deduplicate_names, derive_group_name
from .report import build_cluster_sections
from .similarity import with_strandedness

MAX_MOTIFS = 40_000
COLUMNS = {
    "motif": "the motif's identifier",
    "name": "its factor's name",
    "cluster": "the cluster's name, made from its members' factors",
    "representative": "the member that is most like the others",
    "similarity": "the cosine with that one",
    "shift": "where this motif starts, counted from the representative's start",
    "strand": "- if it is reverse-complemented",
}
IS_FIRST_IN_CLUSTER = pl.col("cluster").is_first_distinct() | pl.col("cluster").is_null()
_TRIM_BITS = 0.3


@dataclass(frozen=True)
class Clusters:
    """Motifs grouped by average linkage. Arrays have one element per motif."""

    motifs: Motifs
    similarity: float = constants.CLUSTER_SIMILARITY

    @cached_property
    def _stack(self) -> Stack:
        if (count := len(self.motifs)) > MAX_MOTIFS:
            raise InputError(f"{count:,} motifs exceed the limit of {MAX_MOTIFS:,} for clustering")
        return Stack.from_motifs(self.motifs)

    @cached_property
    def representatives(self) -> Integers:
        return np.array(_core.find_representatives(self._stack.core, self.similarity, create_job()))

    @cached_property
    def members(self) -> dict[str, list[int]]:
        """Motif indices by cluster name: largest cluster first, and its representative first."""
        groups = {index: [index] for index in self.representatives.tolist()}
        for index, representative in enumerate(self.representatives.tolist()):
            if index != representative:
                groups[representative].append(index)
        ordered = sorted(groups.values(), key=len, reverse=True)
        names = deduplicate_names(
            derive_group_name([self.motifs[i].factor for i in group]) for group in ordered
        )
        return dict(zip(names, ordered, strict=True))

    @property
    def names(self) -> pl.Series:
        names = {members[0]: name for name, members in self.members.items()}
        return pl.Series("cluster", [names[i] for i in self.representatives.tolist()], LABEL)

    @cached_property
    def _alignments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._stack.compute_cosines(self.representatives, np.arange(len(self.motifs)))

    def to_table(self) -> pl.DataFrame:
        """Return the columns of `COLUMNS`, grouped by cluster."""
        similarity, shift, is_minus_strand = self._alignments
        table = self.motifs.labels.with_columns(
            self.names,
            representative=self.motifs.labels["motif"][self.representatives],
            similarity=similarity,
            shift=shift,
            strand=STRANDS[is_minus_strand],
        )
        rows: list[int] = []
        for representative, *members in self.members.values():
            rows += [representative, *sorted(members, key=lambda i: -similarity[i])]
        return table[rows]

    def merge_members(self, name: str) -> tuple[Motif, int]:
        """Return the trimmed mean of the aligned members, and its shift from the representative."""
        members, (_, shifts, is_minus_strand) = self.members[name], self._alignments
        representative = self.motifs[members[0]]
        if len(members) == 1 and not representative.dinucleotide:
            return representative.replace(id=name, name=representative.factor), 0
        min_shift = int(shifts[members].min())
        ends = shifts[members] + [self.motifs[i].width for i in members]
        # A member counts as uniform outside its columns, which attenuates rare overhangs.
        total = np.zeros((ends.max() - min_shift, 4))
        for i in members:
            columns = self.motifs[i].base_probabilities - 0.25
            columns = columns[::-1, ::-1] if is_minus_strand[i] else columns
            total[shifts[i] - min_shift :][: len(columns)] += columns
        site_count = float(np.median([self.motifs[i].counts.sum(axis=1).mean() for i in members]))
        probabilities = (total / len(members) + 0.25).clip(0)
        untrimmed = Motif.from_probabilities(probabilities, name, name, max(site_count, 1))
        bits = untrimmed.column_information
        start = int((bits >= min(_TRIM_BITS, bits.max())).argmax())
        single_strand = all(
            self.motifs[i].single_strand and not is_minus_strand[i] for i in members
        )
        return untrimmed.trim(_TRIM_BITS).replace(single_strand=single_strand), min_shift + start


def add_cluster_column(table: pl.DataFrame, motifs: Motifs) -> pl.DataFrame:
    """Add the `cluster` of each row's `motif`; null for a model that is not in `motifs`."""
    if not 0 < len(motifs) <= MAX_MOTIFS:
        return table.with_columns(cluster=pl.lit(None, LABEL))
    clusters = motifs.labels.select("motif", Clusters(motifs).names)
    return table.join(clusters, on="motif", how="left", maintain_order="left")


@public_api(COLUMNS, without_motifs=make_empty_factory(COLUMNS))
def cluster(
    motifs: MotifSource,
    *,
    similarity: float = constants.CLUSTER_SIMILARITY,
    single_strand: bool | None = None,
    save: Destination = None,
    select: Selection = None,
    layout: Layout | None = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Group similar motifs by average linkage on the cosine of `compare`.

    The limit is 40,000 motifs, which use 3.3 GB of memory.

    Parameters
    ----------
    similarity
        The minimum mean cosine at which two clusters merge.
    single_strand
        Whether to align without reverse complements. By default, only pairs with an RNA motif or
        another single-strand motif are aligned so.
    save
        Write a merged motif for each cluster, singletons included, to this file.

    Returns
    -------
    polars.DataFrame
        A row for each motif, the largest cluster first.

        {columns}

    Examples
    --------
    >>> ms.cluster("jaspar:GATA1,GATA2,GATA4,TP53,TP73")["cluster"].unique(maintain_order=True).to_list()
    ['GATA', 'TP53/TP73']
    """
    check_range("similarity", similarity, 0, 1, exclude_low=True)
    choose_format(save, None, FORMATS, "meme")
    selected = read_motifs(motifs, select=select, layout=layout)
    clusters = Clusters(with_strandedness(selected, single_strand), similarity)
    table, sizes = clusters.to_table(), [len(members) for members in clusters.members.values()]
    conclusion = (
        f"Motifs: {len(table):,}; clusters: {len(sizes):,}, of which {sizes.count(1):,} with a single "
        f"motif. The largest is {table['cluster'][0]}, with {sizes[0]:,}."
    )
    log.info(conclusion)
    if save is not None:
        convert([clusters.merge_members(name)[0] for name in clusters.members], save)
    sections = partial(
        build_cluster_sections, table, clusters.motifs, clusters.merge_members, COLUMNS
    )
    title = f"Clusters of {len(table):,} motifs, at a similarity of {similarity:g}"
    return Result(title, conclusion, table, sections).write_report(report)
