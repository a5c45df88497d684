"""Simulation of a small example study."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from .. import constants
from ..curation.conversion import convert
from ..errors import UsageError
from ..files.output import write_table
from ..motifs.motif import Motif
from ..motifs.sources import read_motifs
from ..runtime.jobs import validate_seed
from ..runtime.public_api import public_api
from ..scoring.scores import score_matrix
from ..sequences.collection import Sequences

FACTORS = {"CTCF": "MA0139.2", "GATA3": "MA0037.5", "CEBPB": "MA0466.4"}
FLANKS = {"flank5": "ACGACGCTCTTCCGATCT", "flank3": "AGATCGGAAGAGCACACG"}
_SEGMENT_LENGTH, _CHROMOSOME_COUNT = 1200, 4


@public_api()
def example(output: str | os.PathLike[str], *, seed: int = constants.SEED) -> None:
    """Simulate a small study: peaks, reads and arrays of three factors, motifs, and both sheets.

    Sites follow JASPAR's matrices. The other candidates are blurred and shortened copies,
    HOCOMOCO's motifs, and a motif of the SELEX adapter.

    Parameters
    ----------
    output
        A new or empty directory.

    Examples
    --------
    >>> ms.study.example("demo")
    >>> len(pl.read_csv("demo/datasets.csv"))
    9
    """
    directory, rng = Path(output), np.random.default_rng(validate_seed(seed))
    if directory.exists() and any(directory.iterdir()):
        raise UsageError(f"`output` {directory} is not empty; expected a new or empty directory")
    directory.mkdir(parents=True, exist_ok=True)
    simulator = Simulator(directory, len(FACTORS), rng)
    motifs = []
    for factor, motif_id in FACTORS.items():
        true_motif = read_motifs(f"jaspar:{motif_id}")[0]
        simulator.add_peaks(factor, [true_motif])
        simulator.add_reads(factor, [true_motif])
        simulator.add_array(factor, [true_motif])
        motifs.append({"path": f"jaspar:{motif_id}", "factor": factor, "tool": "jaspar"})
        motifs.append({"path": f"hocomoco:{factor}", "factor": factor, "tool": "hocomoco"})
        motifs += _write_degraded_motifs(directory, factor, true_motif, rng)
    simulator.write_genome_and_sheet()
    write_table(pl.DataFrame(motifs), directory / "motifs.csv")


def _write_degraded_motifs(
    directory: Path, factor: str, true_motif: Motif, rng: np.random.Generator
) -> list[dict[str, str]]:
    """Write the motifs of two simulated low-quality tools, and return their sheet rows."""
    noise = rng.dirichlet([1] * 4, true_motif.width)
    probabilities = 0.55 * true_motif.probabilities + 0.45 * noise
    blurred = Motif.from_probabilities(probabilities, f"{factor}_blurred")
    shortened = true_motif.trim_to(true_motif.width // 2 + 1).replace(id=f"{factor}_shortened")
    adapter = Motif.from_sites([FLANKS["flank5"][:12]] * 9, f"{factor}_adapter")
    rows = []
    runs = [("blurred", "peaks", [blurred]), ("shortened", "selex", [shortened, adapter])]
    for tool, kind, motifs in runs:
        path = f"{factor}.{tool}.meme"
        convert(motifs, directory / path)
        rows.append({"path": path, "factor": factor, "tool": tool, "dataset": f"{factor}_{kind}"})
    return rows


class Simulator:
    """Writes datasets with sites of the given motifs. No motifs simulates a failed experiment."""

    def __init__(
        self, directory: Path, peak_set_count: int, rng: np.random.Generator, peak_count: int = 400
    ) -> None:
        self._directory, self._rng = directory, rng
        self._rows: list[dict[str, str]] = []
        # The peak sets use interleaved segments of each chromosome.
        segment_count = peak_set_count * peak_count // _CHROMOSOME_COUNT
        self._free_segments = list(np.arange(1, segment_count + 1).reshape(-1, peak_set_count).T)
        shape = _CHROMOSOME_COUNT, segment_count + 1, _SEGMENT_LENGTH
        self._genome = rng.choice(4, shape, p=[0.29, 0.21, 0.21, 0.29])

    def add_peaks(self, factor: str, motifs: Sequence[Motif]) -> None:
        segments, center = self._free_segments.pop(0), _SEGMENT_LENGTH // 2
        summits = segments, slice(center - 30, center + 30)
        for chromosome in self._genome:
            chromosome[summits] = self._insert_motifs(chromosome[summits], motifs, 0.8)
        starts = np.tile(segments * _SEGMENT_LENGTH + center - 100, _CHROMOSOME_COUNT)
        peaks = {
            "chrom": np.repeat([f"chr{i + 1}" for i in range(_CHROMOSOME_COUNT)], len(segments)),
            "start": starts,
            "end": starts + 200,
            "signal": self._rng.lognormal(3, 1, len(starts)).round(1),
        }
        write_table(pl.DataFrame(peaks), self._directory / f"{factor}.peaks.tsv")
        self._add_sheet_row(factor, "peaks", "peaks.tsv", "ChIP-seq", genome="genome.fa.gz")

    def add_reads(self, factor: str, motifs: Sequence[Motif], read_count: int = 3000) -> None:
        for cycle, fraction in [(1, 0.1), (2, 0.4)]:
            codes = self._insert_motifs(
                self._rng.integers(0, 4, (read_count, 30)), motifs, fraction
            )
            _decode_sequences(codes).write(self._directory / f"{factor}.cycle{cycle}.fa.gz")
        self._add_sheet_row(factor, "selex", "cycle*.fa.gz", "HT-SELEX", **FLANKS)

    def add_array(self, factor: str, motifs: Sequence[Motif], probe_count: int = 3000) -> None:
        codes = self._insert_motifs(self._rng.integers(0, 4, (probe_count, 35)), motifs, 0.05)
        sequences = _decode_sequences(codes)
        occupancy = np.zeros(probe_count)
        if motifs:
            occupancy += score_matrix(list(motifs), sequences, method="occupancy").sum(axis=1)
        signal = 1000 + 8000 * occupancy / (occupancy + 2000)
        signal *= self._rng.lognormal(0, 0.25, probe_count)
        spots = pl.DataFrame({"sequence": list(sequences), "signal": signal.round(1)})
        write_table(spots, self._directory / f"{factor}.array.tsv")
        self._add_sheet_row(factor, "pbm", "array.tsv", "PBM")

    def write_genome_and_sheet(self) -> None:
        """Write the genome and the dataset sheet."""
        chromosomes = _decode_sequences(self._genome.reshape(_CHROMOSOME_COUNT, -1))
        genome = Sequences({f"chr{i}": text for i, text in enumerate(chromosomes, 1)})
        genome.write(self._directory / "genome.fa.gz")
        sheet = pl.DataFrame(self._rows, infer_schema_length=None)
        write_table(sheet, self._directory / "datasets.csv")

    def _add_sheet_row(
        self, factor: str, kind: str, suffix: str, platform: str, **columns: str
    ) -> None:
        row = {"dataset": f"{factor}_{kind}", "factor": factor, "kind": kind}
        self._rows.append(row | {"path": f"{factor}.{suffix}", "platform": platform} | columns)

    def _insert_motifs(
        self, codes: np.ndarray, motifs: Sequence[Motif], fraction: float
    ) -> np.ndarray:
        for motif in motifs:
            codes = _insert_sites(codes, motif, fraction, self._rng)
        return codes


def _insert_sites(
    codes: np.ndarray, motif: Motif, fraction: float, rng: np.random.Generator
) -> np.ndarray:
    rows = np.flatnonzero(rng.random(len(codes)) < fraction)[:, None]
    draws = rng.random((len(rows), motif.width, 1))
    sites = (draws > motif.probabilities.cumsum(axis=1)[:, :3]).sum(axis=2)
    sites = np.where(rng.random(rows.shape) < 0.5, sites, 3 - sites[:, ::-1])
    starts = rng.integers(0, codes.shape[1] - motif.width + 1, rows.shape)
    codes[rows, starts + np.arange(motif.width)] = sites
    return codes


def _decode_sequences(codes: np.ndarray) -> Sequences:
    return Sequences([row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]])
