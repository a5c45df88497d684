"""An ordered collection of models."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from .._typing import Floats
from ..errors import InputError, UsageError, format_list
from ..files.columns import build_label_frame
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from .base import Model


class Models(Sequence[Model]):
    """Models with distinct identifiers."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._models = list(models)
        self._by_id = {model.id: model for model in self._models}
        if len(self._by_id) < len(self._models):
            duplicates = [id for id, n in Counter(m.id for m in self._models).items() if n > 1]
            raise InputError(
                f"models need distinct identifiers; duplicates: {format_list(duplicates)}"
            )

    def __getitem__(self, key: Any) -> Any:
        return self._models[key]

    def __len__(self) -> int:
        return len(self._models)

    def __iter__(self) -> Iterator[Model]:
        return iter(self._models)

    @property
    def ids(self) -> list[str]:
        return list(self._by_id)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The columns `motif` and `name`, with a row per model."""
        return build_label_frame(self.ids, (model.name for model in self))

    @cached_property
    def motifs(self) -> Motifs:
        """The single-motif models, which have sites and a logo."""
        return Motifs(model.weight_matrices[0] for model in self if model.has_sites)

    @cached_property
    def matrices(self) -> list[Motif]:
        """All weight matrices, in order. Unequal matrices get distinct identifiers."""
        matrices = [matrix for model in self for matrix in model.weight_matrices]
        first_by_id: dict[str, Motif] = {}
        for index, matrix in enumerate(matrices):
            first = first_by_id.setdefault(matrix.id, matrix)
            if first is not matrix and first != matrix:
                matrices[index] = matrix.replace(id=f"{matrix.id} ({index})")
        return matrices

    @property
    def min_width(self) -> int:
        """The minimum region width that at least one model can score."""
        return min(min((matrix.width for matrix in m.weight_matrices), default=2) for m in self)

    def subset(self, ids: Iterable[str]) -> Models:
        return Models(self._by_id[id] for id in ids)

    def with_weights(self, weights: Callable[[Motif], Floats]) -> Models:
        """Return copies with each matrix replaced by the log-odds `weights(matrix)`."""

        def reweight_motif(motif: Motif) -> Motif:
            return Motif(weights(motif), "log-odds", motif.id, single_strand=motif.single_strand)

        return Models(m.with_matrices(list(map(reweight_motif, m.weight_matrices))) for m in self)

    def reject_unused(self, options: Sequence[str]) -> None:
        """Raise `UsageError` if motif `options` are set but no model has a matrix."""
        if options and not self.matrices:
            raise UsageError(
                f"`{options[0]}` applies only to motifs, not to {format_list(self.ids)}"
            )
