"""A motif: a matrix of counts, probabilities or log-odds, and its metadata."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core import MAX_WEIGHT, MAX_WIDTH, summarize_matrix
from .._typing import Floats
from ..alphabet import COMPLEMENT, enumerate_kmers, is_rna, reverse_complement
from ..errors import InputError, check_choice, check_range, format_list
from .glyphs import Logo
from .svg import render_logos

type Kind = Literal["counts", "probabilities", "log-odds"]

DEFAULT_SITE_COUNT = 20.0
SUM_TOLERANCE = 0.02 + 1e-9
MAX_COUNT = 1e15

# Nats per unit of log-odds: bits, nats, powers of 10 and hundredths of a bit.
_NATS_PER_UNIT = np.log([2, math.e, 10, 2**0.01])
_CONTROL = re.compile(r"[\x00-\x1f]")


@dataclass(frozen=True, eq=False, repr=False)
class Motif:
    """A motif, with a row per position and the columns A, C, G, T.

    A dinucleotide motif has the 16 columns AA, AC ... TT, and one row fewer than its width.
    Build one with `from_counts`, `from_probabilities`, `from_weights` or `from_sites`.

    Attributes
    ----------
    id, name
        The identifier, and the factor's name (empty if unknown).
    kind
        The values in `matrix`: "counts", "probabilities" or "log-odds".
    site_count
        The number of sites behind the probabilities, if known.
    sites
        The aligned sites, if known.
    single_strand
        Whether only the given strand is scanned by default, as for RNA.
    metadata
        Such as "family", "class" and "taxon".

    Examples
    --------
    >>> ms.Motif.from_counts([[8, 1, 1, 0], [0, 9, 0, 1], [1, 1, 7, 1]], id="x")
    <Motif x: ACG (counts)>
    """

    matrix: Floats
    kind: Kind
    id: str
    name: str = ""
    site_count: float | None = None
    sites: tuple[str, ...] = ()
    single_strand: bool = False
    metadata: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("counts", "probabilities", "log-odds"))
        if not self.id or _CONTROL.search(self.id + self.name):
            raise InputError(
                f"motif {self.id!r}: `id` must be non-empty, without tabs or line ends"
            )
        try:
            matrix = _validate_matrix(_to_floats(self.matrix), self.kind)
            if self.site_count is not None and not 0 < self.site_count <= MAX_COUNT:
                raise ValueError(f"the site count must be positive, not {self.site_count}")
        except ValueError as error:
            raise InputError(f"motif {self.id}: {error}") from None
        matrix.flags.writeable = False
        object.__setattr__(self, "matrix", matrix)

    @classmethod
    def from_counts(cls, counts: ArrayLike, id: str = "motif", name: str = "") -> Self:
        """Build a motif from counts, which may be fractional and have unequal row totals."""
        return cls(_to_floats(counts), "counts", id, name)

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        id: str = "motif",
        name: str = "",
        site_count: float | None = None,
    ) -> Self:
        """Build a motif from rows that sum to 1 (within 0.02). `site_count` defaults to 20."""
        return cls(_to_floats(probabilities), "probabilities", id, name, site_count)

    @classmethod
    def from_weights(cls, weights: ArrayLike, id: str = "motif", name: str = "") -> Self:
        """Build a motif from log-odds, which are scored unchanged. -inf forbids a base."""
        return cls(_to_floats(weights), "log-odds", id, name)

    @classmethod
    def from_sites(cls, sites: Iterable[str], id: str = "motif", name: str = "") -> Self:
        """Build a motif from aligned sites of one length, counting only A, C, G, T and U."""
        strings = list(sites)
        aligned = tuple(site.upper().replace("U", "T") for site in strings)
        lengths = sorted({len(site) for site in aligned})
        if len(lengths) != 1:
            raise InputError(f"motif {id}: expected sites of one length, found lengths {lengths}")
        concatenated = "".join(aligned)
        if invalid := re.search(r"[^ACGTRYSWKMBDHVNX.-]", concatenated):
            raise InputError(f"motif {id}: a site contains {invalid[0]!r}, which is not DNA")
        letters = np.frombuffer(concatenated.encode(), np.uint8).reshape(len(aligned), lengths[0])
        counts = np.stack([(letters == base).sum(axis=0) for base in b"ACGT"], axis=1)
        matrix = counts.astype(np.float64)
        return cls(matrix, "counts", id, name, sites=aligned, single_strand=is_rna(strings))

    @classmethod
    def from_biopython(cls, motif: Any) -> Self:
        """Build a motif from the counts of a `Bio.motifs.Motif`."""
        if "".join(sorted(motif.alphabet)) not in ("ACGT", "ACGU") or motif.counts is None:
            raise InputError(f"a Biopython motif needs DNA or RNA counts, not {motif.alphabet}")
        tags = motif if isinstance(motif, dict) else {}
        name = " ".join((tags.get("NA") or tags.get("ID") or motif.name or "").split())
        label = getattr(motif, "matrix_id", None) or tags.get("AC") or name or "motif"
        values = _to_floats([motif.counts[base] for base in sorted(motif.alphabet)]).T
        name = "" if name == label else name
        return cls(values, infer_kind(values), label, name, single_strand=is_rna(motif.alphabet))

    @property
    def factor(self) -> str:
        """The display name: the factor in `metadata`, else `name`, else `id`."""
        return self.metadata.get("factor") or self.name or self.id

    @property
    def title(self) -> str:
        return f"{self.id} {self.name}".strip() if self.name != self.id else self.id

    @property
    def dinucleotide(self) -> bool:
        return bool(self.matrix.shape[1] == 16)

    @property
    def width(self) -> int:
        return len(self.matrix) + self.dinucleotide

    @property
    def probabilities(self) -> Floats:
        """Each row scaled to sum to 1, without a pseudocount.

        Log-odds are assumed to be against a uniform background, in the unit (bits, nats, powers of
        10 or hundredths of a bit) that brings their rows closest to summing to 1.
        """
        values = self.matrix
        if self.kind == "log-odds":
            unit, _ = self._infer_unit()
            values = np.exp((values - values.max(axis=1, keepdims=True)) * unit)
        values = values + (values.sum(axis=1, keepdims=True) == 0)
        return np.asarray(values / values.sum(axis=1, keepdims=True))

    def _infer_unit(self) -> tuple[float, float]:
        """Return the nats per best-fitting unit, and the mean absolute log of the rows' mean odds."""
        maxima, units = self.matrix.max(axis=1, keepdims=True), _NATS_PER_UNIT[:, None, None]
        means = np.exp((self.matrix - maxima) * units).mean(axis=2, keepdims=True)
        deviations = np.abs(np.log(means) + maxima * units).mean(axis=(1, 2))
        # Exclude hundredths for small values: any such matrix is nearly uniform and would fit.
        best = deviations[: None if maxima.max() > 20 else -1].argmin()
        return _NATS_PER_UNIT[best], deviations[best]

    @property
    def in_bits(self) -> bool:
        """Whether its scores are in bits, which is always true for counts and probabilities."""
        if self.kind != "log-odds":
            return True
        unit, deviation = self._infer_unit()
        return bool(unit == _NATS_PER_UNIT[0] and deviation < 0.4)

    @property
    def in_hundredths(self) -> bool:
        """Whether it has log-odds that were multiplied by 100."""
        if self.kind != "log-odds":
            return False
        unit, deviation = self._infer_unit()
        return bool(unit == _NATS_PER_UNIT[-1] and deviation < 0.4)

    @property
    def counts(self) -> Floats:
        """The counts, or else the probabilities times the site count (20 if unknown)."""
        if self.kind == "counts":
            return self.matrix
        probabilities = self.matrix if self.kind == "probabilities" else self.probabilities
        return probabilities * (self.site_count or DEFAULT_SITE_COUNT)

    @property
    def base_probabilities(self) -> Floats:
        """The probabilities of A, C, G and T at each position, for dinucleotide motifs too."""
        if not self.dinucleotide:
            return self.probabilities
        pairs = self.probabilities.reshape(-1, 4, 4)
        return np.vstack([pairs.sum(axis=2), pairs[-1].sum(axis=0)])

    @property
    def column_information(self) -> Floats:
        """The bits of information at each position, against a uniform background."""
        frequencies = self.base_probabilities
        return np.asarray(2 + (frequencies * np.log2(np.maximum(frequencies, 1e-300))).sum(axis=1))

    @property
    def information(self) -> float:
        return float(self.column_information.sum())

    @property
    def consensus(self) -> str:
        """The most likely bases; ties go to the first base in alphabetical order."""
        path = _find_best_path(self.matrix) if self.dinucleotide else self.matrix.argmax(axis=1)
        return "".join("ACGT"[base] for base in path)

    def reverse_complement(self) -> Self:
        columns = reverse_complement(np.arange(self.matrix.shape[1]))
        sites = tuple(site[::-1].translate(COMPLEMENT) for site in self.sites)
        return self.replace(matrix=self.matrix[::-1, columns], sites=sites)

    def trim(self, bits: float = 0.25) -> Self:
        """Remove the positions at either end that have less information than `bits`.

        The most informative position is always kept.
        """
        check_range("trim", bits, 0, 2)
        information = self.column_information
        positions = np.flatnonzero(information >= min(bits, information.max()))
        return self._slice(int(positions[0]), int(positions[-1]) + 1)

    def trim_to(self, width: int) -> Self:
        """Keep the `width` adjacent positions with the most information; ties go to the first."""
        check_range("trim_to", width, 1)
        if width >= self.width:
            return self
        start = int(np.convolve(self.column_information, np.ones(width), "valid").round(9).argmax())
        return self._slice(start, start + width)

    def _slice(self, start: int, end: int) -> Self:
        first = min(start, len(self.matrix) - 1)
        rows = self.matrix[first : max(end - self.dinucleotide, first + 1)]
        sites = tuple(site[start:end] for site in self.sites if len(site) == self.width)
        # A threshold is valid only for the untrimmed matrix.
        stale_key = "homer_threshold" if len(rows) < len(self.matrix) else None
        metadata = {key: value for key, value in self.metadata.items() if key != stale_key}
        return self.replace(matrix=rows, sites=sites, metadata=metadata)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with attributes replaced, such as `replace(id="x")`."""
        return dataclasses.replace(self, **changes)

    def to_logo(self) -> Logo:
        heights = self.base_probabilities * self.column_information[:, None]
        return Logo(heights, self.title, self.consensus)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Motif):
            return NotImplemented
        same_labels = all(v == vars(other)[k] for k, v in vars(self).items() if k != "matrix")
        return same_labels and np.array_equal(self.matrix, other.matrix)

    def __hash__(self) -> int:
        return hash((self.id, self.kind, self.matrix.shape))

    def __repr__(self) -> str:
        return f"<Motif {f'{self.id} {self.name}'.strip()}: {self.consensus} ({self.kind})>"

    def _repr_svg_(self) -> str:
        return render_logos([self.to_logo()])


def infer_kind(matrix: Floats) -> Kind:
    """Return log-odds if any value is negative, probabilities if rows sum to 1, else counts."""
    minimum, maximum, _, normalized_count = summarize_matrix(matrix, SUM_TOLERANCE)
    if minimum < 0:
        return "log-odds"
    if maximum > 1 + SUM_TOLERANCE:
        return "counts"
    # If at least half of the rows sum to 1, the rest are invalid probabilities, which Motif rejects.
    return "probabilities" if 2 * normalized_count >= len(matrix) else "counts"


def _to_floats(values: ArrayLike) -> Floats:
    try:
        return np.array(_sort_named_columns(values), dtype=np.float64, order="C")
    except InputError:
        raise
    except TypeError, ValueError:
        raise InputError("a motif's matrix must be a table of numbers") from None


def _sort_named_columns(values: Any) -> Any:
    """Convert a mapping or frame with columns or rows named by base to positions x ACGT."""
    if isinstance(values, np.ndarray):
        return values
    if isinstance(values, Mapping):
        columns = dict(values)
    elif hasattr(values, "columns"):
        columns = {name: values[name] for name in values.columns}
        if hasattr(values, "index") and {str(name).upper() for name in values.index} >= set("ACG"):
            columns = dict(zip(values.index, np.asarray(values), strict=True))
    else:
        return values
    bases = {str(name).upper().replace("U", "T"): column for name, column in columns.items()}
    for kmers in (enumerate_kmers(2), enumerate_kmers(1)):
        if bases.keys() >= set(kmers):
            return np.column_stack([bases[kmer] for kmer in kmers])
    if isinstance(values, Mapping) or bases.keys() & set("ACGT"):
        raise InputError(f"a motif's columns must be A, C, G and T, not {format_list(columns)}")
    return values


def _validate_matrix(matrix: Floats, kind: Kind) -> Floats:
    if matrix.ndim != 2 or matrix.shape[1] not in (4, 16):
        hint = "; transpose it" if matrix.ndim == 2 and len(matrix) in (4, 16) else ""
        raise ValueError(f"expected positions x 4 (or 16) values, not {matrix.shape}{hint}")
    if not 0 < len(matrix) <= MAX_WIDTH - (matrix.shape[1] == 16):
        raise ValueError(f"has {len(matrix):,} rows; a motif is 1 to {MAX_WIDTH} bases wide")
    minimum, maximum, sum_error, _ = summarize_matrix(matrix, SUM_TOLERANCE)
    if kind == "log-odds":
        if not ((np.abs(matrix) <= MAX_WEIGHT) | (matrix == -np.inf)).all():
            raise ValueError(f"log-odds must be numbers within ±{MAX_WEIGHT:,.0f}, or -inf")
        if matrix.max(axis=1).min() == -np.inf:
            raise ValueError("a position forbids every base")
    elif not 0 <= minimum <= maximum <= MAX_COUNT:
        raise ValueError(f"{kind} must be numbers from 0 to {MAX_COUNT:g}")
    elif kind == "probabilities" and sum_error > 1e-10:
        sums = matrix.sum(axis=1, keepdims=True)
        if sum_error > SUM_TOLERANCE:
            row = np.abs(sums - 1).argmax()
            raise ValueError(f"the probabilities at position {row + 1} sum to {sums[row, 0]:.3g}")
        matrix /= sums
    return matrix


def _find_best_path(pairs: Floats) -> list[int]:
    """Return the bases that maximize the sum of their dinucleotide values."""
    transitions = pairs.reshape(-1, 4, 4)
    suffix_sums = [np.zeros(4)]
    for transition in transitions[::-1]:
        suffix_sums.append((transition + suffix_sums[-1]).max(axis=1))
    path = [int(suffix_sums.pop().argmax())]
    for transition in transitions:
        path.append(int((transition[path[-1]] + suffix_sums.pop()).argmax()))
    return path
