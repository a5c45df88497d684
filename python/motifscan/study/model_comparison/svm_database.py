"""A directory with each dataset's best SVM, and its index."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ...files.output import make_file_names, write_bytes, write_table
from ...models.serialization import SavedModel
from ...models.sources import INDEX_FILE
from ...runtime.transaction import open_transaction
from ..execution.tasks import Task, TaskFile
from .training_tasks import TrainingTask, Trial
from .tuning import select_tuning_rows

_INDEX_COLUMNS = "dataset", "factor", "kernel", "size", "width", "auroc", "auprc"


@dataclass(frozen=True)
class SvmExportTask(Task):
    """Trains an SVM again, and stores its file. Keeping every SVM of the grid would take gigabytes."""

    training: TrainingTask

    def compute_table(self) -> pl.DataFrame:
        trial, prepared = self.training.trial, self.training.prepared.read_table()
        model = self.training.train_model(prepared)
        assert isinstance(model, SavedModel)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "svm.model")
            model.set_labels(trial.dataset, trial.factor).save(path)
            return pl.DataFrame({"content": [path.read_bytes()]})


def select_best_svms(table: pl.DataFrame) -> pl.DataFrame:
    """Select the row of each dataset's SVM with the highest auPRC."""
    rows = select_tuning_rows(table).filter(model="svm")
    return rows.filter(
        pl.int_range(pl.len()).over("dataset") == pl.col("auprc").arg_max().over("dataset")
    )


def plan_exports(best: pl.DataFrame, trainings: Sequence[TrainingTask]) -> list[SvmExportTask]:
    """Return a task for each row of `best`."""
    task_by_trial, exports = {task.trial: task for task in trainings}, []
    for fields in best.select(*Trial.__dataclass_fields__).iter_rows():
        training = task_by_trial[Trial(*fields)]
        source = training.result
        exports.append(
            SvmExportTask(
                TaskFile(source.directory, f"file of {source.name}", source.key), training
            )
        )
    return exports


def write_database(best: pl.DataFrame, results: Sequence[TaskFile], directory: Path) -> None:
    """Write the model in each of `results`, and the index from the matching rows of `best`."""
    names = [f"{name}.model" for name in make_file_names(best["dataset"].to_list())]
    index = best.select(pl.Series("file", names, pl.String), *_INDEX_COLUMNS)
    paths = [directory / name for name in (*names, INDEX_FILE)]
    with open_transaction() as transaction:
        transaction.declare_derived_outputs(paths, _is_generated_file, "save_svms")
        transaction.create_directory(directory)
        for name, result in zip(names, results, strict=True):
            write_bytes(result.read_table()["content"].item(), directory / name)
        write_table(index, directory / INDEX_FILE)


def _is_generated_file(path: Path) -> bool:
    """Return whether `path` is the index of an earlier database, or a file that it lists."""
    index_path = path.with_name(INDEX_FILE)
    lines = index_path.read_text(errors="replace").splitlines() if index_path.is_file() else []
    is_index = lines[:1] == ["\t".join(["file", *_INDEX_COLUMNS])]
    return is_index and (path == index_path or any(s.startswith(f"{path.name}\t") for s in lines))
