"""Partner counts at each gap and orientation from the sites of one anchor.

A cell is a side (upstream, downstream), an orientation (same, opposite) and a gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._typing import Floats, Integers
from ...alphabet import BASE_CODES, reverse_complement_codes
from ...motifs.motif import Motif
from ...runtime.jobs import create_job
from ...scanning.thresholds import Thresholds
from ...sequences.collection import Sequences
from ...stats.significance import adjust_sidak, compute_log10_binomial_tail
from ..sites import MAX_COMPARED_ROWS, Bases, Sites, find_repeat_copies, find_similar_rows

SIDES, ORIENTATIONS = ("upstream", "downstream"), ("same", "opposite")
MAX_OVERLAP = 20
# A gap is compared with the gaps within this radius, to control for site density near the anchor.
_GAP_RADIUS = 10
# The control for overlaps joins each anchor site to its flanks, shifted outward by these offsets.
# It uses as many offsets as give `_CONTROL_ROWS` rows.
_SHIFTS = (7, 13, 19, 26, 9, 16, 22, 29, 11, 14, 17, 20, 24, 31, 33, 35)
_CONTROL_ROWS = 20_000
# Joining alters the k-mers at the junction, so an overlap must exceed the control by this factor.
_MIN_OVERLAP_FOLD = 1.3
# Overlapping sites are a composite only if each keeps this much information outside the other.
_MIN_UNIQUE_BITS, _MIN_UNIQUE_FRACTION = 3, 0.4
_REPEAT_FLANK = 50
_CONTEXT = 25
# A row is a copy of a repeat if its context, beyond the `_PROXIMAL` bases that a site can extend
# over, fits the profile of the other rows by this log-likelihood ratio.
_PROXIMAL, _MAX_CONTEXT_NATS = 4, 3


@dataclass(frozen=True)
class _Hits:
    rows: Integers
    cells: Integers
    """Indices into the flattened array of motifs x sides x orientations x gaps."""


class Partners:
    """Partner motifs and the gaps at which they are counted."""

    def __init__(self, thresholds: Thresholds, max_gap: int) -> None:
        self.thresholds, self.motifs = thresholds, thresholds.motifs
        self.widths = np.array([motif.width for motif in self.motifs])
        self.gaps = np.arange(-MAX_OVERLAP, max_gap + 1)
        self.shape = (len(self.motifs), 2, 2, len(self.gaps))
        max_width = int(self.widths.max())
        self.radius = max(max_gap + max_width + _CONTEXT, _REPEAT_FLANK, max(_SHIFTS) + max_width)

    @cached_property
    def may_overlap(self) -> NDArray[np.bool_]:
        """For each cell, whether the partner keeps enough information outside the anchor."""
        ends = np.array([_check_overlaps(motif, self.gaps) for motif in self.motifs])
        # A downstream partner on the same strand loses its first columns.
        return np.asarray(ends[:, [[1, 0], [0, 1]]])

    def find_hits(self, rows: Bases, width: int) -> _Hits:
        """Scan `rows`, each centered on an anchor site of `width` bases."""
        radius, size = (rows.shape[1] - width) // 2, rows.shape[1] + 1
        text = np.pad(rows, [(0, 0), (0, 1)], constant_values=ord("N")).tobytes().decode()
        parts = [np.empty((2, 0), np.int64)]
        sequences = Sequences([text]).core
        for batch in self.thresholds.core.scan(sequences, False, False, False, create_job()):
            (row, start), motif = np.divmod(batch["start"], size), batch["motif"].astype(np.int64)
            before, after = radius - start - self.widths[motif], start - radius - width
            gap = np.maximum(before, after)
            quadrant = (2 * motif + (after > before)) * 2 + batch["strand"]
            cell = quadrant * len(self.gaps) + gap + MAX_OVERLAP
            parts.append(np.array([row, cell])[:, (gap >= self.gaps[0]) & (gap <= self.gaps[-1])])
        return _Hits(*np.hstack(parts))

    def decode_cell(self, cell: int) -> tuple[Motif, int, int, int]:
        """Return a cell's partner, its indices in `SIDES` and `ORIENTATIONS`, and its gap."""
        motif, side, orientation, gap = map(int, np.unravel_index(cell, self.shape))
        return self.motifs[motif], side, orientation, int(self.gaps[gap])

    def count_hits(self, hits: _Hits) -> Integers:
        return np.bincount(hits.cells, minlength=np.prod(self.shape)).reshape(self.shape)


def _check_overlaps(motif: Motif, gaps: Integers) -> NDArray[np.bool_]:
    """Flag the gaps that leave enough information, when overlapping the start or the end."""
    bits = motif.column_information
    cumulative = np.array([np.append(0, bits.cumsum()), np.append(0, bits[::-1].cumsum())])
    lost = cumulative[:, (-gaps).clip(0, len(bits))]
    remaining = bits.sum() - lost
    min_bits = max(_MIN_UNIQUE_BITS, _MIN_UNIQUE_FRACTION * bits.sum())
    return np.asarray((gaps >= 0) | (remaining >= min_bits))


@dataclass(frozen=True, eq=False)
class SpacingSearch:
    """The partners of one anchor. `rows` are its flanked sites, without copies of repeats."""

    anchor: Motif
    partners: Partners
    rows: Bases
    repeat_count: int

    @classmethod
    def from_sites(cls, anchor: Motif, sites: Sites, partners: Partners) -> Self:
        radius = partners.radius
        rows = sites.extract_flanked(radius)
        inner = rows[:, radius - _REPEAT_FLANK : radius + anchor.width + _REPEAT_FLANK]
        is_copy = find_repeat_copies(inner, _REPEAT_FLANK)
        return cls(anchor, partners, rows[~is_copy], int(is_copy.sum()))

    @cached_property
    def is_palindromic(self) -> bool:
        matrix = self.anchor.base_probabilities
        distance = np.abs(matrix - matrix[::-1, ::-1]).sum(axis=1).mean()
        return bool(not self.anchor.single_strand and distance < 0.3)

    @cached_property
    def _hits(self) -> _Hits:
        return self.partners.find_hits(self.rows, self.anchor.width)

    @cached_property
    def counts(self) -> Integers:
        return self._fold_palindrome(self.partners.count_hits(self._hits))

    @cached_property
    def _valid_counts(self) -> Integers:
        return self._count_valid([0])

    def _fold_palindrome(self, values: Integers) -> Integers:
        """Add each upstream cell to its mirror image downstream if the anchor is a palindrome."""
        if not self.is_palindromic:
            return values
        return np.stack([np.zeros_like(values[:, 0]), values[:, 1] + values[:, 0, ::-1]], axis=1)

    def _count_valid(self, shifts: Sequence[int]) -> Integers:
        """Count for each cell the rows that have valid bases up to the partner's far end."""
        radius, partners = self.partners.radius, self.partners
        flanks = self.rows[:, radius - 1 :: -1], self.rows[:, -radius:]
        is_valid = [np.logical_and.accumulate(BASE_CODES[flank] < 4, axis=1) for flank in flanks]
        coverage = np.array([mask.sum(axis=0) for mask in is_valid])
        ends = (partners.widths[:, None] + partners.gaps - 1).clip(0)
        counts = np.sum([coverage[:, (ends + s).clip(max=radius - 1)] for s in shifts], axis=0)
        cells = np.broadcast_to(counts.swapaxes(0, 1)[:, :, None], partners.shape)
        return self._fold_palindrome(cells)

    def _count_controls(self, shifts: Sequence[int]) -> Integers:
        radius, width = self.partners.radius, self.anchor.width
        span = int(self.partners.widths.max())
        core = self.rows[:, radius : radius + width]
        controls = []
        for shift in shifts:
            upstream = self.rows[:, radius - shift - span : radius - shift]
            downstream = self.rows[:, radius + width + shift :][:, :span]
            controls.append(np.hstack([upstream, core, downstream]))
        hits = self.partners.find_hits(np.vstack(controls), width)
        return self._fold_palindrome(self.partners.count_hits(hits))

    @cached_property
    def _null(self) -> tuple[Integers, Floats]:
        """For each cell, the reference hit count, and the cell's null odds against it."""
        # Axis 0 of these arrays is (hit counts, valid row counts).
        totals = np.array([self.counts, self._valid_counts])[..., MAX_OVERLAP:]
        same_strand = _sum_neighbors(totals, _GAP_RADIUS) - totals
        both_strands = same_strand + same_strand[..., ::-1, :]
        # A partner can be more frequent on one strand.
        is_stranded = same_strand[0] * both_strands[1] > 1.5 * both_strands[0] * same_strand[1]
        neighbors = np.where(is_stranded, same_strand, both_strands)
        shifts = _SHIFTS[: max(_CONTROL_ROWS // max(len(self.rows), 1), 3)]
        controls = np.array([self._count_controls(shifts), self._count_valid(shifts)])
        counts, valid_counts = np.concatenate([controls[..., :MAX_OVERLAP], neighbors], axis=-1)
        return counts, self._valid_counts / valid_counts.clip(1)

    @cached_property
    def _tested(self) -> NDArray[np.bool_]:
        is_allowed = _check_overlaps(self.anchor, self.partners.gaps)[:, None]
        return np.asarray(self.partners.may_overlap & is_allowed & (self._valid_counts > 0))

    def _compute_log10_pvalues(self, cells: Integers, counts: Integers) -> Floats:
        reference, odds = self._null[0].ravel()[cells], self._null[1].ravel()[cells]
        odds = odds * np.where(cells % len(self.partners.gaps) < MAX_OVERLAP, _MIN_OVERLAP_FOLD, 1)
        return compute_log10_binomial_tail(counts, counts + reference, odds / (1 + odds))

    def test_partners(self) -> pl.DataFrame:
        """Return one row per partner, at its most significant `cell`."""
        expected, tested = np.multiply(*self._null), self._tested.reshape(len(self.counts), -1)
        log10_pvalues = np.where(tested, 0.0, 1.0)
        enriched = np.flatnonzero(self._tested & (self.counts > expected))
        counts = self.counts.ravel()[enriched]
        log10_pvalues.ravel()[enriched] = self._compute_log10_pvalues(enriched, counts)
        cells = np.arange(len(tested)) * tested.shape[1] + log10_pvalues.argmin(axis=1)
        counts, test_counts = self.counts.ravel()[cells], tested.sum(axis=1).clip(1)
        corrected = adjust_sidak(log10_pvalues.ravel()[cells], test_counts)
        for row in np.flatnonzero(corrected < np.log10(0.05)):
            counts[row] = self._count_unrelated(int(cells[row]))
        corrected = adjust_sidak(self._compute_log10_pvalues(cells, counts), test_counts)
        corrected *= tested.any(axis=1)
        _, side, orientation, gap = np.unravel_index(cells, self.counts.shape)
        return pl.DataFrame({
            "side": pl.Series(SIDES)[side], "orientation": pl.Series(ORIENTATIONS)[orientation],
            "gap": self.partners.gaps[gap], "count": counts, "expected": expected.ravel()[cells],
            "log10_pvalue": corrected, "cell": cells,
        })  # fmt: skip

    def build_histogram(self, cell: int) -> pl.DataFrame:
        """Return the `count` of a cell's partner at every tested side, orientation and gap."""
        motif = cell // self.counts[0].size
        side, orientation, gap = np.nonzero(self._tested[motif])
        return pl.DataFrame({
            "side": pl.Series(SIDES)[side], "orientation": pl.Series(ORIENTATIONS)[orientation],
            "gap": self.partners.gaps[gap], "count": self.counts[motif, side, orientation, gap],
        })  # fmt: skip

    @cached_property
    def _by_cell(self) -> _Hits:
        order = np.argsort(self._hits.cells, kind="stable")
        return _Hits(self._hits.rows[order], self._hits.cells[order])

    def _find_supporting_rows(self, cell: int) -> tuple[Integers, Integers]:
        """Return the rows that have a cell's partner, forward and as reverse complements."""
        motif, side, orientation, gap = np.unravel_index(cell, self.counts.shape)
        mirror = np.ravel_multi_index((motif, 1 - side, 1 - orientation, gap), self.counts.shape)
        bounds = np.searchsorted(self._by_cell.cells, np.array([[cell], [mirror]]) + np.arange(2))
        forward, reverse = (self._by_cell.rows[start:stop] for start, stop in bounds)
        return forward, reverse if self.is_palindromic else reverse[:0]

    def find_representatives(self, cells: Sequence[int]) -> list[int]:
        """Map `cells`, best first, to the first cell whose group has the same supporting rows."""
        groups: dict[int, set[int]] = {}
        representatives = []
        for cell in cells:
            rows = set(np.concatenate(self._find_supporting_rows(cell)).tolist())
            similar = (
                other
                for other, group_rows in groups.items()
                if len(rows & group_rows) > self._get_min_shared_fraction(cell, other) * len(rows)
            )
            representatives.append(next(similar, cell))
            groups.setdefault(representatives[-1], set()).update(rows)
        return representatives

    def _get_min_shared_fraction(self, *cells: int) -> float:
        """Return the fraction of shared rows that merges two cells; low if the sites overlap."""
        motifs, sides, _, gaps = np.unravel_index(cells, self.counts.shape)
        widths = self.partners.widths[motifs]
        overlap = (gaps + widths).min() - gaps.max()
        return 1 if sides[0] != sides[1] else 0.05 if 2 * overlap >= widths.min() else 0.5

    def _extract_codes(self, cell: int) -> tuple[Bases, int, Motif, int]:
        """Return the anchor-centered base codes of a cell's rows, and its side, partner and gap."""
        partner, side, _, gap = self.partners.decode_cell(cell)
        forward, reverse = (
            BASE_CODES[self.rows[rows]] for rows in self._find_supporting_rows(cell)
        )
        return np.vstack([forward, reverse_complement_codes(reverse)]), side, partner, gap

    def extract_flanks(self, side: int) -> Bases:
        """Return the base codes of one side, read away from the anchor; both for a palindrome."""
        return np.vstack(self._flanks) if self.is_palindromic else self._flanks[side]

    @cached_property
    def _flanks(self) -> tuple[Bases, Bases]:
        codes, radius = BASE_CODES[self.rows], self.partners.radius
        return reverse_complement_codes(codes[:, :radius]), codes[:, -radius:]

    def _count_unrelated(self, cell: int) -> int:
        """Count a cell's rows, excluding those similar to an earlier row around both sites.

        Diverged repeat copies share too few k-mers for `find_repeat_copies` to detect them.
        """
        codes, side, partner, gap = self._extract_codes(cell)
        radius, count = self.partners.radius, len(codes)
        codes = codes[:: count // MAX_COMPARED_ROWS + 1, :: 1 if side else -1]
        anchor_end = radius + self.anchor.width
        partner_end = anchor_end + gap + partner.width
        between = codes[:, anchor_end : anchor_end + max(gap, 0)]
        parts = [
            codes[:, radius - _CONTEXT : radius],
            between,
            codes[:, partner_end:][:, :_CONTEXT],
        ]
        is_related = np.tril(find_similar_rows(parts), -1).any(axis=1)
        distal = np.hstack([parts[0][:, :-_PROXIMAL], parts[2][:, _PROXIMAL:]])
        is_related |= _score_shared_context(distal) > _MAX_CONTEXT_NATS
        return round(count * float(1 - is_related.mean()))

    def build_composite(self, cell: int, is_extension: bool) -> Motif:
        """Build a motif that spans both sites from the rows that have a cell's partner."""
        codes, side, partner, gap = self._extract_codes(cell)
        radius, extension = self.partners.radius, gap + partner.width
        start, end = radius - extension * (1 - side), radius + self.anchor.width + extension * side
        counts = (codes[:, start:end, None] == np.arange(4)).sum(axis=0)
        if is_extension:
            label = f"{self.anchor.id}_{SIDES[side]}_{gap}_{partner.id}"
            return Motif.from_counts(counts, label, f"{self.anchor.factor}_extended")
        first, second = (self.anchor, partner) if side else (partner, self.anchor)
        label, name = f"{first.id}_{gap}_{second.id}", f"{first.factor}::{second.factor}"
        return Motif.from_counts(counts, label, name)


def _score_shared_context(codes: Bases) -> Floats:
    """Return each row's log-odds for the profile of the other rows, against its own composition.

    Old repeats resemble their consensus far more than they resemble each other.
    """
    one_hot = codes[..., None] == np.arange(4)
    base_counts = one_hot.sum(axis=1, keepdims=True) + 5
    composition = base_counts / base_counts.sum(axis=2, keepdims=True)
    counts = one_hot.sum(axis=0) - one_hot + 8 * composition
    profiles = counts / counts.sum(axis=2, keepdims=True)
    return np.asarray((one_hot * np.log(profiles / composition)).sum(axis=(1, 2)))


def _sum_neighbors(values: Integers, radius: int) -> Integers:
    """Sum each gap's value with those within `radius` gaps of it."""
    sums = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(radius + 1, radius)]).cumsum(axis=-1)
    return np.asarray(sums[..., 2 * radius + 1 :] - sums[..., : -2 * radius - 1])
