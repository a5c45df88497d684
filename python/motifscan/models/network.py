"""The networks that are trained from scratch, whose first layer is a set of motif filters."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from .._typing import Floats
from ..errors import InputError, check_range
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..sequences.collection import Sequences
from .serialization import Arrays, Settings, pack_motifs, unpack_motifs
from .torch_support import TorchModel, import_backend, import_optional

MAX_LENGTH = 1_000_000
MAX_MUTAGENESIS_LENGTH = 20_000


class Network(TorchModel):
    """A network whose filters can be read as motifs.

    Attributes
    ----------
    motifs
        The sites of each filter in the positives, the most important first.
    """

    id = "network"
    default_filter_count: ClassVar[int]
    default_filter_width: ClassVar[int]

    def __init__(self, filters: int, width: int) -> None:
        check_range("filters", filters, 1, 1000)
        check_range("filter_width", width, 4, 50)
        self.filters, self.width, self.motifs = filters, width, Motifs([])

    def encode_sequences(self, sequences: Sequences, device: Any) -> Any:
        if (max_length := sequences.lengths.max(initial=0)) > MAX_LENGTH:
            raise InputError(f"sequence length must be at most {MAX_LENGTH:,}, not {max_length:,}")
        backend = import_backend()
        codes = backend.encode_bases("".join(sequences.core.to_strings(0, len(sequences))))
        return backend.EncodedSequences.from_arrays(codes, sequences.lengths, device)

    def substitute(self, sequences: Sequences) -> Floats:
        if (max_length := sequences.lengths.max(initial=0)) > MAX_MUTAGENESIS_LENGTH:
            raise InputError(
                f"{self.id} rescores each complete mutant, so sequences are limited to "
                f"{MAX_MUTAGENESIS_LENGTH:,} bases, got {max_length:,}; set `width`"
            )
        return self._compute_per_base(import_backend().score_substitutions, sequences)

    def explain(self, sequences: Sequences) -> Floats:
        return self._compute_per_base(import_backend().integrate_gradients, sequences)

    def _compute_per_base(self, function: Any, sequences: Sequences) -> Floats:
        is_scorable, values = self._apply_to_scorable(function, sequences)
        result = np.full((sequences.lengths.sum(), 4), np.nan)
        result[np.repeat(is_scorable, sequences.lengths)] = values.reshape(-1, 4)
        return result

    def extract_filter_motifs(self, encoded: Any, labels: np.ndarray) -> None:
        """Set `motifs` from each filter's best windows in the top-scoring half of the positives."""
        backend = import_backend()
        importances = backend.compute_filter_importances(self.module, encoded, labels)
        counts = backend.count_filter_sites(self.module, encoded, np.flatnonzero(labels))
        self.motifs = Motifs(
            self._build_motif(index, counts[index], {"importance": f"{importances[index]:.4g}"})
            for index in np.argsort(importances)[::-1]
        )

    def _build_motif(self, index: int, counts: Floats, metadata: dict[str, str]) -> Motif:
        return Motif(counts, "counts", f"filter{index + 1}", metadata=metadata)

    @property
    def importances(self) -> pl.DataFrame:
        """A row per filter: motif, consensus, information and importance."""
        gains = pl.Series("importance", [float(m.metadata["importance"]) for m in self.motifs])
        return self.motifs.table().select("motif", "consensus", "information", gains)

    def _serialize(self) -> tuple[Settings, Arrays]:
        settings = {"filters": self.filters, "width": self.width}
        arrays = {key: value.cpu().numpy() for key, value in self.module.state_dict().items()}
        return settings | {"motifs": pack_motifs(self.motifs)}, arrays

    @classmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        torch = import_optional("torch")
        with torch.random.fork_rng([]):
            model = cls(settings["filters"], settings["width"])
        model.module.load_state_dict({key: torch.tensor(array) for key, array in arrays.items()})
        model.motifs = unpack_motifs(settings["motifs"])
        return model


class AdditiveNetwork(Network):
    """A sum of units with one filter each, after ExplaiNN (Novakovsky et al. 2023)."""

    kind = "network"
    default_filter_count = 32
    default_filter_width = 11

    def __init__(self, filters: int, width: int) -> None:
        super().__init__(filters, width)
        self.window = width
        self.module = import_backend().AdditiveModule(filters, width)


class ResidualNetwork(Network):
    """Filters that start from known motifs, followed by residual blocks of dilated convolutions."""

    kind = "residual network"
    default_filter_count = 128
    default_filter_width = 19

    def __init__(self, filters: int, width: int) -> None:
        super().__init__(filters, width)
        # Filters may overhang, so this scores every sequence that the default SVM scores.
        self.window = min(width, 11)
        self.module = import_backend().ResidualModule(filters, width)

    def initialize_filters(self, known: Sequence[Motif], encoded: Any, labels: np.ndarray) -> None:
        """Start most filters from those motifs of `known` that best separate the classes."""
        matrices = [motif.trim_to(self.width).probabilities for motif in known]
        import_backend().initialize_filters(self.module, matrices, encoded, labels)

    def _build_motif(self, index: int, counts: Floats, metadata: dict[str, str]) -> Motif:
        # A column that overhangs in every site has no counts.
        return super()._build_motif(index, counts + 0.25, metadata).trim()
