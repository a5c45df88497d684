"""The study task that discovers motifs in the training partition of one dataset."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ...datasets.reads import sample_reads
from ...discovery import discover
from ...errors import collect_warnings, warn
from ...models.matrices import MotifModel
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...sequences.collection import Sequences
from ..execution.tasks import Task
from ..sheets import DatasetRow, ModelEntry
from .windows import PeakSet

TOOL = "motifscan"
DISCOVERED_FILE = "discovered.meme"
_SCHEMA = pl.Schema(
    {
        "matrix": pl.List(pl.List(pl.Float64)),
        "kind": pl.String(),
        "site_count": pl.Float64(),
        "pvalue": pl.String(),
    }
)
_WIDTH = 100
# Offsets from the summit. On ENCODE peaks, flank negatives gave motifs as good as matched regions
# did, and they need no pass over the genome per dataset.
_NEGATIVE_STARTS = (-549, -400, 301, 450)


@dataclass(frozen=True)
class DiscoveryTask(Task):
    """Writes one row per motif, in order of discovery. The table may be empty."""

    row: DatasetRow
    peaks: PeakSet | None
    count: int
    sample: int
    seed: int

    def compute_table(self) -> pl.DataFrame:
        with collect_warnings() as warnings:
            motifs = self._discover_motifs()
        # An empty result is reported by the approval table, so it needs no warning.
        if motifs:
            for message in warnings:
                warn(f"{self.row.dataset}: {message}")
        rows = [(m.matrix.tolist(), m.kind, m.site_count, m.metadata.get("pvalue")) for m in motifs]
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    def _discover_motifs(self) -> Motifs:
        row, count, seed = self.row, self.count, self.seed
        if self.peaks is not None:
            summits, flanks = _split_windows(self.peaks.read_windows())
            return discover(summits, flanks, count=count, known=None, seed=seed)
        if row.kind == "selex":
            size = max(self.sample // len(row.paths), 1)
            cycles = [sample_reads(path, size=size, split="train", seed=seed) for path in row.paths]
            return discover(cycles, kind="selex", count=count, known=None, seed=seed)
        # An array has no partitions, so its motifs are tested only on the other datasets.
        array = row.paths[0]
        return discover(array, kind="pbm", linker=row.linker, count=count, known=None, seed=seed)

    def read_entries(self) -> list[ModelEntry]:
        """Return the discovered motifs of the completed task."""
        row, entries = self.row, []
        table = self.result.scan_table().collect()
        for order, stored in enumerate(table.iter_rows(named=True), 1):
            motif = Motif(
                np.array(stored["matrix"]),
                stored["kind"],
                id=f"{row.dataset}.{order}",
                name=row.factor,
                site_count=stored["site_count"],
                metadata={"pvalue": stored["pvalue"]} if stored["pvalue"] else {},
            )
            entry = ModelEntry(MotifModel(motif), row.factor, DISCOVERED_FILE, tool=TOOL)
            entries.append(replace(entry, sources=(row,), order=order, is_discovered=True))
        return entries


def _split_windows(windows: Sequences) -> tuple[Sequences, Sequences]:
    segments = [windows.crop_around_summits(start, start + _WIDTH) for start in _NEGATIVE_STARTS]
    flanks = sum(segments[1:], segments[0])
    # A flank may lie past a chromosome's end, or in a gap of the assembly.
    complete_indices = np.flatnonzero(flanks.core.find_longest_runs(False) == _WIDTH)
    return windows.crop_around_summits(-_WIDTH // 2, _WIDTH // 2), flanks.take(complete_indices)
