"""`study models`: PWMs, SVMs, forests and networks, with identical training and test sets."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import polars as pl

from ... import constants
from ...errors import UsageError, check_choice, check_range, format_list, warn
from ...files.output import write_table
from ...files.table import TableSource
from ...models.sources import ModelSource
from ...runtime.jobs import validate_seed
from ...runtime.options import list_names
from ...runtime.public_api import public_api
from ...sequences.partition import BLOCK_LENGTH, GenomePartition
from ..execution.directory import Study, StudyDirectory
from ..execution.runner import Runner
from ..execution.tasks import TaskFile, compute_fingerprint
from ..pipeline.api import STUDY_PARAMETERS
from ..pipeline.planning import fingerprint_model
from ..sheets import ModelEntry, SheetReader, disambiguate_ids, format_record_path
from . import svm_database, training_tasks
from .positions import collect_profiles
from .training_tasks import ExternalModelTask, PreparationTask, TrainingTask, Trial
from .tuning import compare_tunings, expand_sizes


@public_api(descriptions=STUDY_PARAMETERS)
def models(
    datasets: TableSource,
    output: str | os.PathLike[str],
    *,
    motifs: TableSource | Mapping[str, ModelSource] | None = None,
    genome: str | os.PathLike[str] | None = None,
    models: Iterable[str] | None = None,
    sizes: Iterable[int] | None = None,
    widths: Iterable[int] | None = None,
    kernels: Iterable[str] | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    trust_remote_code: bool = False,
    save_svms: str | os.PathLike[str] | None = None,
    pool: str | os.PathLike[str] | None = None,
    test_chromosomes: Iterable[str] = constants.TEST_CHROMOSOMES,
    skip_missing: bool = False,
    seed: int = constants.SEED,
    executor: Executor | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Study:
    """Train every combination on each set of peaks, and test it on held-out chromosomes.

    Each is trained once against shuffles and once against biological negatives, and tested against
    both at 1:1 and 1:10. It resumes and fails as `run` does.

    Parameters
    ----------
    datasets
        A sheet as for `run`; its peaks are used.
    motifs
        Outside motifs, as for `run`. They are not trained, and get the same tests as the model
        "pwm", with their identifier in the column `motif`.
    models
        Any of "pwm", "svm", "forest" and "neural". By default the first two.
    sizes
        How many of the strongest peaks to train on; 0 is all. By default 1,000 and all.
    widths
        The bases around each summit, in training and in tests; 0 is the whole peak. By default 100.
    kernels
        For the SVM: "linear" (the default), or LS-GKM's.
    pretrained
        The name or directory of a Hugging Face model, which is fine-tuned as the model "pretrained".
    trust_remote_code
        Allow the pretrained model to run its custom code.
    save_svms
        A directory for each dataset's best SVM, with an index.
    pool
        Regions, such as open chromatin, from which biological negatives are drawn, matched in length
        and GC. By default the whole genome.
    test_chromosomes
        The chromosomes to hold out.

    Returns
    -------
    Study
        Its table "models" has a row for each model and test. "tuning" compares one choice of size,
        width and kernel with one for each dataset, and "positions" has scores around the summits.

    Examples
    --------
    >>> ms.study.example("demo")
    >>> sheet = pl.DataFrame({"dataset": "a", "factor": "CTCF", "kind": "peaks", "path": ["demo/CTCF.peaks.tsv"]})
    >>> study = ms.study.models(sheet, "results", genome="demo/genome.fa.gz", models="svm", sizes=50)
    >>> len(study.table("models"))
    8
    """
    kinds = _to_unique_list(models) or ["pwm", "svm"]
    grid = _ParameterGrid(
        _to_unique_list(kinds + ["pretrained"] * (pretrained is not None)),
        _to_unique_list(sizes) or [1000, 0],
        _to_unique_list(widths) or [100],
        _to_unique_list(kernels) or ["linear"],
    )
    if pretrained is None and (trust_remote_code or "pretrained" in kinds):
        raise UsageError("`trust_remote_code=True` and the model pretrained need `pretrained`")
    if save_svms is not None and "svm" not in kinds:
        raise UsageError(f"`save_svms` needs svm among `models`, got {format_list(kinds)}")
    is_local = executor is None and scheduler is None
    if {"neural", "pretrained"} & {*grid.models} and is_local and not find_spec("torch"):
        raise UsageError("the models neural and pretrained need torch; install motifscan[neural]")
    reader, held_out = SheetReader(), tuple(_to_unique_list(test_chromosomes))
    rows = reader.read_datasets(datasets, genome)
    entries = [] if motifs is None else disambiguate_ids(reader.read_motif_sheet(motifs, rows))
    pool_path = None if pool is None else reader.resolve_paths("`pool`", Path(), os.fspath(pool))[0]
    if rows and not any(row.kind == "peaks" for row in rows):
        reader.errors.append("`datasets` lists no peaks; expected a row of kind peaks")
    reader.raise_if_invalid()
    if skipped_count := sum(row.kind != "peaks" for row in rows):
        warn(f"models are compared on peaks only; skipped {skipped_count:,} other datasets")
    entries = _drop_leaked_motifs(entries, held_out)
    inputs = {row: [*row.files, *filter(None, [pool_path])] for row in rows if row.kind == "peaks"}
    record = vars(grid) | {"pool": pool and format_record_path(pool), "test_chromosomes": held_out}
    record |= {"pretrained": pretrained and format_record_path(pretrained)}
    record |= {"skip_missing": skip_missing, "seed": validate_seed(seed)}
    with (
        Runner(executor, scheduler, threads) as runner,
        StudyDirectory.open(output, "models", record) as directory,
    ):
        files = itertools.chain(*inputs.values(), *(entry.files for entry in entries))
        checksums, preparations = directory.record_checksums(files), []
        for row, width in itertools.product(inputs, grid.widths):
            input_checksums = [checksums[path] for path in inputs[row]]
            key = compute_fingerprint(input_checksums, held_out, skip_missing, seed)
            name = f"sequences of {row.dataset}, width {width or 'full'}"
            result = TaskFile(directory.path, name, key, inputs[row])
            settings = width, held_out, pool_path, skip_missing, seed
            preparations.append(PreparationTask(result, row, *settings))
        runner.run_tasks(preparations)
        ready = [task for task in preparations if runner.has_succeeded(task.result)]
        source = _PretrainedSource.resolve(pretrained, trust_remote_code, directory)
        trainings = [task for item in ready for task in grid.create_tasks(item, source)]
        tests = [test for task in ready for test in _plan_external_tests(task, entries, checksums)]
        runner.run_tasks([*sorted(trainings, key=lambda task: -task.trial.size), *tests])
        tasks = [*trainings, *tests]
        results = [task.result for task in tasks if runner.has_succeeded(task.result)]
        tables = (result.scan_table().collect() for result in results)
        table = pl.concat([training_tasks.TASK_SCHEMA.to_frame(), *tables])
        exports = [] if save_svms is None else _save_svms(table, trainings, runner, Path(save_svms))
        metadata = runner.summarize_tasks(task.result for task in [*preparations, *tasks, *exports])
        with directory.stage_results(**metadata) as staging:
            _write_results(table, grid.sizes, runner.failures, staging)
        return directory.read_study()


def _save_svms(
    table: pl.DataFrame, trainings: Sequence[TrainingTask], runner: Runner, directory: Path
) -> list[svm_database.SvmExportTask]:
    """Write each dataset's best SVM to `directory`, and return the tasks that this ran."""
    best = svm_database.select_best_svms(table)
    exports = svm_database.plan_exports(best, trainings)
    runner.run_tasks(exports)
    has_succeeded = [runner.has_succeeded(task.result) for task in exports]
    results = [task.result for task in itertools.compress(exports, has_succeeded)]
    svm_database.write_database(
        best.filter(pl.Series(has_succeeded, dtype=pl.Boolean)), results, directory
    )
    return exports


def _write_results(
    task_rows: pl.DataFrame, sizes: Sequence[int], failures: Mapping[str, str], directory: Path
) -> None:
    table = task_rows.select(training_tasks.SCHEMA.names())
    expanded = expand_sizes(task_rows.drop("profile"), sizes)
    tunings, profiles = compare_tunings(expanded), collect_profiles(task_rows)
    for name, frame in {"models": table, "tuning": tunings, "positions": profiles}.items():
        write_table(frame, directory / f"{name}.parquet")
    if len(table):
        from ..report.models import write_models_report

        write_models_report(table, expanded, tunings, profiles, failures, directory / "index.html")


@dataclass(frozen=True)
class _PretrainedSource:
    name: str | None
    trust_remote_code: bool
    fingerprint: object
    """The checksums of a directory's files, or the name on the hub."""

    @classmethod
    def resolve(
        cls,
        source: str | os.PathLike[str] | None,
        trust_remote_code: bool,
        directory: StudyDirectory,
    ) -> Self:
        if source is None:
            return cls(None, trust_remote_code, None)
        if not (path := Path(source).resolve()).is_dir():
            return cls(os.fspath(source), trust_remote_code, os.fspath(source))
        checksums = directory.record_checksums(filter(Path.is_file, sorted(path.iterdir())))
        return cls(str(path), trust_remote_code, list(checksums.values()))


def _drop_leaked_motifs(entries: list[ModelEntry], held_out: Sequence[str]) -> list[ModelEntry]:
    """Drop the motifs that were learned from peaks on the `held_out` chromosomes."""
    chromosomes = pl.DataFrame({"sequence": held_out}).with_columns(start=0, end=2 * BLOCK_LENGTH)
    is_test_partition = len(GenomePartition(split="test").filter_regions(chromosomes)) == len(
        held_out
    )

    def is_leaked(entry: ModelEntry) -> bool:
        from_peaks = any(source.kind == "peaks" for source in entry.sources)
        return from_peaks and (entry.trained_on_all_data or not is_test_partition)

    if excluded := [entry.model.id for entry in entries if is_leaked(entry)]:
        warn(f"left out {format_list(excluded)}, learned from peaks on the test chromosomes")
    return [entry for entry in entries if not is_leaked(entry)]


def _plan_external_tests(
    preparation: PreparationTask, entries: Sequence[ModelEntry], checksums: Mapping[Path, str]
) -> Iterator[ExternalModelTask]:
    """Yield one task if the dataset's factor has external motifs."""
    row, source = preparation.row, preparation.result
    if matching := [entry for entry in entries if entry.factor == row.factor]:
        name = f"outside motifs on {row.dataset}, width {preparation.width or 'full'}"
        fingerprints = [fingerprint_model(entry, checksums) for entry in matching]
        key = compute_fingerprint(
            source.key, row.factor, fingerprints, training_tasks.TASK_SCHEMA.names()
        )
        models = [entry.model for entry in matching]
        yield ExternalModelTask(TaskFile(source.directory, name, key), preparation, models)


@dataclass(frozen=True)
class _ParameterGrid:
    """The parameter values to combine. The field names are keys in study.json."""

    models: list[str]
    sizes: list[int]
    widths: list[int]
    kernels: list[str]

    def __post_init__(self) -> None:
        for model in self.models:
            check_choice("model", model, training_tasks.MODELS)
        for kernel in self.kernels:
            check_choice("kernel", kernel, training_tasks.KERNELS)
        for option, values in {"size": self.sizes, "width": self.widths}.items():
            for value in filter(None, values):
                check_range(option, value, 20)

    def create_tasks(
        self, preparation: PreparationTask, pretrained: _PretrainedSource
    ) -> Iterator[TrainingTask]:
        row, source = preparation.row, preparation.result
        positives = source.scan_table().filter(side="train", kind="positive")
        peak_count = positives.select(pl.len()).collect().item()
        sizes = sorted({min(size or peak_count, peak_count) for size in self.sizes})
        width = preparation.width or None
        combinations = itertools.product(self.models, sizes, training_tasks.NEGATIVES)
        for model, size, negatives in combinations:
            # Other models cannot score short windows, and whole peaks are not centred on the summit.
            scores_positions = model in ("pwm", "svm") and (size, width) == (
                sizes[-1],
                max(self.widths),
            )
            weights = pretrained.fingerprint if model == "pretrained" else None
            key = compute_fingerprint(source.key, row.factor, scores_positions, weights)
            options = scores_positions, pretrained.name, pretrained.trust_remote_code
            for kernel in self.kernels if model == "svm" else [None]:
                trial = Trial(row.dataset, row.factor, model, kernel, size, width, negatives)
                result = TaskFile(source.directory, str(trial), key)
                yield TrainingTask(result, trial, source, preparation.seed, *options)


def _to_unique_list(values: Any) -> list[Any]:
    if isinstance(values, str):
        return list(dict.fromkeys(list_names(values)))
    return [values] if isinstance(values, int) else list(dict.fromkeys(values or ()))
