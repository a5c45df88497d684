"""The result tables, motif files and explorer of a study whose tasks are complete."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from ...benchmark.protocols import SCHEMA
from ...curation.conversion import convert
from ...errors import format_list, log
from ...files.output import write_table
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ..approval.agreement import compare_with_controls, compute_agreement
from ..approval.artifacts import find_likely_artifacts
from ..approval.controls import MAIN_PROTOCOLS
from ..approval.rules import compute_approval
from ..execution.tasks import Failures
from ..ranking import summaries
from ..ranking.aggregation import RANK_SCHEMA, best, rank, sort_best_first
from ..ranking.tools import compare_tools
from ..report.explorer import write_explorer
from ..sheets import DatasetRow, ModelEntry
from .discovery_task import DISCOVERED_FILE, DiscoveryTask
from .evaluation_tasks import EVALUATION_SCHEMA, AnnotationTask, EvaluationTask

_MOTIF = ["factor", "motif"]
_EXPERIMENT = ["factor", "platform", "experiment"]
_DATASET_COLUMNS = ("dataset", "factor", "kind", "platform", "experiment", "processing")
# Store strings instead of categoricals, for compatibility with other readers.
_AS_STRING = pl.col(pl.Categorical).cast(pl.String)
_ORIGIN_SCHEMA = pl.Schema(
    dict.fromkeys((*_MOTIF, "name", "tool", "path", "source", "source_platform"), pl.String)
    | {"order": pl.Int64, "width": pl.Int64, "information": pl.Float64}
)
_ANNOTATION_SCHEMA = pl.Schema(
    dict.fromkeys((*_MOTIF, "artifact", "nearest", "nearest_name"), pl.String)
    | {"similarity": pl.Float64, "nearest_qvalue": pl.Float64}
)


@dataclass
class Summary:
    """Computes each table once, from the task files and the preceding tables."""

    rows: Sequence[DatasetRow]
    entries: Sequence[ModelEntry]
    discoveries: Sequence[DiscoveryTask]
    evaluations: Sequence[EvaluationTask]
    annotations: Mapping[str, AnnotationTask]
    failures: Failures
    known: Motifs | None
    exempt: Collection[str]
    rank_rejected: bool

    def write_results(self, directory: Path) -> None:
        metrics = self._write_metrics(directory / "metrics.parquet")
        ranks = self._write_ranks(metrics, directory / "ranks.parquet")
        tests = self._drop_unranked(self._tests.filter("held_out").lazy()).collect()
        means = tests.group_by(_MOTIF).agg(pl.mean("auroc").round(9))
        motifs = self._motifs.join(means, on=_MOTIF, how="left", maintain_order="left")
        tables = {
            "datasets": self._datasets,
            "motifs": motifs,
            "agreement": self._agreement,
            "approval": self._approval,
            "best": self._select_best(ranks),
            "tools": compare_tools(ranks, motifs),
            "wins": summaries.count_wins(ranks, motifs),
            "transfer": summaries.compute_transfer(self._agreement, self._datasets),
            "first_motifs": summaries.count_first_is_best(ranks, motifs),
        }
        for name, table in tables.items():
            write_table(table, directory / f"{name}.parquet")
        self._write_matrices(directory, ranks)
        tables["ranks"] = sort_best_first(ranks)
        write_explorer(directory / "index.html", tables, metrics, self._matrices, MAIN_PROTOCOLS)
        self._log_approval()

    @cached_property
    def _matrices(self) -> dict[str, Motif]:
        models = (entry.model for entry in self.entries)
        return {model.id: model.weight_matrices[0] for model in models if model.has_sites}

    @cached_property
    def _sheet(self) -> pl.DataFrame:
        rows = [[getattr(row, column) for column in _DATASET_COLUMNS] for row in self.rows]
        return pl.DataFrame(rows, dict.fromkeys(_DATASET_COLUMNS, pl.String), orient="row")

    def _get_errors(self, tasks: Sequence[DiscoveryTask | EvaluationTask]) -> dict[str, str]:
        """Return the errors of the failed `tasks`, by dataset."""
        failed = (task for task in tasks if task.result.name in self.failures)
        return {task.row.dataset: self.failures[task.result.name] for task in failed}

    @cached_property
    def _annotation_table(self) -> pl.DataFrame:
        tables = (
            task.result.scan_table().with_columns(factor=pl.lit(factor)).collect()
            for factor, task in self.annotations.items()
            if task.result.name not in self.failures
        )
        return pl.concat([_ANNOTATION_SCHEMA.to_frame(), *tables], how="diagonal")

    @cached_property
    def _metrics(self) -> pl.LazyFrame:
        """All metrics, except for motifs that match a flank or the catalogue."""
        # Skip factors whose annotation failed, or their artifacts would be ranked.
        unfiltered = {f for f, t in self.annotations.items() if t.result.name in self.failures}
        files = [
            task.result.path
            for task in self.evaluations
            if task.result.name not in self.failures and task.row.factor not in unfiltered
        ]
        empty = EVALUATION_SCHEMA.to_frame().with_columns(_AS_STRING).lazy()
        metrics = pl.scan_parquet(files, glob=False) if files else empty
        metadata = self._sheet.lazy().drop("kind")
        metrics = metrics.join(metadata, on="dataset", maintain_order="left")
        flagged = self._annotation_table.lazy().drop_nulls("artifact")
        return metrics.join(flagged, on=_MOTIF, how="anti", maintain_order="left")

    @cached_property
    def _all_tests(self) -> pl.DataFrame:
        return compare_with_controls(self._metrics)

    @cached_property
    def _motifs(self) -> pl.DataFrame:
        origins = pl.DataFrame(list(map(_describe_origin, self.entries)), _ORIGIN_SCHEMA)
        table = origins.join(self._annotation_table, on=_MOTIF, how="left", maintain_order="left")
        reasons = find_likely_artifacts(self._all_tests, self.entries, self.known, self.exempt)
        likely_reasons = pl.Series(map(reasons.get, table.select(_MOTIF).rows()), dtype=pl.String)
        return table.with_columns(pl.col("artifact").fill_null(likely_reasons))

    @cached_property
    def _artifacts(self) -> pl.DataFrame:
        return self._motifs.drop_nulls("artifact").select(_MOTIF)

    @cached_property
    def _tests(self) -> pl.DataFrame:
        return self._all_tests.join(self._artifacts, on=_MOTIF, how="anti", maintain_order="left")

    @cached_property
    def _agreement(self) -> pl.DataFrame:
        return compute_agreement(self._tests, self.entries)

    @cached_property
    def _approval(self) -> pl.DataFrame:
        artifacts = set(self._artifacts.rows())
        flagged = (e for e in self.entries if (e.factor, e.model.id) in artifacts)
        searched = {task.row.dataset for task in self.discoveries}
        return compute_approval(
            self.rows,
            self._agreement,
            self._matrices,
            errors=self._blocking_errors,
            searched=searched - self._get_errors(self.discoveries).keys(),
            with_artifacts={source.dataset for entry in flagged for source in entry.sources},
        )

    @cached_property
    def _blocking_errors(self) -> dict[str, str]:
        """The errors that prevented a dataset from being tested, by dataset."""
        errors = self._get_errors(self.discoveries)
        for task in self.evaluations:
            errors.pop(task.row.dataset, None)
        return errors | self._get_errors(self.evaluations)

    @cached_property
    def _datasets(self) -> pl.DataFrame:
        splits = {task.row.dataset: task.split for task in self.evaluations}
        errors = self._get_errors(self.discoveries) | self._get_errors(self.evaluations)
        verdicts = self._sheet.join(self._approval, on=_EXPERIMENT, maintain_order="left")
        sheet_approval = pl.Series([row.approved for row in self.rows], dtype=pl.Boolean)
        approved = sheet_approval.fill_null(verdicts["approved"])
        return self._sheet.with_columns(
            split=pl.Series([splits.get(row.dataset) for row in self.rows], dtype=pl.String),
            error=pl.Series([errors.get(row.dataset) for row in self.rows], dtype=pl.String),
            approved=approved,
            ranked=approved.fill_null(True) | self.rank_rejected,
        )

    def _write_metrics(self, path: Path) -> pl.LazyFrame:
        """Stream the held-out metrics of all motifs except artifacts to `path`."""
        metrics = self._metrics.filter("held_out").drop(EVALUATION_SCHEMA.keys() - SCHEMA.keys())
        metrics = metrics.join(self._artifacts.lazy(), on=_MOTIF, how="anti", maintain_order="left")
        write_table(itertools.chain([metrics.head(0).collect()], metrics.collect_batches()), path)
        return pl.scan_parquet(path, glob=False)

    def _drop_unranked(self, metrics: pl.LazyFrame) -> pl.LazyFrame:
        """Drop the unranked datasets, and the motifs learned only from them."""
        excluded = set(self._datasets.filter(~pl.col("ranked"))["dataset"])
        if not excluded:
            return metrics
        excluded_motifs = [
            (entry.factor, entry.model.id)
            for entry in self.entries
            if entry.sources and all(source.dataset in excluded for source in entry.sources)
        ]
        motifs = pl.LazyFrame(excluded_motifs, dict.fromkeys(_MOTIF, pl.String), orient="row")
        metrics = metrics.filter(~pl.col("dataset").is_in(list(excluded)))
        return metrics.join(motifs, on=_MOTIF, how="anti", maintain_order="left")

    def _write_ranks(self, metrics: pl.LazyFrame, path: Path) -> pl.DataFrame:
        """Write the ranks of all levels, and return the overall and platform levels."""
        metrics = self._drop_unranked(metrics)
        if metrics.drop_nulls("value").head(1).collect().is_empty():
            write_table(RANK_SCHEMA.to_frame(), path)
            return RANK_SCHEMA.to_frame()
        ranks = rank(metrics)
        write_table((part.with_columns(_AS_STRING) for part in ranks.iter_slices(1 << 20)), path)
        return ranks.filter(pl.col("level").is_in(["overall", "platform"])).with_columns(_AS_STRING)

    @cached_property
    def _is_approved(self) -> pl.Expr:
        """Whether a row's factor has an approved experiment."""
        return pl.col("factor").is_in(self._approval.filter("approved")["factor"].implode())

    def _select_best(self, ranks: pl.DataFrame) -> pl.DataFrame:
        return best(ranks).with_columns(_AS_STRING, approved=self._is_approved)

    def _write_matrices(self, directory: Path, ranks: pl.DataFrame) -> None:
        # MEME's format cannot hold dinucleotide motifs or trained models.
        ids = [motif_id for motif_id, motif in self._matrices.items() if not motif.dinucleotide]
        overall = ranks.filter(pl.col("level") == "overall", pl.col("motif").is_in(ids))
        best_motifs = best(overall.with_columns(pl.col("rank").rank("dense").over("factor")))
        files = {
            "best.meme": self._label_motifs(best_motifs),
            "approved.meme": self._label_motifs(best_motifs.filter(self._is_approved)),
            DISCOVERED_FILE: [self._matrices[e.model.id] for e in self.entries if e.is_discovered],
        }
        for name, motifs in files.items():
            if motifs:
                convert(motifs, directory / name)

    def _label_motifs(self, best_motifs: pl.DataFrame) -> list[Motif]:
        pairs = best_motifs.unique("motif", keep="first", maintain_order=True).select(_MOTIF)
        return [self._matrices[motif_id].replace(name=factor) for factor, motif_id in pairs.rows()]

    def _log_approval(self) -> None:
        approved = self._approval["approved"]
        log.info(f"Approved {approved.sum():,} of {len(approved):,} experiments")
        for verdict, mask in {"Rejected": ~approved, "Undecided": approved.is_null()}.items():
            if names := self._approval.filter(mask)["experiment"].to_list():
                log.info(f"{verdict}: {format_list(names)}; see the explorer for the reasons")


def _describe_origin(entry: ModelEntry) -> dict[str, object]:
    model = entry.model
    metadata: dict[str, object] = {
        "factor": entry.factor,
        "motif": model.id,
        "name": model.name or None,
        "tool": entry.tool,
        "path": entry.path,
        "source": ";".join(source.dataset for source in entry.sources) or None,
        "source_platform": entry.sources[0].platform if entry.sources else None,
        "order": entry.order,
    }
    if model.has_sites:
        matrix = model.weight_matrices[0]
        metadata |= {"width": matrix.width, "information": matrix.information}
    return metadata
