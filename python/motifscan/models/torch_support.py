"""The optional PyTorch import, and the base class of all networks."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._typing import Floats
from ..errors import MotifscanError, UsageError
from ..runtime.jobs import get_thread_count
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.sources import SequenceSource, load_sequences
from .serialization import SavedModel


def import_optional(module: str) -> Any:
    """Import a module of the `neural` extra."""
    try:
        return __import__(module)
    except ImportError as error:
        raise MotifscanError(
            f"neural networks need {module} ({error}); install motifscan with its extra 'neural'"
        ) from None


def import_backend() -> Any:
    """Import `torch_backend`, which needs torch."""
    import_optional("torch")
    from . import torch_backend

    return torch_backend


def select_device(name: str | None) -> Any:
    """Return the device `name`; by default a GPU if available, else the CPU."""
    torch = import_optional("torch")
    if name is None:
        has_mps = torch.backends.mps.is_available()
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
    try:
        return torch.empty(1, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise UsageError(f"cannot use `device={name}`: {format_error(error)}") from None


def format_error(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]


@contextlib.contextmanager
def limit_torch_threads() -> Iterator[None]:
    torch = import_optional("torch")
    previous_count = torch.get_num_threads()
    torch.set_num_threads(get_thread_count())
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


class TorchModel(SavedModel):
    """A network whose score is the logit of binding.

    Attributes
    ----------
    device
        The torch device; by default a GPU if available.
    """

    threshold = 0.0
    device: str | None = None
    module: Any
    window: int
    """The minimum run of unambiguous bases that a sequence needs for a score."""

    @abstractmethod
    def encode_sequences(self, sequences: Sequences, device: Any) -> Any:
        """Return the `EncodedSequences` that `module` takes, on `device`."""

    @public_api(fork_safe=True)
    def predict(self, sequences: SequenceSource, *, threads: int | None = None) -> Floats:
        records = load_sequences(sequences)
        is_scorable, logits = self._apply_to_scorable(import_backend().predict_logits, records)
        scores = np.full(len(records), np.nan)
        scores[is_scorable] = logits
        return scores

    def _apply_to_scorable(
        self, function: Callable[[Any, Any], np.ndarray], sequences: Sequences
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of sequences with a `window`, and `function(module, encoded)` of those."""
        device = select_device(self.device)
        is_scorable = sequences.core.find_longest_runs(False) >= self.window
        if not is_scorable.any():
            return is_scorable, np.empty(0)
        with limit_torch_threads():
            encoded = self.encode_sequences(sequences.take(np.flatnonzero(is_scorable)), device)
            return is_scorable, function(self.module.to(device), encoded)
