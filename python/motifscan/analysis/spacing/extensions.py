"""Tests that tell a partner from an extension of the anchor's own site.

Where the anchor's flank is not random, any matrix that fits a part of it has a preferred gap.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..._typing import Floats
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.stack import SIMILAR_COSINE, compute_cosine_matrix
from ...scanning.thresholds import Cutoff, Thresholds
from ...scanning.weights import WeightOptions
from ...stats.regression import limit_blas_threads
from ..sites import Bases
from .search import ORIENTATIONS, SIDES, Partners, SpacingSearch

# The partners are permuted often enough to give `_PERMUTED_COUNT` motifs, within these limits.
_PERMUTED_COUNT, _MIN_REPLICATES, _MAX_REPLICATES = 300, 3, 19
# The minimum cosine between a partner and the pattern that is learned at its position.
MIN_FLANK_SIMILARITY = 0.8
# That pattern includes this many columns on each side of the partner.
_MARGIN = 5
_ITERATIONS = 20
_PSEUDOCOUNT, _INITIAL_BACKGROUND_WEIGHT = 2, 0.03


@dataclass(frozen=True, eq=False)
class PermutedPartners:
    """Replicates of the partners with permuted columns, built on first use."""

    motifs: Motifs
    weighting: WeightOptions
    cutoff: Cutoff
    max_gap: int

    @property
    def replicate_count(self) -> int:
        return int(np.clip(_PERMUTED_COUNT // len(self.motifs), _MIN_REPLICATES, _MAX_REPLICATES))

    @cached_property
    def partners(self) -> Partners:
        rng = np.random.default_rng(0)
        sources = [*self.motifs] * self.replicate_count
        motifs = Motifs(_permute_columns(motif, str(i), rng) for i, motif in enumerate(sources))
        return Partners(Thresholds(motifs, self.weighting, self.cutoff), self.max_gap)

    def compute_log10_pvalues(self, search: SpacingSearch, cells: list[int]) -> Floats:
        """Return for each cell the median, over replicates, of the best partner overlapping it."""
        permuted = dataclasses.replace(search, partners=self.partners).test_partners()
        _, sides, _, gap_indices = np.unravel_index(
            permuted["cell"].to_numpy(), self.partners.shape
        )
        starts = self.partners.gaps[gap_indices]
        medians = []
        for cell in cells:
            motif, side, _, gap = search.partners.decode_cell(cell)
            overlaps = (starts < gap + motif.width) & (starts + self.partners.widths > gap)
            values = np.where(overlaps & (sides == side), permuted["log10_pvalue"], 0)
            medians.append(np.median(values.reshape(self.replicate_count, -1).min(axis=1)))
        return np.array(medians)


def _permute_columns(motif: Motif, id: str, rng: np.random.Generator) -> Motif:
    order = rng.permutation(motif.width)
    if motif.dinucleotide:
        return Motif.from_probabilities(motif.base_probabilities[order], id)
    return motif.replace(matrix=motif.matrix[order], id=id, sites=())


def classify_rows(
    search: SpacingSearch, table: pl.DataFrame, permuted: PermutedPartners
) -> pl.DataFrame:
    """Add `is_self_overlap` and `is_extension`. Only rows that are `is_tested` can be extensions."""
    cosines = compute_cosine_matrix([search.anchor], search.partners.motifs)[0]
    motif_indices = np.unravel_index(table["cell"].to_numpy(), search.partners.shape)[0]
    is_self_overlap = (table["gap"].to_numpy() < 0) & (cosines[motif_indices] >= SIMILAR_COSINE)
    table = table.with_columns(is_self_overlap=is_self_overlap)
    tested = table.filter("is_tested", ~pl.col("is_self_overlap"))
    matching = {
        cell: log10_pvalue
        for cell, count, log10_pvalue in tested.select("cell", "count", "log10_pvalue").rows()
        if _lies_outside_anchor(search, cell)
        and compute_flank_similarity(search, cell, count) >= MIN_FLANK_SIMILARITY
    }
    partner_cells = []
    if matching:
        limits = permuted.compute_log10_pvalues(search, list(matching))
        pairs = zip(matching, limits, strict=True)
        partner_cells = [cell for cell, limit in pairs if matching[cell] < limit]
    return table.with_columns(
        is_extension=pl.col("is_tested") & ~pl.col("cell").is_in(partner_cells)
    )


def _lies_outside_anchor(search: SpacingSearch, cell: int) -> bool:
    """Return whether most of the partner's information is outside the anchor's site."""
    matrix, gap = _orient_partner(search, cell)
    bits = Motif.from_probabilities(matrix).column_information
    return bool(bits[max(-gap, 0) :].sum() > bits.sum() / 2)


def _orient_partner(search: SpacingSearch, cell: int) -> tuple[Floats, int]:
    """Return the probabilities of a cell's partner, read away from the anchor, and its gap."""
    partner, side, orientation, gap = search.partners.decode_cell(cell)
    is_reverse = (SIDES[side] == "upstream") == (ORIENTATIONS[orientation] == "same")
    return partner.base_probabilities[::-1, ::-1] if is_reverse else partner.base_probabilities, gap


def compute_flank_similarity(search: SpacingSearch, cell: int, site_count: int) -> float:
    """Return the cosine between a cell's partner and the pattern that the flank has there.

    Only columns outside the anchor count.
    """
    matrix, gap = _orient_partner(search, cell)
    _, side, _, _ = search.partners.decode_cell(cell)
    start, end = max(gap - _MARGIN, 0), gap + len(matrix) + _MARGIN
    codes = search.extract_flanks(side)[:, start:end]
    base_counts = np.bincount(codes.ravel(), minlength=5)[:4] + 1
    background = base_counts / base_counts.sum()
    initial = np.tile(background, (end - start, 1))
    outside = matrix[max(-gap, 0) :]
    weight = _INITIAL_BACKGROUND_WEIGHT
    initial[max(gap, 0) - start :][: len(outside)] = (1 - weight) * outside + weight * background
    learned = _fit_mixture(codes, initial, background, site_count / len(codes))
    first, second = (_to_direction(pattern / background) for pattern in (initial, learned))
    return float((first * second).sum())


@limit_blas_threads
def _fit_mixture(codes: Bases, pattern: Floats, background: Floats, fraction: float) -> Floats:
    """Refine `pattern`, which `fraction` of the rows of `codes` have, by expectation maximization."""
    one_hot = (codes[..., None] == np.arange(4)).reshape(len(codes), -1).astype(np.float32)
    for _ in range(_ITERATIONS):
        fraction = float(np.clip(fraction, 1e-6, 0.99))
        scores = one_hot @ np.log(pattern / background).astype(np.float32).ravel()
        posteriors = fraction / (fraction + (1 - fraction) * np.exp(-scores.clip(-60, 60)))
        counts = (posteriors @ one_hot).reshape(-1, 4) + _PSEUDOCOUNT * background
        pattern = counts / counts.sum(axis=1, keepdims=True)
        fraction = float(posteriors.mean())
    return pattern


def _to_direction(odds: Floats) -> Floats:
    """Return the unit vector of centered root probabilities, as the cosine of `compare` uses."""
    roots = np.sqrt(odds / odds.sum(axis=1, keepdims=True))
    centered = roots - roots.mean(axis=1, keepdims=True)
    return np.asarray(centered / max(float(np.linalg.norm(centered)), 1e-9))
