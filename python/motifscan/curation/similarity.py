"""Pairwise motif similarity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Literal

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Floats, Integers
from ..constants import Layout
from ..errors import InputError, UsageError, check_choice, check_range, format_list, log
from ..files.columns import STRANDS
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..motifs.stack import Stack, to_index_pairs
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget, Result, format_motif_label
from ..runtime.jobs import create_job, validate_seed
from ..runtime.public_api import public_api
from ..scanning.log_odds import compute_ape_weights
from ..stats.multiple_testing import adjust_benjamini_hochberg
from ..stats.significance import compute_normal_tail, from_log10
from .report import build_match_sections

type Comparison = Literal["cosine", "jaccard", "columns"]

COLUMNS = {
    "motif_a": "the query",
    "motif_b": "the target",
    "similarity": "the cosine, from 0 to 1, where 0.7 is similar and 0.9 nearly identical; or the "
    "Jaccard index; or -log10 p of the test on columns",
    "shift": "where the target starts, counted from the query's start",
    "strand": "- if the target is reverse-complemented",
    "name_a": "the query's factor",
    "name_b": "the target's",
    "log10_pvalue": "with the cosine, Tomtom's: the probability that an unrelated motif is as close",
    "qvalue": "Benjamini-Yekutieli's, over all targets of the query; from a cosine of 0.9, "
    "Benjamini-Hochberg's",
}
MAX_PAIRS = 20_000_000
# MACRO-APE's discretization of weights.
_WEIGHT_SCALE = 10
_CANDIDATE_FACTOR, _QVALUE_TOP_COUNT = 3, 10
# With fewer targets, JASPAR's columns are added to estimate the null distribution.
_MIN_TARGETS = 200
# Tomtom's test is miscalibrated for a query with fewer bits per column.
_MIN_BITS = 0.6
# Near copies keep the Benjamini-Hochberg q-value; otherwise a 6-base motif could match nothing.
_COPY_COSINE = 0.9


@public_api(COLUMNS, without_motifs=make_empty_factory(COLUMNS))
def compare(
    motifs: MotifSource,
    others: MotifSource | None = None,
    *,
    method: Comparison = constants.COMPARISON,
    pvalue: float = constants.JACCARD_PVALUE,
    top: int | None = None,
    single_strand: bool | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    report: ReportTarget = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Measure the similarity of motifs at their best shift and strand.

    Parameters
    ----------
    others
        The targets. By default, `motifs` are compared with each other.
    method
        "cosine" of the matrices, MACRO-APE's "jaccard" index of their k-mers, or MCOT's test on
        "columns".
    pvalue
        For "jaccard", the p-value threshold of a k-mer match.
    top
        The number of most similar targets to keep for each of `motifs`, best first.
    single_strand
        Whether to align without reverse complements. By default, only pairs with an RNA motif or
        another single-strand motif are aligned so.

    Returns
    -------
    polars.DataFrame
        A row for each pair.

        {columns}

    Examples
    --------
    >>> ms.compare("hocomoco:GATA1", "jaspar:vertebrates", top=1)["similarity"][0] > 0.9
    True
    """
    check_choice("method", method, ("cosine", "jaccard", "columns"))
    check_range("top", 1 if top is None else top, 1)
    if method != "jaccard" and pvalue != constants.JACCARD_PVALUE:
        raise UsageError(f"`pvalue={pvalue}` applies only to `method=jaccard`, not {method}")
    queries = read_motifs(motifs, select=select, layout=layout)
    queries = with_strandedness(queries, single_strand)
    targets = None if others is None else with_strandedness(read_motifs(others), single_strand)
    if targets is None and len(queries) < 2:
        raise InputError("one motif cannot be compared; expected at least two, or a second set")
    comparer = _Comparer(queries, targets or queries, targets is None)
    if method == "cosine":
        pairs = comparer.list_pairs() if top is None else comparer.select_nearest(top)
        table = comparer.compare_by_cosine(*pairs)
    else:
        table = comparer.compare_by_alignment(method, top, pvalue, seed)
    conclusion = _format_conclusion(table, len(queries))
    log.info(conclusion)
    sections = partial(build_match_sections, table, queries, targets or queries, COLUMNS)
    title = f"Motifs like {format_list(dict.fromkeys(motif.factor for motif in queries), 3)}"
    return Result(title, conclusion, table, sections).write_report(report)


def with_strandedness(motifs: Motifs, single_strand: bool | None) -> Motifs:
    """Override each motif's `single_strand`, unless the value is None."""
    if single_strand is None:
        return motifs
    return Motifs(motif.replace(single_strand=single_strand) for motif in motifs)


def _format_conclusion(table: pl.DataFrame, query_count: int) -> str:
    best = table.row(table["similarity"].arg_max() or 0, named=True)
    query, target = (
        format_motif_label(best[f"motif_{side}"], best[f"name_{side}"]) for side in "ab"
    )
    closest = (
        f"The closest are {query} and {target}, with a similarity of {best['similarity']:.2f}."
    )
    if "qvalue" not in table:
        return closest
    if not (match_count := table.filter(pl.col("qvalue") < 0.05)["motif_a"].n_unique()):
        return "Nothing matches: no pair is more alike than chance would give (q < 0.05)."
    return f"{match_count:,} of {query_count:,} queries have a match (q < 0.05). {closest}"


@dataclass(frozen=True)
class _Comparer:
    """Queries and targets in one index space: `a` indexes queries, and `b` targets."""

    queries: Motifs
    targets: Motifs
    is_symmetric: bool = False

    @property
    def offset(self) -> int:
        return 0 if self.is_symmetric else len(self.queries)

    @property
    def target_count(self) -> int:
        return len(self.targets) - self.is_symmetric

    @cached_property
    def stack(self) -> Stack:
        return Stack.from_motifs(
            self.queries if self.is_symmetric else [*self.queries, *self.targets]
        )

    def list_pairs(self) -> tuple[Integers, Integers]:
        _check_pair_count(len(self.queries) * self.target_count // (1 + self.is_symmetric))
        if self.is_symmetric:
            a, b = np.triu_indices(len(self.queries), 1)
            return a, b
        a, b = np.divmod(np.arange(len(self.queries) * self.target_count), self.target_count)
        return a, b + self.offset

    def select_nearest(self, top: int) -> tuple[Integers, Integers]:
        """Return the `top` pairs of each query by cosine, best first."""
        top = min(top, self.target_count)
        _check_pair_count(len(self.queries) * top)
        b = _core.find_nearest_by_cosine(
            self.stack.core, len(self.queries), self.offset, top, create_job()
        )
        return np.arange(len(b)) // top, b

    def _add_labels(self, table: pl.DataFrame, a: Integers, b: Integers) -> pl.DataFrame:
        return add_pair_labels(table, self.queries.labels[a], self.targets.labels[b - self.offset])

    def compare_by_cosine(self, a: Integers, b: Integers) -> pl.DataFrame:
        similarity, shift, is_minus_strand = self.stack.compute_cosines(a, b)
        table = self._add_labels(_to_frame(similarity, shift, is_minus_strand), a, b)
        log10_pvalues = self._compute_log10_pvalues(a, b, similarity)
        # Tomtom's null has independent columns, but real motifs repeat theirs, so a query shares
        # runs with many targets by chance. Benjamini and Yekutieli's factor allows for that.
        harmonic_sum = (1 / np.arange(1, self.target_count + 1)).sum()
        pvalues = from_log10(log10_pvalues) * np.where(similarity < _COPY_COSINE, harmonic_sum, 1)
        qvalues = adjust_benjamini_hochberg(pvalues, self.target_count, groups=a)
        return table.with_columns(log10_pvalue=log10_pvalues, qvalue=qvalues)

    def _compute_log10_pvalues(self, a: Integers, b: Integers, cosines: Floats) -> Floats:
        stack, widths = self.stack, np.array(self.stack.widths)
        database = stack.smoothed[widths[: self.offset].sum() :]
        if self.target_count < _MIN_TARGETS:
            database = np.vstack([database, _load_null_columns()])
        pairs = to_index_pairs(a, b)
        log10_pvalues = _core.compute_tomtom_pvalues(
            (stack.smoothed, stack.widths, stack.single_strand_flags), pairs, database, create_job()
        )
        # Low-information motifs are all close, so their cosine must also beat a random direction's.
        low_bits = np.flatnonzero(stack.bits_per_column[a] < _MIN_BITS)
        size, shifts = 3 * widths[a[low_bits]], 2 * (widths[a[low_bits]] + widths[b[low_bits]])
        cosine = cosines[low_bits].clip(1e-9, 1 - 1e-9)
        log10_tail = (size - 1) / 2 * np.log10(1 - cosine**2)
        log10_tail += np.log10(shifts / cosine / np.sqrt(2 * np.pi * size))
        log10_pvalues[low_bits] = np.maximum(log10_pvalues[low_bits], log10_tail)
        return np.asarray(log10_pvalues.clip(max=0) + 0.0)

    def compare_by_alignment(
        self, method: Comparison, top: int | None, pvalue: float, seed: int
    ) -> pl.DataFrame:
        a, b = self.list_pairs()
        motifs = [*self.queries] if self.is_symmetric else [*self.queries, *self.targets]
        floors = np.zeros(len(motifs))
        if top is not None and _CANDIDATE_FACTOR * top < self.target_count:
            # The nearest targets by cosine give a lower bound on each query's `top` scores.
            nearby = np.column_stack(self.select_nearest(_CANDIDATE_FACTOR * top))
            nearby = np.sort(nearby, axis=1) if self.is_symmetric else nearby
            scores = _score_pairs(motifs, nearby, np.zeros(len(nearby)), method, pvalue, seed)[0]
            floors[: len(self.queries)] = np.sort(scores.reshape(len(self.queries), -1))[:, -top]
        pair_floors = np.minimum(floors[a], floors[b]) if self.is_symmetric else floors[a]
        pairs = np.column_stack([a, b])
        table = align_pairs(motifs, pairs, method, floors=pair_floors, pvalue=pvalue, seed=seed)
        if top is None:
            return self._add_labels(table, a, b)
        if self.is_symmetric:
            # Add each pair with its query and target swapped.
            widths, shift = np.array(self.stack.widths), pl.col("shift")
            reverse_shift = shift + widths[b] - widths[a]
            mirrored = pl.when(pl.col("strand") == "+").then(-shift).otherwise(reverse_shift)
            table = pl.concat([table, table.with_columns(shift=mirrored.cast(pl.Int32))])
            a, b = np.concatenate([a, b]), np.concatenate([b, a])
        order = np.lexsort([b, -table["similarity"].to_numpy(), a])
        queries: Integers = a[order]
        first_rows = np.searchsorted(queries, queries)
        rows = order[np.arange(len(a)) - first_rows < top]
        return self._add_labels(table[rows], a[rows], b[rows])


def _check_pair_count(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(
            f"{count:,} pairs exceed the limit of {MAX_PAIRS:,}; use `method=cosine` with `top`"
        )


@cache
def _load_null_columns() -> Floats:
    return Stack.from_motifs(read_motifs(constants.KNOWN_MOTIFS)).smoothed


def find_nearest_motifs(motifs: Sequence[Motif], known: Motifs) -> pl.DataFrame:
    """Return each motif's `nearest` in `known`, with its name, cosine and q-value."""
    comparer = _Comparer(Motifs(motif.replace(id=str(i)) for i, motif in enumerate(motifs)), known)
    table = comparer.compare_by_cosine(*comparer.select_nearest(_QVALUE_TOP_COUNT))
    table = table.gather_every(min(_QVALUE_TOP_COUNT, len(known)))
    return table.select(
        nearest="motif_b", nearest_name="name_b", similarity="similarity", nearest_qvalue="qvalue"
    )


def add_pair_labels(
    table: pl.DataFrame, queries: pl.DataFrame, targets: pl.DataFrame
) -> pl.DataFrame:
    return table.select(
        queries["motif"].alias("motif_a"),
        targets["motif"].alias("motif_b"),
        pl.all(),
        name_a=queries["name"],
        name_b=targets["name"],
    )


def align_pairs(
    motifs: Sequence[Motif],
    pairs: np.ndarray,
    method: Comparison,
    *,
    floors: Floats | None = None,
    pvalue: float = constants.JACCARD_PVALUE,
    seed: int = constants.SEED,
) -> pl.DataFrame:
    """Return the similarity, shift and strand of `pairs` of indices into `motifs`."""
    floors = np.zeros(len(pairs)) if floors is None else floors
    similarity, shift, is_minus_strand = _score_pairs(motifs, pairs, floors, method, pvalue, seed)
    if method == "columns":
        pvalues = np.minimum(2 * compute_normal_tail(similarity), 1)
        similarity = np.where(similarity < 1.645, 0, -np.log10(pvalues))
    return _to_frame(similarity, shift, is_minus_strand)


def _score_pairs(
    motifs: Sequence[Motif],
    pairs: np.ndarray,
    floors: Floats,
    method: Comparison,
    pvalue: float,
    seed: int,
) -> tuple[Floats, np.ndarray, np.ndarray]:
    """Return Jaccard indices or z-scores. A pair below its element of `floors` may score 0."""
    check_range("pvalue", pvalue, 0, 1, exclude_low=True)
    indices, job = pairs.astype(np.uint32).reshape(-1, 2), create_job()
    flags = [motif.single_strand for motif in motifs]
    if method == "jaccard":
        weights = (
            np.ceil(_WEIGHT_SCALE * compute_ape_weights(motif).clip(-1e3)) for motif in motifs
        )
        grids = [(m.id, w.astype(np.int64)) for m, w in zip(motifs, weights, strict=True)]
        return _core.compute_jaccard(grids, flags, indices, floors.tolist(), pvalue, job)
    # Scores below this value tie at 0, so they cannot bound other pairs.
    floors = np.where(floors > 1.96, floors, 0)
    columns = [motif.base_probabilities for motif in motifs]
    return _core.compare_columns(columns, flags, indices, floors.tolist(), validate_seed(seed), job)


def _to_frame(similarity: Floats, shift: np.ndarray, is_minus_strand: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        {"similarity": similarity, "shift": shift, "strand": STRANDS[is_minus_strand]}
    )
