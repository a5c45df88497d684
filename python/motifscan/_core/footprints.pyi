from pathlib import Path
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from . import Job, Sequences

BIAS_RADIUS: int
CONTEXT_RADIUS: int
RADIUS: int

@final
class Fragments:
    @staticmethod
    def read(
        path: Path,
        genome: Sequences | Path,
        contigs: list[tuple[str, int]],
        aliases: dict[str, str],
        windows: NDArray[np.uint64],
        groups: dict[str, int],
        min_mapq: int,
        extend_soft_clips: bool,
        job: Job,
    ) -> Fragments: ...
    def get_statistics(self) -> tuple[dict[str, int], list[int]]: ...
    def to_rows(self) -> list[tuple[int, int | None, int | None]]: ...
    def index_cuts(self, group_count: int) -> list[Cuts]: ...

@final
class Cuts:
    def __len__(self) -> int: ...
    def count_dinucleotides(self, windows: Sequences, step: int) -> NDArray[np.uint32]: ...

@final
class Signal:
    def __new__(
        cls, windows: Sequences, cuts: Cuts, shifts: tuple[int, int], weights: NDArray[np.float64]
    ) -> Self: ...
    def count_cuts(self, spans: NDArray[np.uint32]) -> NDArray[np.uint32]: ...
    def compute_bits_per_cut(self, spans: NDArray[np.uint32], step: int) -> float: ...
    def measure_sites(
        self, sites: NDArray[np.uint32], motif_count: int, job: Job
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]: ...
    def write_bigwig(
        self,
        path: Path,
        contigs: list[tuple[str, int]],
        windows: NDArray[np.uint64],
        spans: NDArray[np.uint32],
        is_expected: bool,
        job: Job,
    ) -> None: ...
