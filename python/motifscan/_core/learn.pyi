from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from . import Job, Sequences

MAX_INFORMATIVE: int
MAX_LENGTH: int
SEQLET_WINDOW_WIDTH: int
SEQLET_FRAME_WIDTH: int
SEQLET_OFFSET_COUNT: int
SMOOTHING_WEIGHTS: list[float]
MAX_WIDTH: int
MAX_KMER_LENGTH: int

_Floats = NDArray[np.float64]
_Singles = NDArray[np.float32]
_Problem = tuple[int, tuple[float, float], float]

@final
class Kernel:
    def __new__(
        cls,
        mismatches: str,
        sizes: tuple[int, int, int],
        both_strands: bool,
        gamma: float | None,
        centre: tuple[int, float] | None,
    ) -> Self: ...
    def draw_masks(self, count: int, seed: int) -> list[int]: ...

def train_linear(
    kernel: Kernel, masks: list[int], sequences: Sequences, problem: _Problem, seed: int, job: Job
) -> tuple[_Singles, float, bool]: ...
def train_exact(
    kernel: Kernel, sequences: Sequences, problem: _Problem, cache_bytes: int, job: Job
) -> tuple[_Floats, float, bool]: ...

@final
class Svm:
    @staticmethod
    def from_weights(
        kernel: Kernel, masks: list[int], weights: _Singles, bias: float, job: Job
    ) -> Svm: ...
    @staticmethod
    def from_support_vectors(
        kernel: Kernel, supports: Sequences, coefficients: list[float], bias: float, job: Job
    ) -> Svm: ...
    def predict(self, sequences: Sequences, job: Job) -> _Floats: ...
    def score_substitutions(self, sequences: Sequences, job: Job) -> _Floats: ...
    def sum_kmer_scores(self, sequences: Sequences, job: Job) -> _Floats: ...
    def explain(self, sequences: Sequences, job: Job) -> _Floats: ...

@final
class Forest:
    def __new__(
        cls, splits: NDArray[np.uint32], values: _Floats, roots: list[int], feature_count: int
    ) -> Self: ...
    def predict(self, rows: _Singles, job: Job) -> _Floats: ...

@final
class Examples:
    def __new__(
        cls,
        sequences: Sequences,
        labels: _Floats,
        covariates: _Floats,
        summits: list[int] | None,
        both_strands: bool,
    ) -> Self: ...
    def count_kmers(
        self, values: _Singles, shapes: list[tuple[int, int, int]], min_count: int, job: Job
    ) -> _Floats: ...
    def compute_loss(
        self, values: list[float], alphabet_size: int, job: Job
    ) -> tuple[float, list[float]]: ...
    def fit(
        self, starts: list[tuple[int, list[float], list[float]]], max_steps: int, job: Job
    ) -> list[list[float]]: ...
    def find_sites(
        self, weights: _Floats, min_odds: float, job: Job
    ) -> tuple[NDArray[np.int64], _Floats]: ...

@final
class Mixture:
    def __new__(cls, bound: Examples, unbound: Examples) -> Self: ...
    def align(
        self, starts: list[tuple[list[list[float]], float]], round_count: int, flank: int, job: Job
    ) -> list[tuple[list[list[float]], list[float], float]]: ...

def mask_spans(sequences: Sequences, spans: NDArray[np.int64]) -> Sequences: ...
def mask_repeats(sequences: Sequences, job: Job) -> Sequences: ...

_Tracks = tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.int64]]
_Windows = tuple[NDArray[np.uint8], NDArray[np.float32]]

def find_seqlets(
    tracks: _Tracks, sign: float, min_height: float, job: Job
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
def align_seqlets(
    windows: _Windows,
    indices: NDArray[np.int64],
    pattern: tuple[NDArray[np.float32], int],
    noise_variance: float,
    both_strands: bool,
    job: Job,
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.uint8]]: ...
def sum_seqlets(
    windows: _Windows,
    indices: NDArray[np.int64],
    lanes: NDArray[np.uint8],
    weights: NDArray[np.float32],
) -> _Floats: ...
def find_instances(
    tracks: _Tracks, matrices: list[list[list[float]]], min_similarity: float, job: Job
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32]]: ...
