"""Planning of a study's tasks and their fingerprints."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ...constants import Split
from ...datasets.peaks import PeakSelection
from ...datasets.reads import MAX_SAMPLE
from ...errors import InputError, check_choice, check_range, format_list, log, warn
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...runtime.jobs import validate_seed
from ...runtime.options import Options
from ...sequences.options import RegionOptions
from ..execution.directory import StudyDirectory
from ..execution.tasks import TaskFile, compute_fingerprint
from ..sheets import DatasetRow, ModelEntry
from .discovery_task import DiscoveryTask
from .evaluation_tasks import AnnotationTask, EvaluationTask
from .windows import PeakSet

# The text that stored task keys contain. It is a literal so that renaming a class or a field
# does not invalidate them.
_PEAK_SETTINGS = (
    "PeakChoice(regions=RegionOptions(genome=None, width=None, top={!r}, chromosomes=None, "
    "split={!r}, strict=False, skip_missing={!r}, region_format=None, signal=None, aliases=None), "
    "file_order=False)"
)


@dataclass(frozen=True, kw_only=True)
class StudyOptions(Options):
    """The options of `study.run`. The field names are keys in study.json."""

    discover: bool
    count: int
    approved: bool
    split: str
    exempt: Sequence[str]
    top: int
    sample: int
    skip_missing: bool
    seed: int

    def __post_init__(self) -> None:
        check_choice("split", self.split, ("needed", "always"))
        check_range("count", self.count, 1, 100)
        check_range("sample", self.sample, 1, MAX_SAMPLE)
        validate_seed(self.seed)
        self.create_peak_selection(None)

    def create_peak_selection(self, split: Split | None) -> PeakSelection:
        return PeakSelection(
            RegionOptions(top=self.top, split=split, skip_missing=self.skip_missing)
        )


@dataclass(frozen=True)
class ReferenceMotifs:
    """A collection that the study's motifs are compared with."""

    label: str | None
    motifs: Motifs

    @cached_property
    def record(self) -> dict[str, str | None]:
        fingerprints = list(map(_fingerprint_motif, self.motifs))
        return {"source": self.label, "sha256": compute_fingerprint(fingerprints)}

    @property
    def task_argument(self) -> Motifs | str:
        """The motifs, or the name of a bundled collection, which is faster to load than to pickle."""
        if self.label and self.label.startswith(("jaspar:", "hocomoco:")):
            return self.label
        return self.motifs


@dataclass(frozen=True)
class EvaluationPlan:
    """A dataset, the motifs to test on it, and the partition to use."""

    row: DatasetRow
    entries: list[ModelEntry]
    in_sample: list[ModelEntry]
    """The motifs trained on all of the dataset, which leaves no held-out data for them."""
    split: Split | None


def check_testable(
    rows: Sequence[DatasetRow], entries: Sequence[ModelEntry], options: StudyOptions
) -> None:
    """Report untestable motifs and datasets before any task runs. Raise if none is testable."""
    from_peaks = (entry for entry in entries if any(s.kind == "peaks" for s in entry.sources))
    if unsplit_ids := [entry.model.id for entry in from_peaks if entry.trained_on_all_data]:
        log.info(
            f"Not tested on peaks, because trained on a full peak set: {format_list(unsplit_ids)}"
        )
    if options.discover and rows:
        return
    tested = {plan.row.dataset for plan in plan_datasets(rows, entries, options) if plan.entries}
    if untested := [row.dataset for row in rows if row.dataset not in tested]:
        warn(f"no motif can be tested on {format_list(untested)}")
    if not tested:
        raise InputError("no motif can be tested on any dataset")


def plan_datasets(
    rows: Sequence[DatasetRow], entries: Sequence[ModelEntry], options: StudyOptions
) -> list[EvaluationPlan]:
    factors = group_by_factor(entries)
    always_split = options.split == "always" or options.discover
    plans = (_plan_dataset(row, factors.get(row.factor, []), always_split) for row in rows)
    return [plan for plan in plans if plan.entries or plan.in_sample]


def group_by_factor(entries: Iterable[ModelEntry]) -> dict[str, list[ModelEntry]]:
    factors: dict[str, list[ModelEntry]] = {}
    for entry in entries:
        factors.setdefault(entry.factor, []).append(entry)
    return factors


def _plan_dataset(
    row: DatasetRow, entries: Sequence[ModelEntry], always_split: bool
) -> EvaluationPlan:
    """Select the motifs to test on a dataset, and one partition for all of them."""
    sources = {source for entry in entries for source in entry.sources}
    related = {source: source.shares_data_with(row) for source in sources}
    testable, in_sample, needs_split = [], [], always_split
    for entry in entries:
        # A factor binds the same loci in all cell types, so its peak sets are not independent.
        has_overlap = any(related[s] or s.kind == row.kind == "peaks" for s in entry.sources)
        # An array has no test partition.
        if not (has_overlap and (entry.trained_on_all_data or row.kind == "pbm")):
            testable.append(entry)
            needs_split |= has_overlap
        elif entry.model.has_sites and any(related[source] for source in entry.sources):
            in_sample.append(entry)
    split: Split | None = "test" if needs_split and row.kind != "pbm" else None
    return EvaluationPlan(row, testable, in_sample, split)


@dataclass
class Planner:
    """Creates tasks whose keys change whenever an input or an option does."""

    directory: StudyDirectory
    options: StudyOptions
    checksums: Mapping[Path, str]
    _fingerprints: dict[int, str] = field(default_factory=dict)

    def plan_discovery(self, row: DatasetRow) -> DiscoveryTask:
        options = self.options
        key = compute_fingerprint(self._fingerprint_data(row, "train"), options.count, options.seed)
        result = TaskFile(self.directory.path, f"discovery in {row.dataset}", key, row.files)
        peaks = self._plan_peaks(row, "train")
        return DiscoveryTask(result, row, peaks, options.count, options.sample, options.seed)

    def plan_evaluation(self, plan: EvaluationPlan) -> EvaluationTask:
        row, split, sample, seed = plan.row, plan.split, self.options.sample, self.options.seed
        groups = plan.entries, plan.in_sample
        model_keys = [list(map(self._fingerprint_entry, entries)) for entries in groups]
        data_key = self._fingerprint_data(row, split)
        key = compute_fingerprint(data_key, row.flank5, row.flank3, model_keys)
        result = TaskFile(self.directory.path, f"dataset {row.dataset}", key, row.files)
        models, in_sample = ([entry.model for entry in entries] for entries in groups)
        peaks = self._plan_peaks(row, split)
        return EvaluationTask(result, row, models, in_sample, peaks, split, sample, seed)

    def _plan_peaks(self, row: DatasetRow, split: Split | None) -> PeakSet | None:
        if row.kind != "peaks":
            return None
        name = f"{'training windows' if split == 'train' else 'windows'} of {row.dataset}"
        result = TaskFile(self.directory.path, name, self._fingerprint_data(row, split), row.files)
        return PeakSet(result, row, self.options.create_peak_selection(split))

    def _fingerprint_data(self, row: DatasetRow, split: Split | None) -> str:
        """Return the fingerprint of everything that a partition's sequences depend on."""
        options = self.options
        settings = {
            "peaks": [_PEAK_SETTINGS.format(options.top, split, options.skip_missing)],
            "selex": [split, options.sample, options.seed],
            "pbm": [row.linker],
        }
        checksums = [self.checksums[path] for path in row.files]
        return compute_fingerprint(row.kind, checksums, settings[row.kind])

    def plan_annotation(
        self,
        entries: Iterable[ModelEntry],
        catalogue: ReferenceMotifs | None,
        known: ReferenceMotifs | None,
    ) -> dict[str, AnnotationTask]:
        """Return a task for each factor that has motifs."""
        tasks = {}
        groups = group_by_factor(entry for entry in entries if entry.model.has_sites)
        for factor, group in groups.items():
            flanks = [tuple(f for s in e.sources for f in (s.flank5, s.flank3) if f) for e in group]
            artifacts = None if factor in self.options.exempt else catalogue
            references = [reference and reference.record for reference in (artifacts, known)]
            key = compute_fingerprint(list(map(self._fingerprint_entry, group)), flanks, references)
            tasks[factor] = AnnotationTask(
                TaskFile(self.directory.path, f"motifs of {factor}", key),
                [entry.model.weight_matrices[0] for entry in group],
                flanks,
                artifacts.motifs if artifacts else None,
                known.task_argument if known else None,
            )
        return tasks

    def _fingerprint_entry(self, entry: ModelEntry) -> str:
        if id(entry) not in self._fingerprints:
            self._fingerprints[id(entry)] = fingerprint_model(entry, self.checksums)
        return self._fingerprints[id(entry)]


def fingerprint_model(entry: ModelEntry, checksums: Mapping[Path, str]) -> str:
    """Return the fingerprint of everything that a model's results depend on."""
    content = list(map(_fingerprint_motif, entry.model.weight_matrices))
    content = content or [checksums[file] for file in entry.files]
    # Changes to a Python object cannot be detected, so a random key forces re-evaluation.
    return compute_fingerprint(entry.model.id, entry.model.name, content or secrets.token_hex())


def _fingerprint_motif(motif: Motif) -> str:
    properties = [motif.kind, motif.site_count, motif.single_strand, motif.matrix.shape]
    return compute_fingerprint(motif.id, motif.name, properties, motif.matrix.tobytes().hex())
