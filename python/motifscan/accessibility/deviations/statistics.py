"""Deviations of all cells, their variability, and the differences between groups of cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import special
from scipy.sparse import csr_array

from ..._typing import Floats, Integers
from ...stats.multiple_testing import adjust_benjamini_hochberg
from ..replicates import (
    build_indicators,
    build_test_columns,
    compute_replicate_test,
    divide_or_zero,
)
from .background import Background
from .blocks import Blocks
from .matches import Singles

_ROWS_PER_CHUNK = 2048
_MAX_SAMPLED_CELLS, _MAX_SAMPLED_MOTIFS = 20_000, 128
_MIN_REPLICATE_CELLS = 5


@dataclass(frozen=True)
class Deviations:
    """Cells by motifs."""

    z: Singles
    deviations: Singles
    depths: Floats
    """Each cell's total count in the peaks."""
    group_counts: Floats
    """Groups by peaks: the summed counts of each group's cells."""

    @classmethod
    def from_counts(
        cls, blocks: Blocks, background: Background, groups: Integers | None, correction: bool
    ) -> Self:
        """Traverse `blocks` once. `groups` is each cell's group index, or -1."""
        shape = blocks.shape[0], background.matches.motif_count
        z, deviations = np.empty(shape, np.float32), np.empty(shape, np.float32)
        depths, bin_variances = np.empty(shape[0]), np.zeros(len(background.match_counts))
        group_counts = np.zeros((0 if groups is None else groups.max() + 1, blocks.shape[1]))
        for rows, block in blocks:
            z[rows], deviations[rows], depths[rows], variances = background.compute_block(block)
            bin_variances += variances
            if groups is not None:
                sums = (_build_membership(groups[rows], len(group_counts)) @ block).tocoo()
                group_counts[sums.row, sums.col] += sums.data
        if correction:
            z *= background.compute_correction(bin_variances).astype(np.float32)
        return cls(z, deviations, depths, group_counts)

    def compute_variability(self) -> pl.DataFrame:
        """Return each motif's standard deviation of z, tested against 1."""
        cells = np.flatnonzero(self.depths)
        means = self.z.sum(axis=0, dtype=float) / len(cells)
        second, fourth = np.zeros((2, len(means)))
        for chunk in np.array_split(cells, len(cells) // _ROWS_PER_CHUNK + 1):
            squares = (self.z[chunk] - means) ** 2
            second += squares.sum(axis=0)
            fourth += np.einsum("ij,ij->j", squares, squares)
        variances = second / (len(cells) - 1)
        excess_kurtosis = divide_or_zero(len(cells) * fourth, second**2).clip(3) - 3
        degrees = 1 / (1 / self._estimate_degrees(cells) + excess_kurtosis / (2 * len(cells)))
        pvalues = special.chdtrc(degrees, degrees * variances)
        qvalues = adjust_benjamini_hochberg(pvalues)
        return pl.DataFrame({"variability": variances**0.5, "pvalue": pvalues, "qvalue": qvalues})

    def _estimate_degrees(self, cells: Integers) -> float:
        """Return the effective number of independent cells, since cells of one type covary.

        Unrelated motifs have a mean squared correlation of one over that number. The median is
        used, because some motifs are related.
        """
        motifs = np.arange(0, self.z.shape[1], self.z.shape[1] // _MAX_SAMPLED_MOTIFS + 1)
        sample = self.z[np.ix_(cells[:: len(cells) // _MAX_SAMPLED_CELLS + 1], motifs)]
        sample = sample[:, sample.std(axis=0) > 0]
        if sample.shape[1] < 10:
            return len(cells) - 1
        squares = np.atleast_2d(np.corrcoef(sample.T))[np.triu_indices(sample.shape[1], 1)] ** 2
        return min(float(special.chdtri(1, 0.5) / np.median(squares)), len(cells) - 1)

    def compare_groups(
        self, background: Background, groups: Integers, replicates: Integers | None
    ) -> pl.DataFrame:
        """Compare each group with all other cells. Return a row per `group_index` and motif."""
        groups = np.where(self.depths > 0, groups, -1)
        group_count = len(self.group_counts)
        sums, sizes = self._sum_cells(groups, group_count)
        if replicates is not None:
            replicate_count = replicates.max() + 1
            pairs = np.where(
                (groups < 0) | (replicates < 0), -1, groups * replicate_count + replicates
            )
            pair_sums, pair_sizes = self._sum_cells(pairs, group_count * replicate_count)
            pair_sums = pair_sums.reshape(group_count, replicate_count, -1)
            pair_sizes = pair_sizes.reshape(group_count, replicate_count)
        counts = self.group_counts
        counts *= background.is_used
        totals, frames = counts.sum(axis=0), []
        for group in np.flatnonzero((sizes > 0) & (sizes < sizes.sum())).tolist():
            others = totals - counts[group]
            z = background.compute_z(counts[group] / counts[group].sum() - others / others.sum())
            test = None if replicates is None else _test_replicates(pair_sums, pair_sizes, group)
            mean = sums[group] / sizes[group]
            rest_mean = (sums.sum(axis=0) - sums[group]) / (sizes.sum() - sizes[group])
            frame = pl.DataFrame({"effect": mean - rest_mean, "z": z})
            frame = frame.hstack(build_test_columns(z, test))
            frame = frame.with_columns(mean_z=mean, cell_count=sizes[group], group_index=group)
            frames.append(frame.with_row_index("motif_index"))
        # Adjust over all groups, or else one of many groups would often have a false finding.
        table = pl.concat(frames)
        return table.with_columns(qvalue=adjust_benjamini_hochberg(table["pvalue"].to_numpy()))

    def _sum_cells(self, labels: Integers, label_count: int) -> tuple[Floats, Integers]:
        """Return the summed z and the number of cells of each label."""
        membership = _build_membership(labels, label_count).astype(np.float32)
        return (membership @ self.z).astype(float), np.diff(membership.indptr)


def _build_membership(labels: Integers, label_count: int) -> csr_array:
    """Return labels by cells, with a one for each cell whose label is not -1."""
    cells = np.flatnonzero(labels >= 0)
    arrays = np.ones(len(cells), np.uint32), np.array([labels[cells], cells], np.int32)
    return csr_array(arrays, (label_count, len(labels)))


def _test_replicates(sums: Floats, sizes: Integers, group: int) -> tuple[Floats, Floats] | None:
    """Test the mean z in `group` against that outside it, with one value of each per replicate.

    The test is paired if at least two replicates have cells on both sides.
    """
    side_sums = np.stack([sums[group], sums.sum(axis=0) - sums[group]])
    side_sizes = np.stack([sizes[group], sizes.sum(axis=0) - sizes[group]])
    is_present = side_sizes >= _MIN_REPLICATE_CELLS
    if is_present.sum(axis=1).min() < 2:
        return None
    sides, replicates = np.nonzero(is_present)
    is_paired = is_present.all(axis=0).sum() >= 2
    baseline = build_indicators(pl.Series(replicates * is_paired))
    design = np.column_stack([sides == 0, baseline])
    means = side_sums[is_present] / side_sizes[is_present][:, None]
    return compute_replicate_test(means.T, design, np.eye(design.shape[1])[0])
