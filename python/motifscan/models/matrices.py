"""Models that consist of one motif or a set of motifs."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats
from ..constants import CombineMethod
from ..errors import UsageError, check_choice
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..runtime.public_api import public_api
from ..scanning.weights import Weights
from ..sequences.collection import Sequences, create_read_job
from ..sequences.sources import SequenceSource, load_sequences
from .base import Model


class BestHitScorer:
    """Computes the best-hit score of each motif, with the default weights."""

    def __init__(self, motifs: Sequence[Motif]) -> None:
        self._weights = Weights(motifs)
        self._scorer = _core.Scorer(self._weights.core, True)

    def score(self, sequences: Sequences) -> NDArray[np.float32]:
        """Return a sequences x motifs array, with NaN where a motif has no window."""
        motif_count, job = len(self._weights.motifs), create_read_job(sequences, "Scoring")
        batches = self._scorer.score(self._weights.prepare_source(sequences), False, False, job)
        rows = [values.reshape(motif_count, -1).T for _, values, _ in batches]
        return np.concatenate([np.empty((0, motif_count)), *rows], dtype=np.float32)


class MotifSet(Model):
    """Motifs scored as one model: the maximum best hit, or the sum of occupancies or counts.

    Parameters
    ----------
    motifs : iterable of Motif
        The member motifs.
    id : str, default "set"
        The identifier in output tables.
    name : str, default ""
        The transcription factor's name.
    combine_method : {"sum", "max"}, default "sum"
        Whether the set's occupancy or count is the sum or the maximum of its members'.

    Examples
    --------
    >>> ms.MotifSet(ms.read_motifs("jaspar:GATA1,GATA2"), id="GATA").id
    'GATA'
    """

    def __init__(
        self,
        motifs: Iterable[Motif],
        id: str = "set",
        name: str = "",
        *,
        combine_method: CombineMethod = "sum",
    ) -> None:
        self.combine_method = check_choice("combine_method", combine_method, ("sum", "max"))
        self.weight_matrices, self.id, self.name = Motifs(motifs), id, name
        if not self.weight_matrices:
            raise UsageError("`motifs` is empty; a set needs at least one motif")

    @property
    def motifs(self) -> Motifs:
        return Motifs(self.weight_matrices)

    @public_api(fork_safe=True)
    def predict(self, sequences: SequenceSource, *, threads: int | None = None) -> Floats:
        hits = BestHitScorer(self.weight_matrices).score(load_sequences(sequences))
        return np.asarray(np.fmax.reduce(hits, axis=1), np.float64)

    def __repr__(self) -> str:
        return f"<MotifSet {self.id} of {len(self.weight_matrices):,} motifs>"


class MotifModel(MotifSet):
    has_sites = True

    def __init__(self, motif: Motif) -> None:
        self.weight_matrices, self.id, self.name = [motif], motif.id, motif.name

    def with_id(self, id: str) -> Self:
        return type(self)(self.weight_matrices[0].replace(id=id))
