"""Converting a cut-off to a minimum score for each motif."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core, constants
from .._lazy import pl
from .._typing import Integers
from ..constants import Layout, Strand
from ..errors import UsageError, check_range, format_list, warn
from ..files.columns import build_label_frame
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..runtime.fork_safety import require_polars_threads
from ..runtime.jobs import create_job
from ..runtime.options import Options
from ..runtime.public_api import public_api
from ..runtime.transaction import open_transaction
from ..sequences.background import BackgroundSource
from .calibration import CalibrationSource, ErrTables, resolve_err_tables
from .weights import WeightOptions, Weights, resolve_background

COLUMNS = {
    "motif": "the motif's identifier",
    "score": "the lowest score of a hit; null if the motif cannot reach the cut-off",
    "err": "its expected recognition rate, with a calibration",
    "pvalue": "its p-value",
    "relative_score": "its position from `min_score` (0) to `max_score` (1)",
    "name": "the factor's name",
    "min_score": "the motif's minimum score",
    "max_score": "its maximum score",
    "min_pvalue": "the p-value of `max_score`",
    "min_err": "the ERR of the best hit in the calibration, with one",
}


@dataclass(frozen=True, kw_only=True)
class Cutoff(Options):
    """The criterion that a window must meet to be a hit."""

    pvalue: float | None = None
    score: float | None = None
    relative_score: float | None = None
    err: float | None = None
    calibration: CalibrationSource | None = None

    def __post_init__(self) -> None:
        kinds = [name for name in self.get_explicit_names() if name != "calibration"]
        if len(kinds) > 1:
            provided = " and ".join(f"`{kind}={getattr(self, kind)}`" for kind in kinds)
            raise UsageError(f"expected one cut-off, got {provided}")
        if self.score is not None:
            check_range("score", self.score)
        elif kinds:
            check_range(
                kinds[0], getattr(self, kinds[0]), 0, 1, exclude_low=self.relative_score is None
            )


class Thresholds:
    """Weights, and the minimum score of a hit for each motif."""

    def __init__(
        self,
        motifs: Sequence[Motif],
        weighting: WeightOptions,
        cutoff: Cutoff,
        default_pvalue: float = constants.PVALUE,
    ) -> None:
        if (cutoff.err is None) != (cutoff.calibration is None):
            missing = "err" if cutoff.err is None else "calibration"
            raise UsageError(f"`err` and `calibration` require each other; `{missing}` is missing")
        kinds = cutoff.get_explicit_names()
        self.motifs, self._err, self._is_explicit = motifs, cutoff.err, bool(kinds)
        self.weights = Weights(motifs, resolve_background(weighting, motifs), not kinds)
        self.err_tables: ErrTables | None = None
        if cutoff.err is not None and cutoff.calibration is not None:
            self.err_tables = resolve_err_tables(self.weights, cutoff.calibration, cutoff.err)
            rows = (self.err_tables[motif.id].find_threshold(cutoff.err) for motif in motifs)
            self._cutoffs = [("score", row[0] if row else np.inf) for row in rows]
        elif kinds:
            self._cutoffs = [(kinds[0], getattr(cutoff, kinds[0]))] * len(motifs)
        else:
            self._cutoffs = [_get_default_cutoff(motif, default_pvalue) for motif in motifs]
        if cutoff.score is not None and (ids := [m.id for m in motifs if not m.in_bits]):
            problem = f"these log-odds do not seem to be in bits: {format_list(ids)}"
            warn(f"{problem}; `score={cutoff.score}` is applied in each matrix's unit")

    @cached_property
    def core(self) -> _core.Scanner:
        return _core.Scanner(self.weights.core, self._cutoffs, create_job())

    @cached_property
    def both_strands_core(self) -> _core.Scanner:
        """A scanner that searches single-strand motifs on both strands."""
        weights = replace(self.weights, force_both_strands=True)
        return _core.Scanner(weights.core, self._cutoffs, create_job())

    def build_best_kmer_core(self) -> _core.Scanner:
        """Build a scanner in which a motif that cannot reach the cut-off matches its best k-mer."""
        pairs = zip(self._cutoffs, self.core.get_thresholds()[0], strict=True)
        cutoffs = [("relative_score", 1) if score is None else cutoff for cutoff, score in pairs]
        return _core.Scanner(self.weights.core, cutoffs, create_job())

    @cached_property
    def labels(self) -> pl.DataFrame:
        return build_label_frame((m.id for m in self.motifs), (m.name for m in self.motifs))

    @cached_property
    def _label_columns(self) -> list[pl.Series]:
        return self.labels.get_columns()

    def gather_labels(self, motifs: Integers) -> list[pl.Series]:
        """Return the `motif` and `name` columns at the indices `motifs`."""
        indices = pl.Series(motifs)
        return [column[indices] for column in self._label_columns]

    def warn_unreachable(self) -> None:
        scores, _, min_pvalues = self.core.get_thresholds()
        unreachable = [
            (f"{m.factor} ({m.id}, " if m.name else f"{m.id} (") + f"minimum p = {pvalue:.2g})"
            for m, score, pvalue in zip(self.motifs, scores, min_pvalues, strict=True)
            if score is None
        ]
        if unreachable:
            hint = "They score no site above the background"
            if self._is_explicit:
                hint = "Without a cut-off, each motif's best site is a hit"
            warn(
                f"{len(unreachable):,} of {len(self.motifs):,} motifs cannot reach the cut-off and "
                f"have no hits: {format_list(unreachable, 5)}. {hint}; `thresholds` lists all"
            )

    def to_frame(self) -> pl.DataFrame:
        require_polars_threads("a table of thresholds")
        scores, pvalues, min_pvalues = self.core.get_thresholds()
        min_scores, max_scores = map(np.array, self.weights.core.get_score_ranges())
        score = pl.Series("score", scores, pl.Float64)
        table = self.labels.select(
            "motif",
            score,
            pl.when(score.is_not_null()).then(pl.Series(pvalues)).alias("pvalue"),
            (
                (score - min_scores) / np.where(max_scores > min_scores, max_scores - min_scores, 1)
            ).alias("relative_score"),
            "name",
            min_score=min_scores,
            max_score=max_scores,
            min_pvalue=pl.Series(min_pvalues),
        )
        if self.err_tables is None or self._err is None:
            return table
        tables = self.err_tables.values()
        errs = [(t.find_threshold(self._err) or (None, None))[1] for t in tables]
        min_errs = [t.errs[0] if len(t.errs) else None for t in tables]
        table = table.insert_column(2, pl.Series("err", errs, pl.Float64))
        return table.with_columns(pl.Series("min_err", min_errs, pl.Float64))

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("core", "both_strands_core")}


def _get_default_cutoff(motif: Motif, pvalue: float) -> tuple[str, float]:
    if threshold := motif.metadata.get("homer_threshold"):
        return "score", float(threshold) / math.log(2)
    return ("pvalue", 1) if "word" in motif.metadata else ("moderated", pvalue)


def _build_no_thresholds(arguments: Mapping[str, Any]) -> pl.DataFrame:
    if arguments["save"] is not None:
        with open_transaction() as transaction:
            transaction.delete_output(Path(arguments["save"]))
    return pl.DataFrame(schema=list(COLUMNS))


@public_api(COLUMNS, without_motifs=_build_no_thresholds)
def thresholds(
    motifs: MotifSource,
    *,
    save: str | os.PathLike[str] | None = None,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    warn_unreachable: bool = True,
    threads: int | None = None,
) -> pl.DataFrame:
    """Report each motif's cut-off as a score, a p-value and a relative score.

    With a `calibration`, `err` is 0.002 by default.

    Parameters
    ----------
    save
        Save the ERR tables of the `calibration`: a .parquet file, or a directory of .dist files.

    Returns
    -------
    polars.DataFrame
        A row for each motif.

        {columns}

    Examples
    --------
    >>> round(ms.thresholds("jaspar:MA0139.2", pvalue=1e-5)["score"][0], 1)
    13.4
    """
    if calibration is not None and err is None:
        err = constants.MAX_ERR
    if save is not None and calibration is None:
        raise UsageError("`save` requires `calibration`, which is not set")
    weighting = WeightOptions.from_arguments(locals())
    cutoff = Cutoff.from_arguments(locals())
    resolved = Thresholds(read_motifs(motifs, select=select, layout=layout), weighting, cutoff)
    if warn_unreachable:
        resolved.warn_unreachable()
    if save is not None and resolved.err_tables is not None:
        resolved.err_tables.save(save)
    return resolved.to_frame()
