"""`activity`: which motifs explain the differences between samples."""

import os
from collections.abc import Iterable

import polars as pl

from ...constants import Layout, Scale
from ...curation.clusters import Clusters
from ...errors import UsageError, check_choice, log
from ...files.table import TableSource
from ...motifs.sources import MotifSource, Selection
from ...report.directory import PAGE_FILE, ResultDirectory
from ...runtime.options import list_names
from ...runtime.public_api import public_api
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, PromoterOptions, RegionOptions
from ...sequences.sources import get_source_name
from ..count_table import CountTable
from ..design import read_design
from ..regions import MOTIFS_DESCRIPTION, choose_motifs
from .inputs import RegionValues
from .report import FILES, format_conclusion, write_results
from .results import CLUSTER_COLUMNS, ActivityResults


@public_api(CLUSTER_COLUMNS, motifs=MOTIFS_DESCRIPTION)
def activity(
    counts: TableSource,
    output: str | os.PathLike[str] | None = None,
    *,
    genome: GenomeSource,
    motifs: MotifSource | None = None,
    samples: TableSource | None = None,
    by: str | None = None,
    contrast: Iterable[str] | None = None,
    columns: Iterable[str] | None = None,
    scale: Scale | None = None,
    annotation: TableSource | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    skip_masked: bool = False,
    select: Selection = None,
    layout: Layout | None = None,
    width: int | None = None,
    chromosomes: Iterable[str] | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Estimate the activity of motifs in each sample, from a table of regions or genes by samples.

    All motifs enter one ridge regression, with width and base composition as covariates.

    Parameters
    ----------
    counts
        A file or frame with a row per region or gene and a column per sample.
    output
        The directory for index.html, clusters.tsv, motifs.tsv, regions.tsv, run.json and figures/.
    samples
        A table with the columns sample and condition, and optionally batch.
    by
        The column of `samples` with the conditions.
    contrast
        Conditions to compare, as 'A:B' or 'A:rest'. By default, with `samples`, the two
        conditions, or each against the rest. Without `samples`, each sample is a condition.
    columns
        The columns of `counts` that are samples. By default, those with numbers that do not
        describe the regions.
    scale
        Whether the values are counts, log values or log fold changes. By default it is inferred.
    annotation
        A GTF or GFF. The rows of `counts` are then genes, represented by their promoters.

    Returns
    -------
    polars.DataFrame
        A row for each sample and cluster, as in clusters.tsv: contrasts first, and the highest z
        first in each.

        {columns}

    Examples
    --------
    >>> table = ms.activity("example:counts", genome="example:genome", motifs="jaspar:GATA1,SPI1,CTCF")
    >>> table.filter(sample="erythroid_1")["name"][0]
    'GATA1'
    """
    options = RegionOptions.from_arguments(locals(), top=None, split=None, signal=None)
    promoters = PromoterOptions(upstream=upstream, downstream=downstream)
    check_choice("scale", scale or "counts", ("counts", "log", "change"))
    if annotation is None and promoters.is_requested:
        raise UsageError("`upstream` and `downstream` need `annotation`")
    directory = None if output is None else ResultDirectory.open(output, "activity", FILES)
    table = CountTable.from_source(counts, list_names(columns))
    table, design = read_design(table, samples, by, list_names(contrast))
    data = RegionValues.from_table(table, scale, annotation, promoters, options)
    del table  # Its strings take twice the memory of the values.
    clusters = Clusters(choose_motifs(motifs, data.sequences, select, layout))
    results = ActivityResults.from_values(data, design, clusters, skip_masked)
    log.info(format_conclusion(results))
    if directory is not None:
        write_results(directory, results, get_source_name(counts, "the samples"))
        log.info(f"Open {directory.path / PAGE_FILE}")
    return results.cluster_table
