"""One score per sequence and model: the best hit, the sum occupancy or the hit count."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core, constants
from .._typing import Floats, Integers
from ..constants import Method
from ..errors import InputError, UsageError, check_choice, format_list, log, warn
from ..models.base import Model, predict_scores
from ..models.collection import Models
from ..motifs.motif import Motif
from ..scanning.thresholds import Cutoff, Thresholds
from ..scanning.weights import WeightOptions, Weights, resolve_background
from ..sequences.collection import Sequences, create_read_job, split_lines
from ..sequences.genome import load_file

_MAX_CELLS = 1 << 24


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """Options that reduce a motif's window scores to one score per sequence."""

    method: Method = constants.METHOD
    skip_masked: bool = False
    weighting: WeightOptions = WeightOptions()
    cutoff: Cutoff = Cutoff()

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("best", "occupancy", "count"))
        if self.method != "count" and self.cutoff.get_explicit_names():
            raise UsageError(f"a cut-off requires `method='count'`, got `method={self.method!r}`")


@dataclass
class Batch:
    """The scores of consecutive sequences, with a row for each matrix or model."""

    names: pl.Series | None
    """None for sequences in memory, which store their names."""
    values: Floats
    positions: Integers | None = None
    """The position of each best hit, encoded as `2 * start + is_minus_strand`."""


@dataclass
class SparseCounts:
    """Hit counts of consecutive sequences, as the rows of a CSR matrix."""

    names: pl.Series | None
    row_offsets: Integers
    motifs: np.ndarray
    counts: np.ndarray
    longest_runs: Integers


def decode_site_positions(positions: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    """Split `2 * start + is_minus_strand` into its two parts."""
    return positions >> 1, (positions & 1).astype(np.bool_)


def _rescale_to_bits(motif: Motif) -> Motif:
    """Convert log-odds in hundredths of a bit, common for integer matrices, to bits."""
    if not motif.in_hundredths:
        return motif
    log.info(f"{motif.id} has weights in hundredths of a bit; rescaling to bits for occupancy")
    return motif.replace(matrix=motif.matrix / 100)


@dataclass(frozen=True)
class Engine:
    """Scores the matrices of all models in one call, and calls `predict` on other models."""

    models: Models
    scoring: Scoring = Scoring()
    log_space: bool = False
    """Whether occupancies are returned as log2, which cannot overflow."""
    use_native_scoring: bool = False
    """Whether best hits are scored as a scan at the default cut-off scores them."""

    @classmethod
    def from_options(cls, models: Models, scoring: Scoring) -> Self:
        """Build an engine from user options, rejecting any that apply to none of the models."""
        method = ["method"] if scoring.method != constants.METHOD else []
        names = [*scoring.cutoff.get_explicit_names(), *scoring.weighting.get_explicit_names()]
        models.reject_unused(names + method)
        weighting = resolve_background(scoring.weighting, models.matrices)
        return cls(models, replace(scoring, weighting=weighting))

    @cached_property
    def thresholds(self) -> Thresholds:
        thresholds = Thresholds(self.models.matrices, self.scoring.weighting, self.scoring.cutoff)
        thresholds.warn_unreachable()
        return thresholds

    @cached_property
    def weights(self) -> Weights:
        if self.scoring.method == "count":
            return self.thresholds.weights
        matrices = self.models.matrices
        if self.scoring.method == "occupancy":
            matrices = list(map(_rescale_to_bits, matrices))
        return Weights(matrices, self.scoring.weighting, self.use_native_scoring)

    @cached_property
    def _scorer(self) -> _core.Scorer:
        if self.log_space:
            return _core.Scorer.for_log_occupancy(self.weights.core)
        return _core.Scorer(self.weights.core, self.scoring.method == "best")

    @cached_property
    def matrix_offsets(self) -> Integers:
        """The index of each model's first matrix, followed by the total matrix count."""
        return np.cumsum([0, *(len(model.weight_matrices) for model in self.models)])

    @cached_property
    def has_only_motifs(self) -> bool:
        return all(model.has_sites for model in self.models)

    @cached_property
    def has_integer_scores(self) -> bool:
        """Whether every score is a hit count."""
        return self.scoring.method == "count" and all(m.weight_matrices for m in self.models)

    def compute_scores(self, source: Sequences | Path) -> Floats:
        """Compute one row of scores per model; NaN where a sequence has no valid window."""
        if isinstance(source, Path):
            batches = (batch.values for batch in self.iter_batches(source))
            return np.concatenate([np.empty((len(self.models), 0)), *batches], axis=1)
        values, offset = np.empty((len(self.models), len(source))), 0
        for batch in self.iter_batches(source):
            count = batch.values.shape[1]
            values[:, offset : offset + count] = batch.values
            offset += count
        return values

    def iter_batches(
        self, source: Sequences | Path, include_positions: bool = False
    ) -> Iterator[Batch]:
        """Yield the scores of all models for consecutive batches of sequences."""
        if self.has_only_motifs:
            yield from self._score_matrices(source, include_positions)
            return
        sequences = load_file(source)
        masked = sequences.hard_mask() if self.scoring.skip_masked else sequences
        predicted = {m.id: predict_scores(m, masked) for m in self.models if not m.weight_matrices}
        batches = [Batch(None, np.empty((0, len(sequences))))]
        offset = 0
        for batch in (
            self._score_matrices(sequences, include_positions) if self.models.matrices else batches
        ):
            records = slice(offset, offset + batch.values.shape[1])
            offset = records.stop
            parts = np.split(batch.values, self.matrix_offsets[1:-1])
            rows = [
                self.combine_scores(model, part) if len(part) else predicted[model.id][records]
                for model, part in zip(self.models, parts, strict=True)
            ]
            first_rows = self.matrix_offsets[:-1].clip(max=len(batch.values) - 1)
            names = sequences.get_names(np.arange(records.start, records.stop))
            positions = None if batch.positions is None else batch.positions[first_rows]
            yield Batch(names, np.array(rows), positions)

    def combine_scores(self, model: Model, rows: Floats) -> Floats:
        best: Floats = np.fmax.reduce(rows)
        if self.scoring.method == "best" or model.combine_method == "max":
            return best
        return np.where(np.isnan(best), np.nan, np.nansum(rows, axis=0))

    def _score_matrices(self, source: Sequences | Path, locate: bool) -> Iterator[Batch]:
        if self.scoring.method == "count":
            yield from self._iter_dense_counts(source)
            return
        job, shape = create_read_job(source, "Scoring"), (len(self.models.matrices), -1)
        records = self.weights.prepare_source(source)
        batches = self._scorer.score(records, self.scoring.skip_masked, locate, job)
        is_occupancy = self.scoring.method == "occupancy"
        for lines, values, positions in batches:
            if is_occupancy and values.max(initial=0, where=~np.isnan(values)) == np.inf:
                motif = self.models.matrices[np.isinf(values).reshape(shape).any(axis=1).argmax()]
                raise InputError(
                    f"the occupancy of {motif.id} overflows because its weights are not in bits; "
                    "rescale them, or use `method='best'`"
                )
            names = split_lines(lines) if isinstance(source, Path) else None
            yield Batch(names, values.reshape(shape), positions.reshape(shape) if locate else None)

    def iter_sparse_counts(self, source: Sequences | Path) -> Iterator[SparseCounts]:
        """Yield the hit counts of all matrices for consecutive batches of sequences."""
        records, job = self.weights.prepare_source(source), create_read_job(source, "Counting")
        batches = self.thresholds.core.count_hits(records, self.scoring.skip_masked, job)
        for lines, row_offsets, motifs, counts, longest_runs in batches:
            names = split_lines(lines) if isinstance(source, Path) else None
            yield SparseCounts(names, row_offsets, motifs, counts, longest_runs)

    def _iter_dense_counts(self, source: Sequences | Path) -> Iterator[Batch]:
        widths = np.array([motif.width for motif in self.models.matrices])
        size = max(_MAX_CELLS // 8 // len(widths), 1)
        for batch in self.iter_sparse_counts(source):
            for start in range(0, len(batch.longest_runs), size):
                longest_runs = batch.longest_runs[start : start + size]
                offsets = batch.row_offsets[start : start + size + 1]
                entries = slice(offsets[0], offsets[-1])
                records = np.repeat(np.arange(len(longest_runs)), np.diff(offsets))
                counts = np.where(widths[:, None] > longest_runs, np.nan, 0)
                counts[batch.motifs[entries], records] = batch.counts[entries]
                yield Batch(None if batch.names is None else batch.names.slice(start, size), counts)

    def split_models(self, sequence_count: int) -> Iterator[Engine]:
        """Yield engines for subsets of the models, to bound the size of their score matrices.

        Models are sorted by width, because motifs of equal width share SIMD vectors.
        """
        size = max(_MAX_CELLS // 4 // max(sequence_count, 1) // 8, 1) * 8
        if size >= len(self.models):
            yield self
            return
        by_width = sorted(self.models, key=lambda m: [matrix.width for matrix in m.weight_matrices])
        for start in range(0, len(by_width), size):
            yield replace(self, models=Models(by_width[start : start + size]))

    def map_model_subsets(
        self, sequence_count: int, callback: Callable[[Engine], Floats]
    ) -> Floats:
        """Apply `callback` to each subset of the models, and stack its rows in model order."""
        rows: dict[str, Floats] = {}
        for part in self.split_models(sequence_count):
            rows.update(zip(part.models.ids, callback(part), strict=True))
        return np.array([rows[model_id] for model_id in self.models.ids])

    def select_models(self, ids: Iterable[str]) -> Engine:
        """Return an engine for the models `ids`, in that order."""
        return replace(self, models=self.models.subset(ids))

    def warn_too_wide(self, sequences: Sequences) -> None:
        longest = sequences.core.find_longest_runs(self.scoring.skip_masked).max(initial=0)
        if too_wide := [motif.id for motif in self.models.motifs if motif.width > longest]:
            problem = f"no sequence has more than {longest} consecutive bases"
            warn(f"{problem}, so these wider motifs are left empty: {format_list(too_wide)}")

    def to_rank_engine(self) -> Engine:
        """Return an engine that only preserves the order of each model's scores."""
        return replace(self, log_space=self.scoring.method == "occupancy" and self.has_only_motifs)

    def to_best_hit_engine(self) -> Engine:
        return Engine(self.models, replace(self.scoring, method="best", cutoff=Cutoff()))
