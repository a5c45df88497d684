"""The torch code: modules, training and inference on arrays.

It imports only numpy and torch and parses on Python 3.12, because a GPU machine often has a CUDA
build of torch for an older Python only, and `benches/gpu.py` must run there.
"""

from .additive import AdditiveModule
from .batches import EncodedSequences, encode_bases
from .filters import compute_filter_importances, count_filter_sites
from .inference import integrate_gradients, predict_logits, score_substitutions
from .initialization import initialize_filters
from .residual import ResidualModule
from .tokenization import tokenize_sequences
from .training import SCHEDULES, fit_module
from .transformer import PADDING_CODE, TokenClassifier

__all__ = [
    "PADDING_CODE",
    "SCHEDULES",
    "AdditiveModule",
    "EncodedSequences",
    "ResidualModule",
    "TokenClassifier",
    "compute_filter_importances",
    "count_filter_sites",
    "encode_bases",
    "fit_module",
    "initialize_filters",
    "integrate_gradients",
    "predict_logits",
    "score_substitutions",
    "tokenize_sequences",
]
