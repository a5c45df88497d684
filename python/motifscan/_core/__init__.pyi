from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from . import footprints as footprints
from . import learn as learn

__version__: str
MAX_ORDER: int
MAX_WEIGHT: float
MAX_WIDTH: int
RATIO_STEPS: tuple[int, int]

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]
_Metrics = list[tuple[str, float | None]]
_Alignments = tuple[_Floats, NDArray[np.int32], NDArray[np.uint8]]

@final
class Job:
    def __new__(cls, thread_count: int, progress: Callable[[int], object] | None) -> Self: ...

def count_available_cores() -> int: ...
def get_simd_level() -> str: ...

@final
class Sequences:
    def __new__(cls, strings: list[str]) -> Self: ...
    @staticmethod
    def read(path: Path, job: Job) -> tuple[Sequences, str]: ...
    @staticmethod
    def read_head(
        source: Sequences | Path, limit: int, chunk_length: int, job: Job
    ) -> Sequences: ...
    def extract_subsequences(
        self, spans: _Integers, left_flank: str, right_flank: str
    ) -> Sequences: ...
    def concatenate(self, other: Sequences) -> Sequences: ...
    def orient_strands(self, is_minus_strand: list[bool]) -> Sequences: ...
    def hard_mask(self) -> Sequences: ...
    def find_longest_runs(self, skip_masked: bool) -> _Integers: ...
    def __len__(self) -> int: ...
    def total_length(self) -> int: ...
    def lengths(self) -> _Integers: ...
    def to_strings(self, start: int, stop: int) -> list[str]: ...

def compress_bgzip(data: bytes, job: Job) -> bytes: ...

@final
class Input:
    def __new__(cls, path: Path, job: Job) -> Self: ...
    def read(self, size: int, job: Job) -> bytes: ...

def normalize_table(
    text: str, line_number: int, dialect: tuple[str, int, bool, bool], is_last: bool
) -> tuple[bytes, str]: ...
def split_cells(line: str, separator: str, max_count: int) -> list[str]: ...
def is_sequence_file(path: Path, job: Job) -> bool: ...
def count_kmers(
    source: Sequences | Path, length: int, skip_masked: bool, job: Job
) -> NDArray[np.uint64]: ...
def fetch_intervals(
    genome: Sequences | Path,
    names: list[str],
    contigs: list[str],
    aliases: dict[str, str],
    intervals: NDArray[np.uint64],
    job: Job,
) -> tuple[Sequences, str, list[int], list[int | None]]: ...

@final
class Weights:
    def __new__(
        cls,
        motifs: Iterable[tuple[str, _Floats, bool, str, int]],
        pseudocount: float,
        backgrounds: list[list[float]],
        job: Job,
    ) -> Self: ...
    def get_score_ranges(self) -> tuple[list[float], list[float]]: ...
    def compute_pvalues(self, scores: _Floats, job: Job) -> _Floats: ...
    def approximate_pvalues(self, scores: _Floats, step: float, job: Job) -> _Floats: ...
    def compute_err_tables(
        self,
        source: Sequences | Path,
        fractions: list[float],
        background_estimate: list[float],
        job: Job,
    ) -> list[tuple[_Floats, NDArray[np.uint64], int, bool]]: ...

@final
class Intervals:
    def __new__(
        cls,
        path: Path,
        names: list[str],
        aliases: dict[str, str],
        intervals: NDArray[np.uint64],
        batch_size: int,
    ) -> Self: ...

type _Column = (
    tuple[Iterable[str | None], NDArray[np.uint32]] | tuple[NDArray[Any], NDArray[np.bool_]]
)
type _Pieces = list[NDArray[np.uint8]]

@final
class TableWriter:
    def __new__(
        cls,
        fields: list[tuple[str, str]],
        format: str,
        compressed: bool,
        is_hit_table: bool,
        metadata: list[tuple[str, str]],
    ) -> Self: ...
    def encode_header(self) -> _Pieces: ...
    def write(self, columns: list[_Column], job: Job) -> _Pieces: ...
    def add_metadata(self, key: str, value: str) -> None: ...
    def finish(self, job: Job) -> _Pieces: ...
    def get_warnings(self) -> tuple[list[str], list[str]]: ...

@final
class ChunkStream:
    def __iter__(self) -> Self: ...
    def __next__(self) -> _Pieces: ...

@final
class HitStream:
    def __iter__(self) -> Self: ...
    def __next__(self) -> dict[str, Any]: ...
    def encode(
        self,
        writer: TableWriter,
        motifs: tuple[list[str], list[str | None]],
        sequences: _Column | bool,
        regions: _Column | None,
    ) -> ChunkStream: ...
    def get_statistics(self) -> tuple[int, int, int, int, int]: ...
    def get_window_counts(self) -> NDArray[np.float64]: ...

@final
class CountStream:
    def __iter__(self) -> Self: ...
    def __next__(
        self,
    ) -> tuple[str, _Integers, NDArray[np.uint32], NDArray[np.uint32], _Integers]: ...

@final
class Scanner:
    def __new__(cls, weights: Weights, cutoffs: list[tuple[str, float]], job: Job) -> Self: ...
    def get_thresholds(self) -> tuple[list[float | None], list[float], list[float]]: ...
    def scan(
        self,
        source: Sequences | Intervals | Path,
        skip_masked: bool,
        include_matched: bool,
        count_windows: bool,
        job: Job,
        coordinates: tuple[_Integers, NDArray[np.bool_], list[str]] | None = None,
    ) -> HitStream: ...
    def count_hits(self, source: Sequences | Path, skip_masked: bool, job: Job) -> CountStream: ...

def resolve_overlaps(
    record: _Integers,
    start: _Integers,
    end: _Integers,
    motif: NDArray[np.uint32],
    score: NDArray[np.float32],
    is_last: bool,
) -> NDArray[np.uint8]: ...
def score_substitutions(
    weights: Weights, sequences: Sequences, use_best_hit: bool, job: Job
) -> _Floats: ...
def compute_ratio_probabilities(
    weights: Weights, motifs: list[tuple[int, _Floats]], base_frequencies: list[float], job: Job
) -> NDArray[np.float32]: ...
def score_variants(
    scanner: Scanner,
    weights: Weights,
    contexts: Sequences,
    ref_spans: NDArray[np.uint64],
    alts: Sequences,
    job: Job,
) -> dict[str, Any]: ...
def parse_numeric_rows(
    lines: list[str], start: int, max_rows: int, skip_count: int, take_count: int
) -> _Floats: ...
def summarize_matrix(matrix: _Floats, tolerance: float) -> tuple[float, float, float, int]: ...

@final
class ScoreStream:
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[str, _Floats, _Integers]: ...

@final
class Scorer:
    def __new__(cls, weights: Weights, use_best_hit: bool) -> Self: ...
    @staticmethod
    def for_log_occupancy(weights: Weights) -> Scorer: ...
    def score(
        self, source: Sequences | Path, skip_masked: bool, include_positions: bool, job: Job
    ) -> ScoreStream: ...

def compute_curve_points(positives: _Floats, negatives: _Floats, job: Job) -> list[_Floats]: ...
def compute_metrics(
    scores: _Floats,
    positive_count: int,
    top_counts: list[tuple[int, int]],
    metric_specs: _Metrics,
    job: Job,
) -> _Floats: ...
def bootstrap_metrics(
    scores: _Floats,
    classes: tuple[int, list[int]],
    metric_specs: _Metrics,
    replicate_count: int,
    seed: int,
    job: Job,
) -> _Floats: ...
def compute_placements(
    scores: _Floats, positive_count: int, weights: _Floats, job: Job
) -> _Floats: ...
def evaluate_step_function(thresholds: _Floats, values: _Floats, scores: _Floats) -> _Floats: ...
def assign_quantile_bins(
    scores: _Floats, top_fractions: list[float], job: Job
) -> NDArray[np.uint8]: ...
def sum_by_quantile_bin(
    bins: NDArray[np.uint8], bin_count: int, vectors: _Floats, job: Job
) -> _Floats: ...
def compute_joint_areas(
    levels: NDArray[np.uint16], positive_count: int, pairs: NDArray[np.uint32], job: Job
) -> _Floats: ...
def compute_jaccard(
    motifs: list[tuple[str, _Integers]],
    single_strand_flags: list[bool],
    pairs: NDArray[np.uint32],
    min_similarities: list[float],
    pvalue: float,
    job: Job,
) -> _Alignments: ...
def compute_cosines(
    motifs: tuple[_Floats, list[int], list[bool]], pairs: NDArray[np.uint32], job: Job
) -> _Alignments: ...
def find_nearest_by_cosine(
    motifs: tuple[_Floats, list[int], list[bool]],
    query_count: int,
    first_target: int,
    top_count: int,
    job: Job,
) -> _Integers: ...
def compute_tomtom_pvalues(
    motifs: tuple[_Floats, list[int], list[bool]],
    pairs: NDArray[np.uint32],
    database: _Floats,
    job: Job,
) -> _Floats: ...
def find_representatives(
    motifs: tuple[_Floats, list[int], list[bool]], min_similarity: float, job: Job
) -> list[int]: ...
def compare_columns(
    motifs: list[_Floats],
    single_strand_flags: list[bool],
    pairs: NDArray[np.uint32],
    min_similarities: list[float],
    seed: int,
    job: Job,
) -> _Alignments: ...
def shuffle_sequences(
    sequences: Sequences, k: int, copy_count: int, seed: int, job: Job
) -> Sequences: ...
def count_composition(sequences: Sequences) -> NDArray[np.uint32]: ...
def draw_matches(
    genome: Sequences | Path,
    segments: NDArray[np.uint64],
    targets: Sequences,
    positions: list[int],
    options: tuple[int, float, bool, int],
    job: Job,
) -> tuple[_Integers, Sequences]: ...
def compute_repeat_fractions(sequences: Sequences, job: Job) -> list[float]: ...
def mask_spans(sequences: Sequences, spans: list[tuple[int, int]]) -> Sequences: ...
def cluster_by_overlap(regions: NDArray[np.uint64]) -> _Integers: ...
def cluster_by_kmers(sequences: Sequences, job: Job) -> _Integers: ...
def compute_kmer_intensities(
    probes: Sequences,
    intensities: _Floats,
    length: int,
    use_median: bool,
    single_strand: bool,
    job: Job,
) -> _Floats: ...
def sample_reads(
    sources: list[Sequences | Path],
    max_size: int,
    split: tuple[bool, bool] | None,
    seed: int,
    job: Job,
) -> tuple[Sequences, int, int]: ...
def compute_read_statistics(
    source: Sequences | Path, top_count: int, queries: Sequences, capacity: int, job: Job
) -> tuple[list[list[int]], int, Sequences, list[int], bool, list[int]]: ...
def compute_histograms(
    weights: Weights, pools: list[int], steps: list[float], source: Sequences | Path, job: Job
) -> list[tuple[int, NDArray[np.uint64], float]]: ...
def compute_centrality(
    weights: Weights, thresholds: list[float], sequences: Sequences, length: int, job: Job
) -> tuple[_Floats, list[tuple[float, int]]]: ...
def score_overhangs(weights: Weights, sequences: Sequences, job: Job) -> _Floats: ...
def compute_ln_binomial_tails(
    successes: list[float], trials: float, probabilities: list[float]
) -> list[float]: ...
def compute_shared_fractions(
    reference: Sequences, queries: Sequences, length: int, job: Job
) -> list[float]: ...
def sum_peak_counts(
    counts: tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.uint32]],
    matches: NDArray[np.uint64],
    motif_count: int,
    bins: NDArray[np.uint32],
    bin_count: int,
    job: Job,
) -> NDArray[np.float32]: ...
