"""The model interface."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .._typing import Floats
from ..constants import CombineMethod
from ..errors import InputError
from ..motifs.motif import Motif
from ..runtime.jobs import get_thread_count
from ..sequences.collection import Sequences


class Model(ABC):
    """Base class of sequence scorers. A subclass must implement only `predict`.

    Analyses convert motifs and functions to models. The other members are optional capabilities.

    Examples
    --------
    >>> class Length(ms.Model):
    ...     def predict(self, sequences, *, threads=None):
    ...         return sequences.lengths
    >>> ms.score_matrix(Length(), ["ACGT", "AC"]).ravel().tolist()
    [4.0, 2.0]
    """

    id: str = "model"
    name: str = ""
    threshold: float | None = None
    """The score above which a sequence is classified as bound, if defined."""
    weight_matrices: Sequence[Motif] = ()
    """The component motifs, if any. All models' matrices are scanned in one call, and motif
    options such as `background` apply to them."""
    combine_method: CombineMethod = "sum"
    """How the occupancies or counts of several `weight_matrices` become one score."""
    has_sites: bool = False
    """Whether the model is a single motif, whose scores have a position, strand and p-value."""
    allele_flank: int = 100
    """The number of context bases on each side of a variant."""

    @abstractmethod
    def predict(self, sequences: Sequences, *, threads: int | None = None) -> Floats:
        """Return one score per sequence, higher for likelier binding; NaN if undefined."""

    def score_alleles(self, around: Callable[[int], Sequences]) -> Floats:
        """Score each allele. `around(n)` returns the alleles with `n` bases on each side."""
        return predict_scores(self, around(self.allele_flank))

    def substitute(self, sequences: Sequences) -> Floats | None:
        """Return the scores with A, C, G and T at each position, or None without a fast path."""
        return None

    def explain(self, sequences: Sequences) -> Floats | None:
        """Return the attributions of A, C, G and T at each position, or None if unsupported."""
        return None

    def with_matrices(self, matrices: Sequence[Motif]) -> Self:
        """Return a copy with `matrices` as its weight matrices."""
        clone = copy.copy(self)
        clone.weight_matrices = matrices
        return clone

    def with_id(self, id: str) -> Self:
        clone = copy.copy(self)
        clone.id = id
        return clone


def predict_scores(model: Model, sequences: Sequences) -> Floats:
    """Call `model.predict` and validate that it returns one number per sequence."""
    if not len(sequences):
        return np.empty(0)
    output = model.predict(sequences, threads=get_thread_count())
    try:
        scores = np.asarray(output, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{model.id} must return numbers, not {output!r:.60}") from None
    if scores.shape not in ((len(sequences),), (len(sequences), 1)):
        raise InputError(
            f"{model.id} must return one score for each of the {len(sequences):,} sequences, "
            f"not an array of shape {scores.shape}"
        )
    return scores.ravel()


class FunctionModel(Model):
    """Adapter for a function that maps a list of strings to one score each."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function
        self.id = getattr(function, "__name__", type(function).__name__).strip("<>")

    def predict(self, sequences: Sequences, *, threads: int | None = None) -> Floats:
        scores: Floats = self._function(sequences.core.to_strings(0, len(sequences)))
        return scores
