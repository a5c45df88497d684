"""`spacing`: motifs at a preferred gap from an anchor motif."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ... import constants
from ...constants import Layout, Split
from ...curation.conversion import FORMATS, convert
from ...datasets.windows import load_peak_sets
from ...errors import InputError, check_range, format_list, log
from ...files.columns import LABEL
from ...files.output import Destination, choose_format
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.sources import MotifSource, Selection, read_motifs
from ...report.empty import make_empty_factory
from ...report.page import ReportTarget, Result
from ...report.sections import Section
from ...runtime.public_api import public_api
from ...scanning.thresholds import Cutoff, Thresholds
from ...scanning.weights import WeightOptions
from ...sequences.background import Background, count_kmers
from ...sequences.collection import Sequences
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.sources import (
    SequenceSource,
    get_source_name,
    resolve_source,
    validate_region_lengths,
)
from ...stats.multiple_testing import adjust_benjamini_hochberg
from ...stats.significance import from_log10
from ..sites import Sites
from .extensions import PermutedPartners, classify_rows
from .report import build_spacing_sections, describe_extension, describe_spacing
from .search import Partners, SpacingSearch

COLUMNS = {
    "motif_a": "the anchor",
    "motif_b": "the partner",
    "name_a": "the anchor's factor",
    "name_b": "the partner's",
    "side": "upstream or downstream of the anchor, as that reads; downstream for a palindrome",
    "orientation": "whether the partner lies on the same strand or the opposite one",
    "gap": "the bases between the two sites; negative where they overlap",
    "count": "the sequences with the partner just there; copies of a repeat count once",
    "expected": "how many the nearby gaps suggest; for an overlap, how many the anchor's own bases explain",
    "log10_pvalue": "corrected for all the gaps and orientations tried",
    "qvalue": "Benjamini-Hochberg's, over all rows and over the anchor's; 1 for an extension",
    "redundant_with": "a better partner that rests on the same sites, if there is one",
    "anchors": "the sequences that have the anchor, without copies and repeats",
    "is_extension": "whether the gap is preferred only because the anchor's site extends there",
    "is_self_overlap": "whether the partner overlaps the anchor and is the same or a similar motif",
}
MAX_PAIR_COUNT = 200_000
_MAX_PLOTTED = 12


@public_api(
    COLUMNS,
    motifs="The partners: a motif file, a directory or a bundled collection.",
    without_motifs=make_empty_factory(COLUMNS),
)
def spacing(
    motifs: MotifSource,
    positives: SequenceSource,
    *,
    anchor: MotifSource,
    max_gap: int = constants.MAX_GAP,
    score: float = constants.SPACING_SCORE,
    whole: bool = False,
    skip_masked: bool = False,
    save: Destination = None,
    select: Selection = None,
    layout: Layout | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Find motifs at a preferred gap and orientation from an anchor motif, or overlapping it.

    Each sequence counts once, at its best site of the anchor. Copies of a repeat count once.

    Parameters
    ----------
    anchor
        The motif, or the motifs, to measure from.
    max_gap
        The largest gap to test.
    score
        The lowest score of a site, in bits against the sequences' own GC content.
    whole
        Use untrimmed regions.
    width
        The number of bases around each summit or midpoint; by default 200, but regions
        without summits are used whole.
    save
        Write the composite motif of each significant partner, then of each extension, to this file.

    Returns
    -------
    polars.DataFrame
        A row for each anchor and partner, at its best spacing; significant partners first.

        {columns}

    Examples
    --------
    >>> ms.spacing("jaspar:FOS,GATA1", "example:tp73", anchor="jaspar:TP73")["qvalue"].min() > 0.05
    True
    """
    regions = RegionOptions.from_arguments(locals())
    check_range("max_gap", max_gap, 10, 500)
    choose_format(save, None, FORMATS, "meme")
    anchors = read_motifs(anchor, layout=layout)
    partners = read_motifs(motifs, select=select, layout=layout)
    if (count := len(anchors) * len(partners)) > MAX_PAIR_COUNT:
        raise InputError(
            f"`anchor` and `motifs` give {count:,} pairs; the limit is {MAX_PAIR_COUNT:,}"
        )
    source = resolve_source(positives)
    sequences = load_peak_sets([source], regions, whole)[0][0]
    if not sequences.core.total_length():
        raise InputError("`positives` is empty; expected at least 1 base")
    validate_region_lengths(sequences, min(motif.width for motif in anchors))
    sequences = sequences.hard_mask() if skip_masked else sequences
    spacings = Spacings.from_sequences(anchors, partners, sequences, max_gap, score)
    if spacings.table.is_empty():
        raise InputError(
            f"no sequence has a site of {format_list(anchors.ids, 3)} at `score={score:g}`"
        )
    if save is not None:
        convert(Motifs(spacings.composites), save)
    conclusion = spacings.format_conclusion()
    log.info(conclusion)
    factors = format_list((motif.factor for motif in anchors), 3)
    title = f"Partners of {factors} in {get_source_name(positives, 'the sequences')}"
    table, frames = spacings.table, {"gaps": spacings.gaps}
    return Result(title, conclusion, table, spacings.build_sections, lambda: frames).write_report(
        report
    )


@dataclass(frozen=True)
class Spacings:
    table: pl.DataFrame
    composites: list[Motif]
    """One per top row, then one per extension row."""
    gaps: pl.DataFrame
    """The gap histograms, keyed by `row` of the same table."""
    motifs: list[Motif]

    @classmethod
    def from_sequences(
        cls,
        anchors: Motifs,
        motifs: Motifs,
        sequences: Sequences,
        max_gap: int,
        score: float,
        mirrored: bool = True,
    ) -> Self:
        """Test all anchors and partners. Without `mirrored`, test each pair of anchors once."""
        background = Background(count_kmers(sequences, 1) + 100).symmetrize()
        weighting, cutoff = WeightOptions(background=background), Cutoff(score=score)
        partners = Partners(Thresholds(motifs, weighting, cutoff), max_gap)
        permuted = PermutedPartners(motifs, weighting, cutoff, max_gap)
        tables, details = [], {}
        for index, anchor in enumerate(anchors):
            sites = Sites.from_thresholds(Thresholds([anchor], weighting, cutoff), sequences)[0]
            search = SpacingSearch.from_sites(anchor, sites, partners)
            log.info(
                f"{anchor.factor}: {len(sites):,} of {len(sequences):,} sequences have a site; "
                f"excluded {search.repeat_count:,} copies and repeats"
            )
            table = _build_table(search, permuted, [] if mirrored else anchors.ids[:index])
            tables.append(table)
            distinct = table.filter("is_tested", pl.col("redundant_with").is_null())
            for cell, partner, is_extension in distinct["cell", "motif_b", "is_extension"].rows():
                composite = search.build_composite(cell, is_extension)
                details[anchor.id, partner] = composite, search.build_histogram(cell)
        table = pl.concat(tables).filter(pl.col("anchors") > 0)
        qvalues = pl.max_horizontal("anchor_qvalue", pl.lit(_compute_qvalues(table)))
        table = table.with_columns(qvalue=pl.when("is_extension").then(1.0).otherwise(qvalues))
        table = table.sort(pl.col("qvalue") >= _LEVEL, "log10_pvalue", maintain_order=True)
        table = table.select(list(COLUMNS))
        rows = pl.concat([table.filter(_IS_TOP), table.filter(_IS_TOP_EXTENSION)])
        displayed = [details[pair] for pair in rows.select("motif_a", "motif_b").rows()]
        gaps = [histogram.with_columns(row=row) for row, (_, histogram) in enumerate(displayed)]
        histograms = pl.concat(gaps) if gaps else pl.DataFrame()
        return cls(table, [motif for motif, _ in displayed], histograms, [*anchors, *motifs])

    @property
    def top_rows(self) -> pl.DataFrame:
        """The significant partners that are not redundant."""
        return self.table.filter(_IS_TOP)

    @property
    def extension_rows(self) -> pl.DataFrame:
        """The best extension of each side of each anchor, without self-overlaps."""
        return self.table.filter(_IS_TOP_EXTENSION)

    def format_conclusion(self) -> str:
        if self.top_rows.is_empty():
            extensions = map(describe_extension, self.extension_rows.head(1).iter_rows(named=True))
            return " ".join(["No partner has a clear preference for a spacing.", *extensions])
        suffix = f" {len(self.top_rows) - 1:,} more can be told apart." * (len(self.top_rows) > 1)
        return describe_spacing(self.top_rows.row(0, named=True)) + suffix

    def build_sections(self) -> Iterator[Section]:
        rows = pl.concat([self.top_rows, self.extension_rows]).head(_MAX_PLOTTED)
        yield from build_spacing_sections(rows, self.composites, self.gaps)
        displayed = self.table.filter((pl.col("qvalue") < _LEVEL) | (pl.int_range(pl.len()) < 10))
        section = Section("The best spacing of each partner")
        yield section.add_table(displayed.drop("motif_a", "anchors"), self.motifs, COLUMNS)


_LEVEL = 0.05
_IS_CANDIDATE = pl.col("log10_pvalue") < np.log10(_LEVEL)
# Redundant rows make q-values lenient, so a top row must pass the Bonferroni threshold.
_PASSES_BONFERRONI = pl.col("log10_pvalue") + pl.len().log10() < np.log10(_LEVEL)
_IS_DISTINCT = _PASSES_BONFERRONI & pl.col("redundant_with").is_null()
_IS_TOP = _IS_DISTINCT & ~pl.col("is_extension")
# Each side of an anchor is reported as extended once, from a row that starts near the site.
_MAX_EXTENSION_GAP = 10
_IS_EXTENSION = _IS_DISTINCT & pl.col("is_extension") & ~pl.col("is_self_overlap")
_IS_NEAR_EXTENSION = _IS_EXTENSION & (pl.col("gap") <= _MAX_EXTENSION_GAP)
_IS_TOP_EXTENSION = (
    _IS_NEAR_EXTENSION & pl.struct("motif_a", "side", near=_IS_NEAR_EXTENSION).is_first_distinct()
)


def _compute_qvalues(table: pl.DataFrame) -> pl.Series:
    return pl.Series(adjust_benjamini_hochberg(from_log10(table["log10_pvalue"].to_numpy())))


def _build_table(
    search: SpacingSearch, permuted: PermutedPartners, excluded_ids: list[str]
) -> pl.DataFrame:
    motifs = Motifs(search.partners.motifs)
    table = search.test_partners().with_columns(
        motif_a=pl.lit(search.anchor.id, LABEL), motif_b=motifs.labels["motif"],
        name_a=pl.lit(search.anchor.name or None, LABEL), name_b=motifs.labels["name"],
        anchors=pl.lit(len(search.rows), pl.Int64),
    ).sort("log10_pvalue", maintain_order=True)  # fmt: skip
    table = table.filter(~pl.col("motif_b").cast(pl.String).is_in(excluded_ids))
    table = table.with_columns(anchor_qvalue=_compute_qvalues(table))
    table = table.with_columns(is_tested=pl.col("anchor_qvalue") < _LEVEL)
    table = classify_rows(search, table, permuted)
    # A partner represents its group even if a motif that fits only a part of it scores better.
    is_partner = pl.col("is_tested") & ~pl.col("is_extension")
    table = table.sort(~is_partner, maintain_order=True)
    candidates = table.filter(_IS_CANDIDATE)
    partners = dict(candidates.select("cell", "motif_b").rows())
    representatives = search.find_representatives(candidates["cell"].to_list())
    pairs = zip(partners, representatives, strict=True)
    redundant_with = [None if first == cell else partners[first] for cell, first in pairs]
    padding = [None] * (len(table) - len(redundant_with))
    return table.with_columns(redundant_with=pl.Series(redundant_with + padding, dtype=LABEL))
