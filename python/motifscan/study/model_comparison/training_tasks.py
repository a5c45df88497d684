"""The tasks of `study models`."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ... import _core, train
from ..._typing import Floats, Integers
from ...datasets.negatives import NegativeSampling, draw_negatives
from ...discovery import discover
from ...errors import InputError
from ...models.base import Model
from ...models.collection import Models
from ...models.matrices import MotifModel
from ...runtime.jobs import create_job
from ...scoring.engine import Engine, Scoring
from ...sequences.collection import Sequences
from ...sequences.options import RegionOptions
from ...sequences.partition import GenomePartition
from ...sequences.regions import read_untrimmed_regions
from ...sequences.sources import fetch_windows, with_open_genome
from ...stats import metrics
from ..execution.tasks import Task, TaskFile
from ..sheets import DatasetRow
from .positions import PROFILE_TYPE, score_windows
from .tuning import FOLD_COLUMNS

MODELS = ("pwm", "svm", "forest", "neural", "pretrained")
KERNELS = ("linear", "gkm_cnt", "gkm_estfull", "gkm_esttrunc", "gkmrbf", "wgkm", "wgkmrbf")
NEGATIVES = ("shuffled", "biological")
RATIOS = (1, 10)
MIN_PEAKS = 20
SCHEMA = pl.Schema(
    dict.fromkeys(("dataset", "factor", "model", "kernel"), pl.String)
    | dict.fromkeys(("size", "width"), pl.Int64)
    | dict.fromkeys(("trained_on", "tested_on"), pl.String)
    | {"ratio": pl.Int64}
    | dict.fromkeys(("auroc", "auprc", "f1", "train_seconds", "test_seconds"), pl.Float64)
    | dict.fromkeys(("positives", "negatives", "shared"), pl.Int64)
    | {"motif": pl.String}
)
TASK_SCHEMA = pl.Schema(
    SCHEMA | dict.fromkeys(FOLD_COLUMNS, pl.Float64) | {"profile": PROFILE_TYPE}
)
"""`SCHEMA`, and the columns that the tables "tuning" and "positions" are made from."""

# A test sequence is excluded if half of its k-mers of this length occur in the training set.
_OVERLAP_KMER_LENGTH = 31
_GC_TOLERANCE = 0.03


@dataclass(frozen=True)
class Trial:
    dataset: str
    factor: str
    model: str
    kernel: str | None
    size: int
    width: int | None
    trained_on: str

    def __str__(self) -> str:
        model = f"{self.model} ({self.kernel})" if self.kernel else self.model
        return f"{model} on {self.dataset}, {self.size} peaks of width {self.width or 'full'}, {self.trained_on}"


@dataclass(frozen=True)
class PreparationTask(Task):
    """Extracts a dataset's sequences, with the columns side, kind, peak (rank), copy, bases, shared."""

    row: DatasetRow
    width: int
    test_chromosomes: tuple[str, ...]
    pool: Path | None
    skip_missing: bool
    seed: int

    def compute_table(self) -> pl.DataFrame:
        options = RegionOptions(
            genome=self.row.genome, width=self.width or None, skip_missing=self.skip_missing
        )
        options = with_open_genome(options)
        peaks = read_untrimmed_regions(self.row.paths[0], options)
        peaks = peaks.sort("signal", descending=True, nulls_last=True, maintain_order=True)
        peaks = peaks.unique(["sequence", "start", "end"], keep="first", maintain_order=True)
        frames = (self._build_partition(peaks, options, side) for side in ("train", "test"))
        table = pl.concat(itertools.chain(*frames))
        training, test = (Sequences(table.filter(side=s)["bases"]).core for s in ("train", "test"))
        kmer_length = min(_OVERLAP_KMER_LENGTH, self.width or _OVERLAP_KMER_LENGTH)
        overlaps = _core.compute_shared_fractions(training, test, kmer_length, create_job())
        return table.with_columns(shared=np.append(np.zeros(len(training)), overlaps) >= 0.5)

    def _build_partition(
        self, peaks: pl.DataFrame, options: RegionOptions, name: str
    ) -> Iterator[pl.DataFrame]:
        partition = GenomePartition(self.test_chromosomes, is_complement=name == "train")
        has_peaks = len(partition.filter_regions(peaks)) > 0
        positives = fetch_windows(peaks, options, partition) if has_peaks else Sequences([])
        if len(positives) < MIN_PEAKS:
            raise InputError(
                f"fewer than {MIN_PEAKS} peaks lie{partition} (found {len(positives)}); change `test_chromosomes`"
            )
        yield _build_frame(name, "positive", positives, np.arange(len(positives)))
        copy_count = max(RATIOS) if name == "test" else 1
        shuffled = NegativeSampling("shuffle", copy_count, seed=self.seed)
        biological = replace(
            shuffled, method="pool" if self.pool else "gc", pool=self.pool, tolerance=_GC_TOLERANCE
        )
        for kind, sampling in zip(NEGATIVES, (shuffled, biological), strict=True):
            yield _build_frame(name, kind, *draw_negatives(positives, sampling, options))


def _build_frame(side: str, kind: str, sequences: Sequences, ranks: Integers) -> pl.DataFrame:
    copy = np.arange(len(ranks)) - np.searchsorted(ranks, ranks) + 1
    bases = pl.Series(list(sequences), dtype=pl.String)
    return pl.DataFrame({"side": side, "kind": kind, "peak": ranks, "copy": copy, "bases": bases})


@dataclass(frozen=True)
class TrainingTask(Task):
    trial: Trial
    prepared: TaskFile
    seed: int
    scores_positions: bool
    pretrained: str | None
    trust_remote_code: bool

    def compute_table(self) -> pl.DataFrame:
        table = self.prepared.read_table()
        start_time = time.perf_counter()
        model = self.train_model(table)
        metadata = vars(self.trial) | {"train_seconds": time.perf_counter() - start_time}
        tests = table.filter(side="test")
        rows = _evaluate_model(model, tests, metadata)
        if not self.scores_positions:
            return rows
        motif_width = max((motif.width for motif in model.weight_matrices), default=0)
        positives = tests.filter(~pl.col("shared"), kind="positive")
        predict = partial(_score_sequences, model, method="best")
        profile = score_windows(predict, positives, motif_width).to_struct()
        first_row = pl.when(pl.int_range(pl.len()) == 0)
        return rows.with_columns(
            profile=first_row.then(pl.lit(profile).implode().cast(PROFILE_TYPE))
        )

    def train_model(self, prepared: pl.DataFrame) -> Model:
        trial, seed = self.trial, self.seed
        training = prepared.filter(pl.col("peak") < trial.size, side="train")
        positives = Sequences(training.filter(kind="positive")["bases"])
        negatives = Sequences(training.filter(kind=trial.trained_on)["bases"])
        if trial.model == "svm":
            # The paper's constants for the RBF kernels.
            cost, gamma = (10, 2) if "rbf" in str(trial.kernel) else (1, 1)
            return train.svm(
                positives, negatives, kernel=trial.kernel, cost=cost, gamma=gamma, seed=seed
            )
        if trial.model == "neural":
            return train.neural(positives, negatives, seed=seed)
        if trial.model == "pretrained":
            return train.neural(
                positives,
                negatives,
                pretrained=self.pretrained,
                trust_remote_code=self.trust_remote_code,
                seed=seed,
            )
        count = 1 if trial.model == "pwm" else 5
        motifs = discover(positives, negatives, count=count, max_pvalue=1, known=None, seed=seed)
        if not motifs:
            raise InputError("no motif was found")
        if trial.model == "pwm":
            return MotifModel(motifs[0])
        return train.forest(positives, negatives, motifs=motifs, seed=seed)


@dataclass(frozen=True)
class ExternalModelTask(Task):
    """Tests external motifs and models, without training."""

    prepared: PreparationTask
    models: Sequence[Model]

    def compute_table(self) -> pl.DataFrame:
        row = self.prepared.row
        tests = self.prepared.result.read_table().filter(side="test")
        width = self.prepared.width or None
        metadata = {"dataset": row.dataset, "factor": row.factor, "width": width}
        tables = []
        for model in self.models:
            kind = "pwm" if model.has_sites else "given"
            labels = metadata | {"model": kind, "motif": model.id}
            tables.append(_evaluate_model(model, tests, labels))
        return pl.concat(tables)


def _evaluate_model(
    model: Model, tests: pl.DataFrame, metadata: Mapping[str, object]
) -> pl.DataFrame:
    """Return a row of metrics for each kind and ratio of negatives."""
    start_time = time.perf_counter()
    scores, calls = _predict_binding(model, Sequences(tests["bases"]))
    metadata = {**metadata, "test_seconds": time.perf_counter() - start_time}
    tests = tests.with_columns(score=scores, call=calls.astype(float))
    rows = (_compute_metrics(tests, *test) for test in itertools.product(NEGATIVES, RATIOS))
    return pl.DataFrame([metadata | row for row in rows], TASK_SCHEMA)


def _score_sequences(model: Model, sequences: Sequences, method: Any = "occupancy") -> Floats:
    scores: Floats = Engine(Models([model]), Scoring(method=method)).compute_scores(sequences)[0]
    return scores


def _predict_binding(model: Model, sequences: Sequences) -> tuple[Floats, np.ndarray]:
    """Return the scores and the binary predictions. A motif predicts binding if it has a hit."""
    scores = _score_sequences(model, sequences)
    if model.has_sites:
        return scores, _score_sequences(model, sequences, "count") > 0
    return scores, scores > (model.threshold or 0)


def _compute_metrics(tests: pl.DataFrame, kind: str, ratio: int) -> dict[str, object]:
    test = tests.filter(pl.col("kind").is_in(["positive", kind]), pl.col("copy") <= ratio)
    positives = test.filter(~pl.col("shared"), kind="positive")
    negatives = test.filter(~pl.col("shared"), kind=kind)
    if positives.is_empty() or negatives.is_empty():
        raise InputError(f"all test positives, or all {kind} negatives, overlap the training set")
    areas = metrics.areas(positives["score"], negatives["score"])
    return {
        "tested_on": kind,
        "ratio": ratio,
        "auroc": areas["auroc"],
        "auprc": areas["auprc"],
        "f1": metrics.f1(positives["call"], negatives["call"], 1),
        "positives": len(positives),
        "negatives": len(negatives),
        "shared": test["shared"].sum(),
        **{
            name: _compute_fold_auprc(positives, negatives, i)
            for i, name in enumerate(FOLD_COLUMNS)
        },
    }


def _compute_fold_auprc(
    positives: pl.DataFrame, negatives: pl.DataFrame, fold: int
) -> float | None:
    classes = [rows.filter(pl.col("peak") % 2 == fold)["score"] for rows in (positives, negatives)]
    return metrics.areas(*classes)["auprc"] if all(map(len, classes)) else None
