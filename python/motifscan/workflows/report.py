"""The report of `analyze`: its conclusion, sections and methods."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from .. import constants
from ..analysis.enrichment import score_test
from ..analysis.enrichment.report import (
    PERCENT_COLUMNS,
    PERCENTAGES,
    render_position_histogram,
    select_report_columns,
)
from ..analysis.enrichment.score_test import Enrichment
from ..analysis.spacing.api import Spacings
from ..analysis.spacing.report import build_spacing_sections, describe_spacing
from ..curation.taxa import Collection
from ..datasets.contrast import SUMMARY_COLUMNS
from ..datasets.dataset import Dataset
from ..motifs.collection import Motifs
from ..motifs.svg import render_small_logo
from ..report.sections import Section
from ..runtime import provenance
from .conclusion import describe_match, describe_signals
from .signals import CENTER_RADIUS, COLUMNS, Signal, Signals

_MAX_SPACINGS = 4
# A spacing in fewer sequences can come from a few diverged copies of one locus.
_MIN_PAIR_COUNT = 10


@dataclass(frozen=True)
class Overview:
    dataset: Dataset
    enrichment: Enrichment
    collection: Collection | None
    """None if the user chose the known motifs."""
    discovered: Motifs
    signals: Signals
    spacing: Spacings | None
    count: int

    def format_conclusion(self) -> str:
        lines = list(
            describe_signals(
                self.signals, self.enrichment, self.discovered, len(self.dataset.positives)
            )
        )
        if self.spacing:
            rows = self.spacing.top_rows.filter(pl.col("count") >= _MIN_PAIR_COUNT)
            lines += map(describe_spacing, rows.head(1).to_dicts())
        if not self.dataset.testable:
            lines.append(self.dataset.explain_missing_pvalues())
        if self.collection:
            lines.append(self.collection.describe())
        return "\n".join(lines)

    def build_sections(self) -> Iterator[Section]:
        yield self._build_input_section()
        if len(self.signals.table):
            yield self._build_signal_section()
        if self.spacing and len(self.spacing.top_rows):
            yield from build_spacing_sections(
                self.spacing.top_rows.head(_MAX_SPACINGS),
                self.spacing.composites,
                self.spacing.gaps,
            )
        elif self.spacing:
            yield Section(
                "Spacings", "No two of the leading motifs have a clear preference for a distance."
            )
        if len(known := self.enrichment.table.filter(pl.col("z") > 0, pl.col("qvalue") < 0.05)):
            note = "Motifs that are alike share a row. Many of these only echo a signal above; enrichment.tsv has all."
            yield Section("Known motifs that are enriched", note).add_table(
                select_report_columns(known),
                self.enrichment.motifs,
                score_test.COLUMNS | PERCENT_COLUMNS,
                max_rows=120,
            )
        yield Section("Methods", self.format_methods())

    def _build_input_section(self) -> Section:
        summary = self.enrichment.summary
        positives, negatives = summary.head(2).to_dicts()
        is_similar = (
            abs(positives["gc"] - negatives["gc"]) < 0.01
            and abs(positives["cpg"] - negatives["cpg"]) < 0.003
            and abs(positives["length"] / negatives["length"] - 1) < 0.05
        )
        match = (
            "The two sets match well."
            if is_similar
            else "The two sets differ in length or composition, and the tests allow for that."
        )
        return Section("The input", f"{self.dataset.describe()}. {match}").add_table(
            summary, descriptions=SUMMARY_COLUMNS, sortable=False
        )

    def _build_signal_section(self) -> Section:
        table = self.signals.table
        max_distance = int(min(max(self.dataset.positives.lengths.mean() / 2, CENTER_RADIUS), 250))
        # The identifier of a discovered motif contains its consensus, which duplicates the logo.
        short_ids = {id: f"new {number}" for number, id in enumerate(self.discovered.ids, 1)}
        names = [_format_name(signal) for signal in self.signals.items]
        note = pl.when("repeat").then(pl.lit(" (marks a repeat)")).otherwise(pl.lit(""))
        displayed = table.select(
            (pl.lit(pl.Series(names)) + note).alias("signal"),
            pl.col("motif").cast(pl.String).replace(short_ids), "source", *PERCENTAGES,
            "tested_fold", *["log10_pvalue"] * self.dataset.testable,
            *["signal_z"] * bool(table["signal_z"].count()), "rank_score",
            (100 * pl.col("central_fraction")).alias("percent_central"),
        )  # fmt: skip
        central = (
            f"the percentage of its sites within {CENTER_RADIUS} bases of the summit or "
            f"middle; the picture reaches {max_distance} either way"
        )
        histograms = [
            render_position_histogram(signal.sites.positions, max_distance)
            for signal in self.signals.items
        ]
        images = {
            "motif": [render_small_logo(signal.motif.to_logo()) for signal in self.signals.items],
            "percent_central": histograms,
        }
        description = (
            "Each of these explains something that the others do not. A factor that "
            "binds the DNA itself has its sites at the summit."
        )
        section = Section("Independent signals", description).add_table(
            displayed,
            descriptions=COLUMNS | PERCENT_COLUMNS | {"percent_central": central},
            images=images,
        )
        factors = zip(names, table["factors"], strict=True)
        return section.add_legend(
            {name: f"fits {text}" for name, text in factors if text and text != name}
        )

    def format_methods(self) -> str:
        record, dataset = provenance.get_current_record(), self.dataset
        options = record.get("options", {})
        motifs = self.collection.name if self.collection else options["motifs"]
        releases = provenance.find_releases(motifs)
        sequences = dataset.describe_sequences()
        genome = f" (genome {options['genome']})" if "genome" in options else ""
        negatives = (
            f"genomic regions matched for length, GC and CpG content{genome}"
            if dataset.from_genome
            else f"negatives ({dataset.controls}){genome}"
        )
        sentences = [
            f"Motifs were analysed with motifscan {record['version']} (seed {options.get('seed', constants.SEED)}).",
            f"{len(dataset.positives):,} {sequences} from {dataset.name} were compared "
            f"with {len(dataset.negatives):,} {negatives}.",
            f"The positives were the rows with {options.get('where')}." * ("where" in options),
            "Overlapping or near-identical sequences were counted once.",
            f"{len(self.enrichment.motifs):,} known motifs ({', '.join([*releases, str(motifs)])}) "
            "were tested by their best "
            "score in each sequence, with a logistic-regression score test adjusted for "
            "length, GC, CpG and the other dinucleotides.",
            f"Up to {self.count} motifs were discovered de novo, and named after the known "
            "motifs with a cosine similarity of at least "
            f"{constants.CLUSTER_SIMILARITY}." * bool(self.count),
            "Independent signals were chosen by forward selection at a family-wise error rate of 0.05."
            if dataset.testable
            else "Independent signals were chosen by forward selection, and kept "
            "only if they far exceeded the negatives.",
            "They were ordered by their enrichment, the centrality of their sites and the trend "
            "with the peaks' signal, if any.",
            "Percentages are those above the best of up to seven score quantiles, with overlap weights.",
            f"Spacings of up to {constants.MAX_GAP} bp were tested binomially against the "
            "neighbouring gaps, after removing repeats." * bool(self.spacing),
        ]
        return " ".join(filter(None, sentences))


def _format_name(signal: Signal) -> str:
    """Return the label of a signal, or for a new motif its nearest match."""
    if signal.factors.label:
        return signal.factors.label
    if not (match := signal.homolog or signal.nearest):
        return "new"
    prefix = "like" if signal.homolog else "new; nearest"
    return f"{prefix} {describe_match(match)}"
