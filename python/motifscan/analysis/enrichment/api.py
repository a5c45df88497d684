"""`enrich`: enrichment of known motifs in peaks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from ... import constants
from ...constants import Layout, Split, Strand
from ...datasets.contrast import SUMMARY_COLUMNS
from ...datasets.grouping import Grouping
from ...errors import UsageError, log
from ...files.output import Destination, choose_format, write_table
from ...files.table import TableSource
from ...motifs.sources import MotifSource, Selection, read_motifs
from ...report.empty import make_empty_factory
from ...report.logos import FORMATS
from ...report.page import ReportTarget, Result
from ...report.sections import Section
from ...runtime.docstrings import SET_PARAMETERS
from ...runtime.public_api import public_api
from ...scanning.calibration import CalibrationSource
from ...scanning.thresholds import Cutoff
from ...scanning.weights import WeightOptions
from ...sequences.background import BackgroundSource
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.sources import SequenceSets, SequenceSource, with_open_genome
from .conclusion import describe_top_factors, format_conclusion
from .score_test import COLUMNS, Enrichment
from .sets import SetOptions, read_sets
from .site_table import build_site_table
from .small_sets import describe_small_set


@public_api(COLUMNS, without_motifs=make_empty_factory(COLUMNS), descriptions=SET_PARAMETERS)
def enrich(
    motifs: MotifSource,
    positives: SequenceSets | Mapping[str, SequenceSource],
    negatives: SequenceSource | None = None,
    *,
    by: str | None = None,
    bins: int | None = None,
    bin_edges: Sequence[float] | str | None = None,
    where: str | None = None,
    whole: bool = False,
    annotation: TableSource | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    single_strand: bool = False,
    skip_masked: bool = False,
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
    figure: Destination = None,
    save_sites: Destination = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Test which motifs are enriched or depleted in peaks, and list the independent ones.

    The test is adjusted for length, GC, CpG and the other dinucleotides. The cut-off decides only
    the fractions and folds.

    Parameters
    ----------
    positives
        Sequences, regions together with `genome`, or names of genes together with `annotation`.
        Several sets, as a list or by name, are each tested against the rest.
    by
        A column of the one table. Labels split it into sets, each tested against the rest.
        Continuous numbers are tested for a trend.
    bins
        Split the table into this many bins of equal size, by the numbers in `by` or else the signal.
    bin_edges
        Split it at these increasing values instead.
    figure
        Also draw the independent motifs as a heat map with logos: a .pdf, .svg or .png file.
    save_sites
        Also write a table of the regions or genes with a site of each independent motif.

    Returns
    -------
    polars.DataFrame
        A row for each motif and set, in the order of `rank_score`.

        {columns}

    Examples
    --------
    >>> table = ms.enrich("jaspar:vertebrates", "example:tp73", genome="example:genome")
    >>> table.filter(independent=1)["cluster"].item()
    'TP53/TP63/TP73'
    """
    regions = RegionOptions.from_arguments(locals())
    selection, grouping = SetOptions.from_arguments(locals()), Grouping.from_arguments(locals())
    if single_strand and strand not in (None, "+"):
        raise UsageError(f"`single_strand=True` and `strand={strand!r}` are mutually exclusive")
    weighting = WeightOptions.from_arguments(locals(), strand="+" if single_strand else strand)
    cutoff = Cutoff.from_arguments(locals())
    regions = with_open_genome(regions)
    choose_format(figure, None, FORMATS, "svg")
    selected = read_motifs(motifs, select=select, layout=layout)
    min_width = min(motif.width for motif in selected)
    sets = read_sets(positives, negatives, regions, selection, grouping, seed, min_width)
    enrichment = Enrichment(selected, sets, weighting, cutoff, skip_masked)
    result = _build_result(enrichment)
    log.info(result.conclusion.removesuffix(sets.template.explain_missing_pvalues()).strip())
    if save_sites is not None:
        write_table(build_site_table(enrichment), save_sites)
    if figure is not None:
        from .report import write_heat_map

        write_heat_map(enrichment.table, selected, figure)
    return result.write_report(report)


def _build_result(enrichment: Enrichment) -> Result:
    table, sets = enrichment.table, enrichment.sets
    counts = enrichment.summary.filter(set="positives")["sequences"]
    if "set" in table:
        parts = zip(table.group_by("set", maintain_order=True), counts, strict=True)
        lines = [f"{name}: {_describe_set(enrichment, rows, n)}" for ((name,), rows), n in parts]
    else:
        lines = [_describe_set(enrichment, table, counts[0])]
        lines += filter(None, [describe_top_factors(table, enrichment.motifs)])
        lines += [sets.template.explain_missing_pvalues()] * (not sets.testable)

    def build_sections() -> Iterator[Section]:
        from .report import build_enrichment_sections

        columns = COLUMNS | SUMMARY_COLUMNS | {"tested": COLUMNS["set"]}
        return build_enrichment_sections(
            table, enrichment.summary, enrichment.motifs, sets.controls, columns
        )

    title, conclusion = f"Motifs enriched in {sets.name}", "\n".join(lines)
    return Result(title, conclusion, table, build_sections, lambda: {"sets": enrichment.summary})


def _describe_set(enrichment: Enrichment, rows: pl.DataFrame, positive_count: int) -> str:
    """Describe the `rows` of one set; a set without a result may be too small to have one."""
    conclusion = format_conclusion(rows, enrichment.sets.template)
    if rows["independent"].count():
        return conclusion
    return f"{conclusion} {describe_small_set(rows, positive_count)}".strip()
