"""Model scores for every single-base substitution of a set of sequences."""

import itertools
from collections.abc import Iterator

import numpy as np

from .. import _core
from .._typing import Floats
from ..errors import InputError
from ..models.base import Model, predict_scores
from ..runtime.jobs import create_job
from ..scoring.engine import Engine
from ..sequences.codes import encode_sequences
from ..sequences.collection import Sequences

MAX_PREDICTED_LENGTH = 20_000
_BASES_PER_BATCH = 8_000_000


def compute_score_changes(engine: Engine, sequences: Sequences) -> Floats:
    """Compute mutant score minus original score, with the shape (models, positions, 4).

    Occupancies span orders of magnitude, so their change is a log2 ratio.
    """
    rows = np.split(_score_with_matrices(engine, sequences), engine.matrix_offsets[1:-1])
    scores = [
        _combine_in_bits(engine, model, values)
        if len(values)
        else _score_with_model(model, sequences)
        for model, values in zip(engine.models, rows, strict=True)
    ]
    codes = encode_sequences(sequences)
    valid = np.flatnonzero(codes < 4)
    deltas = np.full((len(scores), len(codes), 4), np.nan)
    for row, values in zip(deltas, scores, strict=True):
        with np.errstate(invalid="ignore"):
            row[valid] = values[valid] - values[valid, codes[valid], None]
    return deltas


def _combine_in_bits(engine: Engine, model: Model, rows: Floats) -> Floats:
    scores = engine.combine_scores(model, rows)
    with np.errstate(divide="ignore"):
        return np.log2(scores) if engine.scoring.method == "occupancy" else scores


def _score_with_matrices(engine: Engine, sequences: Sequences) -> Floats:
    base_count = sequences.core.total_length()
    if not engine.models.matrices:
        return np.empty((0, base_count, 4))
    use_best_hit, weights = engine.scoring.method == "best", engine.weights
    flat = _core.score_substitutions(
        weights.core, weights.orient_sequences(sequences), use_best_hit, create_job()
    )
    scores = flat.reshape(len(weights.motifs), base_count, 4)
    ends = sequences.lengths.cumsum()
    for record in np.flatnonzero(sequences.is_minus_strand & weights.is_strand_specific):
        # This record was scored as its reverse complement.
        span = slice(ends[record] - sequences.lengths[record], ends[record])
        scores[:, span] = scores[:, span][:, ::-1, ::-1]
    return scores


def _score_with_model(model: Model, sequences: Sequences) -> Floats:
    if (native_scores := model.substitute(sequences)) is not None:
        return native_scores
    if (max_length := sequences.lengths.max(initial=0)) > MAX_PREDICTED_LENGTH:
        raise InputError(
            f"{model.id} rescores each complete mutant, so sequences are limited to "
            f"{MAX_PREDICTED_LENGTH:,} bases, got {max_length:,}; set `width`"
        )
    codes = encode_sequences(sequences)
    scores = np.repeat(predict_scores(model, sequences), 4 * sequences.lengths).reshape(-1, 4)
    is_mutant = (codes[:, None] < 4) & (codes[:, None] != np.arange(4))
    batches = (predict_scores(model, batch) for batch in _iter_mutant_batches(sequences))
    scores[is_mutant] = np.concatenate([np.empty(0), *batches])
    return scores


def _iter_mutant_batches(sequences: Sequences) -> Iterator[Sequences]:
    """Yield mutants in order of position and base, with their regions, whose strand may matter."""

    def iter_mutants() -> Iterator[tuple[int, str]]:
        for record, text in enumerate(sequences.core.to_strings(0, len(sequences))):
            for index, letter in enumerate(text.upper().replace("U", "T")):
                alts = "ACGT".replace(letter, "") if letter in "ACGT" else ""
                yield from ((record, text[:index] + base + text[index + 1 :]) for base in alts)

    mutants = iter_mutants()
    size = _BASES_PER_BATCH // (int(sequences.lengths.max(initial=0)) + 50)
    while batch := list(itertools.islice(mutants, size)):
        records, strings = zip(*batch, strict=True)
        regions = None if sequences.regions is None else sequences.regions[list(records)]
        yield Sequences(strings, regions=regions)
