"""Windows around peak summits, extracted from each genome once for all tasks."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ... import _core
from ...datasets.peaks import PeakSelection
from ...errors import collect_warnings, describe_error
from ...sequences.collection import Sequences
from ...sequences.genome import Genome
from ..execution.tasks import Failures, TaskFile, run_and_store
from ..sheets import DatasetRow

# The number of peaks, of about 1 kB each, to fetch in one pass over a genome.
_MAX_BATCH_PEAKS = 500_000


class PeakSet(NamedTuple):
    result: TaskFile
    row: DatasetRow
    selection: PeakSelection

    def read_windows(self) -> Sequences:
        stored = self.result.read_table()
        return Sequences(stored["bases"], regions=stored.drop("bases"))


@dataclass(frozen=True)
class WindowTask:
    """Extracts the windows of many peak sets from one genome."""

    genome: Path
    peaks: Sequence[PeakSet]

    @property
    def results(self) -> list[TaskFile]:
        return [peaks.result for peaks in self.peaks]

    def __call__(self, threads: int) -> Failures:
        failures: Failures = {}
        queue = list(self.peaks[::-1])
        while queue:
            start_time, peak_count, batch = time.perf_counter(), 0, []
            while queue and peak_count < _MAX_BATCH_PEAKS:
                peaks = queue.pop()
                try:
                    with collect_warnings() as warnings:
                        windows = peaks.selection.read_windows(
                            peaks.row.paths[0], peaks.row.dataset
                        )
                    peak_count += len(windows)
                    batch.append((peaks, windows, warnings))
                except Exception as error:
                    failures[peaks.result.name] = describe_error(error)
            try:
                window_sets = [windows for _, windows, _ in batch]
                fetched = Genome(self.genome).fetch_sets(window_sets) if batch else []
            except Exception as error:
                failures |= {peaks.result.name: describe_error(error) for peaks, *_ in batch}
                continue
            seconds = (time.perf_counter() - start_time) / max(len(batch), 1)
            for (peaks, windows, warnings), bases in zip(batch, fetched, strict=True):
                build_table = partial(_build_window_table, peaks, windows, *bases)
                failures |= run_and_store(peaks.result, build_table, warnings, seconds)
        return failures


def _build_window_table(
    peaks: PeakSet, windows: pl.DataFrame, core: _core.Sequences, lengths: pl.Series
) -> pl.DataFrame:
    return peaks.selection.validate_windows(windows, core, lengths, peaks.row.dataset).to_frame()


def plan_window_tasks(peak_sets: Iterable[PeakSet]) -> list[WindowTask]:
    """Return a task for each genome with missing window files."""
    by_genome: dict[Path, list[PeakSet]] = {}
    for peaks in peak_sets:
        if peaks.row.genome and not peaks.result.read_metadata():
            by_genome.setdefault(peaks.row.genome, []).append(peaks)
    return [WindowTask(genome, group) for genome, group in by_genome.items()]
