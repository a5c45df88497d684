"""The results of a quality assessment, as frames."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..._typing import Floats
from ...errors import format_list
from ...files.columns import LABEL
from ...files.output import Destination, write_table
from ...motifs.motif import Motif
from ...report.page import Result, format_motif_label
from ...report.sections import Section
from .distributions import NullDistribution, ScoreCounts
from .sites import Sites
from .weighting import Weighting

SENSITIVITIES = (50, 90, 100)
_FPRS = [f"{kind}fpr{fraction}" for kind in ("", "loo_") for fraction in SENSITIVITIES]
SCHEMA = pl.Schema(
    {"motif": LABEL, "sequences": pl.String, "width": pl.Int64, "sites": pl.Int64}
    | {"information": pl.Float64, "consensus": pl.String, "mnwd": pl.Float64}
    | dict.fromkeys([*_FPRS, "overfitting"], pl.Float64)
    | {"verdict": pl.String, "significance": pl.Float64, "control_ratio": pl.Float64}
    | {"too_simple": pl.Boolean, "distinct_sites": pl.Int64, "windows": pl.Int64}
    | {"best_score": pl.Float64, "log10_evalue": pl.Float64, "order": pl.Int64, "name": LABEL}
    | {"permutation_pvalue": pl.Float64}
)
COLUMNS = {
    "motif": "the matrix's identifier",
    "sequences": "the set of sequences",
    "width": "the matrix's width",
    "sites": "the number of its own sites, if they are known",
    "information": "its information content, in nats",
    "consensus": "in IUPAC letters, with weak columns in lower case",
    "mnwd": "the maximal normalised weight difference: how far real scores exceed those of theory, "
    "for each column",
    **{
        f"fpr{n}": f"the false-positive rate at which {n}% of its sites are found"
        for n in SENSITIVITIES
    },
    **{
        f"loo_fpr{n}": f"like `fpr{n}`, with each site left out of the matrix"
        for n in SENSITIVITIES
    },
    "overfitting": "`loo_fpr50` / `fpr50`",
    "verdict": "enriched (at p <= 0.01), sound (enriched, and its own sites pass cross-validation), not enriched, "
    "over-fitted, or background does not fit",
    "significance": "-log10 p of the clearest excess of hits, over both theory and shuffled sequences",
    "control_ratio": "the hits of matrices with shuffled columns, over those expected",
    "too_simple": "whether shuffled columns leave the motif much the same, and so are no control",
    "distinct_sites": "how many of its sites differ",
    "windows": "the number of windows scored",
    "best_score": "the highest score among them",
    "log10_evalue": "Hertz and Stormo's E-value, given `source_lengths`",
    "order": "the Markov order of the background",
    "name": "the factor's name",
    "permutation_pvalue": "how often up to 99 copies with shuffled columns have as clear an excess; "
    "null unless `significance` is 2 or more",
}
_MAX_PARTIAL_CURVES = 10


@dataclass
class MatrixAssessment:
    """The assessment of one matrix in one set of sequences."""

    motif: Motif
    sequences: str
    weighting: Weighting
    sites: Sites | None
    row: dict[str, Any] = field(default_factory=dict)
    histograms: dict[str, ScoreCounts] = field(default_factory=dict)
    nwd: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    site_curves: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For "sites" and "loo", the columns of `Assessment.roc`."""

    def to_frame(self, curve: str, **columns: Any) -> pl.DataFrame:
        labels = {"sequences": pl.lit(self.sequences), "curve": pl.lit(curve)}
        frame = pl.DataFrame(columns).with_columns(motif=pl.lit(self.motif.id, LABEL), **labels)
        return frame.select("motif", *labels, *columns)


class Assessment:
    """The table of `quality`, and its curves. Each frame starts with motif, sequences and curve."""

    def __init__(self, results: Sequence[MatrixAssessment]) -> None:
        self._results = results

    @cached_property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame([result.row for result in self._results], SCHEMA)

    @cached_property
    def distributions(self) -> pl.DataFrame:
        """The `share` at or above each `score`, by curve.

        The curves are "theoretical", "empirical", "permuted", "sites" and "loo".
        """
        return pl.concat(df for result in self._results for df in self._build_distributions(result))

    def _build_distributions(self, result: MatrixAssessment) -> Iterator[pl.DataFrame]:
        yield from self._build_theoretical(result, {"theoretical": result.motif.counts}, None)
        for curve, histogram in result.histograms.items():
            if histogram.window_count:
                fractions = histogram.counts / histogram.window_count
                yield result.to_frame(curve, score=histogram.scores, share=fractions)
        for curve, sites in result.site_curves.items():
            yield result.to_frame(curve, score=sites["score"], share=sites["sensitivity"])

    def _build_theoretical(
        self, result: MatrixAssessment, counts: dict[str, Floats], step: float | None
    ) -> Iterator[pl.DataFrame]:
        frequencies = map(result.weighting.compute_frequencies, counts.values())
        matrices = [(result.motif.id, matrix) for matrix in frequencies]
        theory = NullDistribution(matrices, result.weighting)
        top = math.ceil(10 * theory.best.max())
        scores = np.arange(top, 10 * theory.min_scores.min() - 1, -1) / 10
        pvalues = theory.compute_pvalues(np.tile(scores, (len(counts), 1)), step)
        for curve, row in zip(counts, pvalues, strict=True):
            yield result.to_frame(curve, score=scores, share=row)

    @cached_property
    def partial_distributions(self) -> pl.DataFrame:
        """The theoretical distributions of up to ten cross-validation matrices."""
        frames = [_create_empty_frame("score", "share")]
        for result in self._results:
            if result.sites and result.sites.tested:
                partials = enumerate(result.sites.partial_counts[:_MAX_PARTIAL_CURVES], 1)
                counts = {f"partial {index}": matrix for index, matrix in partials}
                frames += self._build_theoretical(result, counts, 0.1)
        return pl.concat(frames)

    @cached_property
    def roc(self) -> pl.DataFrame:
        """For "sites" and "loo", best first: score, sensitivity, fpr, empirical_fpr and site."""
        frames = (r.to_frame(c, **v) for r in self._results for c, v in r.site_curves.items())
        empty = _create_empty_frame("score", "sensitivity", "fpr", "empirical_fpr")
        return pl.concat([empty.with_columns(site=pl.lit("")), *frames]).fill_nan(None)

    @cached_property
    def nwd(self) -> pl.DataFrame:
        """For "empirical" and "permuted": a `share` of the windows, and the `nwd` there."""
        curves = ((result, *item) for result in self._results for item in result.nwd.items())
        frames = (result.to_frame(curve, share=x, nwd=y) for result, curve, (x, y) in curves)
        return pl.concat([_create_empty_frame("share", "nwd"), *frames])

    def write_curves(self, output: Destination) -> None:
        """Write all curves as one table, whose `plot` is "distribution", "roc" or "nwd"."""
        frames = {"distribution": self.distributions, "roc": self.roc, "nwd": self.nwd}
        labeled = (df.select(pl.lit(plot).alias("plot"), pl.all()) for plot, df in frames.items())
        write_table(pl.concat(labeled, how="diagonal"), output)

    def write_report(self, output: Destination) -> None:
        """Write an HTML report with the table and the curves."""
        self.to_result().write_report(output or "-")

    def to_result(self) -> Result:
        sets = self.table["sequences"].unique(maintain_order=True)
        counts = self.table["verdict"].value_counts().sort("verdict").iter_rows()
        conclusion = "Verdicts: " + "; ".join(f"{verdict} ({n:,})" for verdict, n in counts) + "."
        if len(enriched := self.table.filter(pl.col("verdict").is_in(["sound", "enriched"]))):
            best = enriched.row(enriched["significance"].arg_max() or 0, named=True)
            label = format_motif_label(best["motif"], best["name"])
            headline = f"{label} has the clearest excess of sites in {best['sequences']}."
            conclusion = f"{headline} {conclusion}"
        title = f"Matrix quality in {format_list(sets, 3)}"
        return Result(title, conclusion, self.table, self._build_sections, self._get_frames)

    def _get_frames(self) -> dict[str, pl.DataFrame]:
        return {"distributions": self.distributions, "roc": self.roc, "nwd": self.nwd}

    def _build_sections(self) -> Iterator[Section]:
        from .report import build_quality_sections, select_plotted_motifs

        plotted_ids = set(select_plotted_motifs(self.table))
        plotted = Assessment([f for f in self._results if f.motif.id in plotted_ids])
        motifs = list({f.motif.id: f.motif for f in self._results}.values())
        curves = pl.concat([plotted.distributions, plotted.partial_distributions])
        return build_quality_sections(self.table, motifs, curves, plotted.roc, plotted.nwd, COLUMNS)


def _create_empty_frame(*numbers: str) -> pl.DataFrame:
    labels = {"motif": LABEL, "sequences": pl.String, "curve": pl.String}
    return pl.DataFrame(schema=labels | dict.fromkeys(numbers, pl.Float64))
