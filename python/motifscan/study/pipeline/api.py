"""`study run`: from datasets to approved experiments and ranked motifs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

from ... import constants
from ...errors import MotifscanError, UsageError, describe_error
from ...files.table import TableSource
from ...models.sources import ModelSource
from ...motifs.sources import MotifSource, read_motifs
from ...runtime.options import list_names
from ...runtime.public_api import public_api
from ..execution.directory import Study, StudyDirectory
from ..execution.runner import Runner
from ..sheets import SheetReader, disambiguate_ids, format_record_path
from .discovery_task import DiscoveryTask
from .evaluation_tasks import AnnotationTask, EvaluationTask
from .planning import Planner, ReferenceMotifs, StudyOptions, check_testable, plan_datasets
from .summary import Summary
from .windows import plan_window_tasks

STUDY_PARAMETERS = {
    "output": "The output directory. An existing study in it is resumed.",
    "genome": "The default genome for peak datasets.",
    "executor": "Any `concurrent.futures.Executor` to run the tasks on.",
    "scheduler": "The address of a Dask scheduler to run the tasks on.",
    "threads": "The number of local cores to use (all), or else the threads of each task (1).",
}


@public_api(descriptions=STUDY_PARAMETERS)
def run(
    datasets: TableSource,
    motifs: TableSource | Mapping[str, ModelSource] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    discover: bool = False,
    count: int = constants.MOTIF_COUNT,
    genome: str | os.PathLike[str] | None = None,
    approved: bool = False,
    split: Literal["needed", "always"] = constants.STUDY_SPLIT,
    catalogue: MotifSource | None = None,
    exempt: Iterable[str] | None = None,
    known: MotifSource | None = constants.KNOWN_MOTIFS,
    top: int = constants.PEAK_COUNT,
    sample: int = constants.SAMPLE,
    skip_missing: bool = False,
    seed: int = constants.SEED,
    executor: Executor | None = None,
    scheduler: str | None = None,
    threads: int | None = None,
) -> Study:
    """Discover motifs, test each on its factor's datasets, and rank them.

    The study also suggests which experiments to approve, and writes the explorer.
    Only tasks whose inputs or options have changed are run again. If any fails, the others are
    finished and written, and `StudyError` is raised.

    Parameters
    ----------
    datasets
        A sheet, as a file or frame, with the columns dataset, factor, kind and path.
    motifs
        A sheet with the columns path and factor; or a mapping from each factor to its motifs,
        trained models or functions. With `discover` it is optional.
    output
        The output directory (required). An existing study in it is resumed.
    discover
        Learn motifs from each dataset's training side, and test them beside those of `motifs`.
        Experiments that are rejected, by the sheet or else by the study, are not ranked.
    count
        The largest number of motifs to discover in each dataset.
    approved
        Skip the datasets that the sheet marks with no, and do not rank on rejected experiments.
    split
        Use the test side of peaks and reads where a motif was learned from them, or always. With
        `discover` it is always used.
    catalogue
        Motifs that are known artifacts.
    exempt
        The factors whose motifs may resemble the catalogue, or those of unrelated factors.
    known
        The motifs among which to name each one's nearest; None skips that.
    top
        How many of the strongest peaks to use.

    Returns
    -------
    Study
        Its tables, such as `best`, `approval` and `agreement`, are read on access.

    Examples
    --------
    >>> ms.study.example("demo")
    >>> study = ms.study.run("demo/datasets.csv", output="results", discover=True)
    >>> study.best.filter(node="overall", approved=True)["factor"].to_list()
    ['CEBPB', 'CTCF', 'GATA3']
    """
    if output is None:
        raise UsageError('`output` is required; expected a directory, such as output="results"')
    if motifs is None and not discover:
        raise UsageError("`motifs` is missing; provide a sheet of motifs, or set `discover=True`")
    if count != constants.MOTIF_COUNT and not discover:
        raise UsageError(f"`count={count}` applies only with `discover=True`")
    options = StudyOptions.from_arguments(locals(), exempt=sorted(list_names(exempt)))
    reader = SheetReader()
    rows = reader.read_datasets(datasets, genome)
    external = [] if motifs is None else reader.read_motif_sheet(motifs, rows)
    artifacts, known_motifs = _read_reference(catalogue, reader), _read_reference(known, reader)
    for factor in sorted(set(options.exempt) - {row.factor for row in rows}):
        reader.errors.append(f"`exempt`: no dataset has the factor {factor!r}")
    reader.raise_if_invalid()
    if approved:
        rows = [row for row in rows if row.approved is not False]
    check_testable(rows, external, options)
    references = {"catalogue": artifacts, "known": known_motifs}
    record = vars(options) | {name: value and value.record for name, value in references.items()}
    with (
        Runner(executor, scheduler, threads) as runner,
        StudyDirectory.open(output, "run", record) as directory,
    ):
        files = [Path(s).resolve() for s in (datasets, motifs) if isinstance(s, str | os.PathLike)]
        files += (file for row in rows for file in row.files)
        files += (file for entry in external for file in entry.files)
        planner = Planner(directory, options, directory.record_checksums(files))

        discoveries = [planner.plan_discovery(row) for row in rows if discover]
        _run_tasks(runner, discoveries)
        completed = (task for task in discoveries if runner.has_succeeded(task.result))
        discovered = [entry for task in completed for entry in task.read_entries()]
        entries = disambiguate_ids([*external, *discovered])

        plans = plan_datasets(rows, entries, options)
        evaluations = [planner.plan_evaluation(plan) for plan in plans]
        annotations = planner.plan_annotation(entries, artifacts, known_motifs)
        largest_first = sorted(evaluations, key=lambda task: -len(task.models))
        _run_tasks(runner, largest_first, annotations.values())

        tasks: list[DiscoveryTask | EvaluationTask] = [*discoveries, *evaluations]
        results = [task.peaks.result for task in tasks if task.peaks]
        results += (task.result for task in [*tasks, *annotations.values()])
        summary = Summary(
            rows,
            entries,
            discoveries,
            evaluations,
            annotations,
            runner.failures,
            known=known_motifs.motifs if known_motifs else None,
            exempt=options.exempt,
            rank_rejected=not (discover or approved),
        )
        with directory.stage_results(**runner.summarize_tasks(results)) as staging:
            summary.write_results(staging)
        return directory.read_study()


def _run_tasks(
    runner: Runner,
    tasks: Sequence[DiscoveryTask | EvaluationTask],
    annotations: Iterable[AnnotationTask] = (),
) -> None:
    """Run the tasks on peaks after their windows, which are extracted alongside the other tasks."""
    peak_tasks = [(task, task.peaks) for task in tasks if task.peaks]
    # Start the SELEX tasks first, because they take longest.
    other_tasks = [task for task in tasks if not task.peaks]
    other_tasks.sort(key=lambda task: task.row.kind != "selex")
    window_tasks = plan_window_tasks(peaks for _, peaks in peak_tasks)
    runner.run_tasks([*window_tasks, *other_tasks, *annotations])
    for task, peaks in peak_tasks:
        if not runner.has_succeeded(peaks.result):
            reason = runner.failures.pop(peaks.result.name)
            runner.failures[task.result.name] = reason.removeprefix(f"{task.row.dataset}: ")
    runner.run_tasks(task for task, _ in peak_tasks if runner.has_succeeded(task.result))


def _read_reference(source: MotifSource | None, reader: SheetReader) -> ReferenceMotifs | None:
    if source is None:
        return None
    try:
        label = format_record_path(source) if isinstance(source, str | os.PathLike) else None
        return ReferenceMotifs(label, read_motifs(source))
    except (MotifscanError, OSError) as error:
        reader.errors.append(describe_error(error))
        return None
