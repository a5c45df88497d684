"""Archipelago: a random forest, or a logistic regression, on the best hits of several motifs."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats
from ..errors import InputError
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.sources import SequenceSource, load_sequences
from .matrices import BestHitScorer
from .serialization import Arrays, SavedModel, Settings, pack_motifs, unpack_motifs

_MAX_CHUNK_FEATURES = 1 << 24


class Forest(SavedModel):
    """A classifier whose score is the probability of binding, given equal class priors.

    Attributes
    ----------
    importances
        A row per motif: motif, name, importance, and its auROC on the training set, train_auroc.
    """

    id = "forest"
    kind = "forest"
    threshold = 0.5

    def __init__(self, motifs: Motifs, arrays: Arrays) -> None:
        """`arrays` has a `floor`, `importance` and `train_auroc` per motif; and either the trees'
        `splits`, `values` and `roots`, or the regression's `slopes` and `intercept`."""
        self.motifs, self._arrays = motifs, arrays
        keys = ["floor", "importance", "train_auroc", *["slopes"] * ("roots" not in arrays)]
        shapes = {key: arrays[key].shape for key in keys}
        if not motifs or set(shapes.values()) != {(len(motifs),)}:
            raise InputError(f"expected one value for each of {len(motifs)} motifs, got {shapes}")
        self._intercept = 0.0 if self._trees else float(arrays["intercept"].item())

    @property
    def importances(self) -> pl.DataFrame:
        columns = (pl.Series(key, self._arrays[key]) for key in ("importance", "train_auroc"))
        return self.motifs.labels.with_columns(columns)

    @property
    def best_motif(self) -> Motif:
        """The single motif with the highest auROC on the training set."""
        return self.motifs[int(self._arrays["train_auroc"].argmax())]

    @cached_property
    def _scorer(self) -> BestHitScorer:
        return BestHitScorer(self.motifs)

    @cached_property
    def _trees(self) -> _core.learn.Forest | None:
        if "roots" not in self._arrays:
            return None
        splits, values, roots = (self._arrays[key] for key in ("splits", "values", "roots"))
        return _core.learn.Forest(splits, values, roots.tolist(), len(self.motifs))

    @public_api(fork_safe=True)
    def predict(self, sequences: SequenceSource, *, threads: int | None = None) -> Floats:
        records = load_sequences(sequences)
        size = max(_MAX_CHUNK_FEATURES // len(self.motifs), 1)
        if len(records) <= size:
            return self._predict_chunk(records)
        chunks = (records[start : start + size] for start in range(0, len(records), size))
        return np.concatenate([self._predict_chunk(chunk) for chunk in chunks])

    def _predict_chunk(self, sequences: Sequences) -> Floats:
        hits = self._scorer.score(sequences)
        features = impute_missing(hits, self._arrays["floor"])
        if self._trees:
            scores = self._trees.predict(features, create_job())
        else:
            logits = (features * self._arrays["slopes"]).sum(axis=1) + self._intercept
            scores = np.exp(-np.logaddexp(0, -logits))
        return np.where(np.isnan(hits).all(axis=1), np.nan, scores)

    def _serialize(self) -> tuple[Settings, Arrays]:
        return {"motifs": pack_motifs(self.motifs)}, self._arrays

    @classmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        return cls(unpack_motifs(settings["motifs"]), arrays)


def impute_missing(hits: NDArray[np.float32], floor: NDArray[Any]) -> NDArray[np.float32]:
    """Replace non-finite `hits` (no valid window) with `floor`, the minimum training score."""
    return np.ascontiguousarray(np.where(np.isfinite(hits), hits, floor), dtype=np.float32)
