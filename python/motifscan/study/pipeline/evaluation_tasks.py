"""The tasks that evaluate and annotate the motifs of `study run`."""

import copy
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from ...benchmark.pbm_protocols import ArrayProtocols
from ...benchmark.peak_protocols import PeakProtocols, PeakSettings
from ...benchmark.protocols import SCHEMA, Protocols
from ...benchmark.selex_protocols import PROTOCOLS, ReadProtocols, add_shuffles
from ...constants import Split
from ...curation.artifacts import artifacts
from ...curation.similarity import find_nearest_motifs
from ...datasets.arrays import read_array
from ...datasets.reads import sample_reads
from ...models.base import Model
from ...models.collection import Models
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.sources import read_motifs
from ...sequences.collection import Sequences
from ..approval.controls import ShuffleControl, compute_auroc_standard_error
from ..execution.tasks import Task
from ..sheets import DatasetRow
from .windows import PeakSet

EVALUATION_SCHEMA = pl.Schema(
    [*SCHEMA.items(), ("control", pl.Float64), ("noise", pl.Float64), ("held_out", pl.Boolean)]
)
# Controls use a subsample of the reads, because each motif has several shuffles.
_MAX_CONTROL_READS = 25_000


@dataclass(frozen=True)
class EvaluationTask(Task):
    """Runs the benchmark protocols of one dataset, and writes `EVALUATION_SCHEMA`."""

    row: DatasetRow
    models: Sequence[Model]
    in_sample: Sequence[Model]
    """Motifs trained on this data. They count for agreement, but are not `held_out` or ranked."""
    peaks: PeakSet | None
    split: Split | None
    sample: int
    seed: int

    def compute_table(self) -> pl.DataFrame:
        if self.peaks is not None:
            protocols, control = self._prepare_peaks(self.peaks.read_windows())
        elif self.row.kind == "selex":
            protocols, control = self._prepare_reads()
        else:
            protocols, control = self._prepare_array()
        models = Models([*self.models, *self.in_sample])
        table = control.add_control_columns(protocols.compute_metrics(models), models.motifs)
        in_sample = pl.col("motif").cast(pl.String).is_in([model.id for model in self.in_sample])
        return table.with_columns(held_out=~in_sample)

    def _prepare_peaks(self, windows: Sequences) -> tuple[Protocols, ShuffleControl]:
        protocols = PeakProtocols(self.row.dataset, windows, PeakSettings())
        flank_protocols = copy.copy(protocols)
        flank_protocols.settings = PeakSettings(("flanks",))
        standard_error = compute_auroc_standard_error(
            protocols.positive_count, 2 * protocols.positive_count
        )
        return protocols, ShuffleControl(flank_protocols, standard_error)

    def _prepare_reads(self) -> tuple[Protocols, ShuffleControl]:
        row = self.row

        def create_protocols(reads: Sequences) -> ReadProtocols:
            dataset = add_shuffles(reads, row.dataset, self.seed)
            return ReadProtocols(dataset, (row.flank5, row.flank3))

        reads = sample_reads(row.paths, size=self.sample, split=self.split, seed=self.seed)
        subsample = reads[:: math.ceil(len(reads) / _MAX_CONTROL_READS)]
        top_count = PROTOCOLS["top10"] * len(subsample)
        # The cutoff of each class's top fraction is also random, which doubles the standard error.
        standard_error = 2 * compute_auroc_standard_error(top_count, top_count)
        return create_protocols(reads), ShuffleControl(create_protocols(subsample), standard_error)

    def _prepare_array(self) -> tuple[Protocols, ShuffleControl]:
        array = read_array(self.row.paths[0], linker=self.row.linker)
        protocols = ArrayProtocols(replace(array, name=self.row.dataset))
        positive_count = protocols.positive_counts["pbm"]
        negative_count = len(array.intensities) - positive_count
        standard_error = compute_auroc_standard_error(positive_count, negative_count)
        return protocols, ShuffleControl(protocols, standard_error)


@dataclass(frozen=True)
class AnnotationTask(Task):
    """Writes the artifact reason, if any, and the nearest known motif for a factor's motifs."""

    motifs: Sequence[Motif]
    flanks: Sequence[tuple[str, ...]]
    catalogue: Motifs | None
    known: Motifs | str | None

    def compute_table(self) -> pl.DataFrame:
        reasons: dict[str, str] = {}
        for flanks in filter(None, dict.fromkeys(self.flanks)):
            motifs = itertools.compress(self.motifs, (other == flanks for other in self.flanks))
            matches = artifacts(list(motifs), flanks=flanks).filter("artifact")
            for motif_id, flank in matches.select("motif", "flank").rows():
                reasons[motif_id] = f"matches the flank {flank}"
        if self.catalogue is not None:
            matches = artifacts(self.motifs, catalogue=self.catalogue).filter("artifact")
            for motif_id, artifact in matches.select("motif", "resembles").rows():
                reasons[motif_id] = f"resembles {artifact}"
        ids = [motif.id for motif in self.motifs]
        artifact_reasons = pl.Series(map(reasons.get, ids), dtype=pl.String)
        table = pl.DataFrame({"motif": ids, "artifact": artifact_reasons})
        if self.known is None:
            return table
        known = _read_bundled_motifs(self.known) if isinstance(self.known, str) else self.known
        return table.hstack(find_nearest_motifs(self.motifs, known))


_read_bundled_motifs = cache(read_motifs)
