"""`footprints`: from ATAC-seq or DNase-seq reads to ranked sites and differences between conditions."""

import collections
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from ... import constants
from ...curation.clusters import add_cluster_column
from ...curation.taxa import DEFAULT_COLLECTION, identify_genome_collection
from ...errors import InputError, UsageError, check_range, log, warn
from ...files.output import make_file_names, open_file, write_table
from ...files.table import TableSource
from ...motifs.sources import MotifSource, Selection, read_motifs
from ...report.directory import ResultDirectory
from ...runtime.jobs import create_job
from ...runtime.public_api import public_api
from ...sequences.genome import GenomeSource, open_genome
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.regions import RegionSource
from .bias import MAX_SHIFT
from .columns import CHANGE_COLUMNS, MOTIF_COLUMNS
from .libraries import Sample, read_library
from .peaks import Peaks, read_peaks
from .report import FootprintReport
from .samples import plan_design, plan_libraries
from .sites import iter_site_batches
from .summaries import Summaries

_FILES = ("sites.parquet", "motifs.tsv", "profiles.parquet", "counts.tsv", "libraries.tsv")
_CHANGE_FILE = "differential.tsv"

type ReadSource = str | os.PathLike[str]


@public_api(MOTIF_COLUMNS)
def footprints(
    reads: ReadSource | Iterable[ReadSource],
    output: str | os.PathLike[str] | None = None,
    *,
    peaks: RegionSource,
    genome: GenomeSource,
    motifs: MotifSource | None = None,
    samples: TableSource | None = None,
    contrast: str | Iterable[str] | None = None,
    cells: TableSource | None = None,
    by: str | None = None,
    pvalue: float | None = None,
    min_mapq: int = constants.MIN_MAPQ,
    shift: str | tuple[int, int] | None = None,
    tracks: bool = False,
    select: Selection = None,
    layout: constants.Layout | None = None,
    chromosomes: Iterable[str] | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Rank motif sites by ATAC-seq or DNase-seq cuts, and compare conditions.

    Parameters
    ----------
    reads
        BAM, CRAM or fragment files, sorted or not.
    output
        A directory for the page, the ranked sites and all tables.
    peaks
        The accessible regions of all samples. Overlapping ones are merged.
    motifs
        The motifs. By default, JASPAR's for the genome's taxon.
    samples
        A table with the columns sample and condition. By default each file is a condition.
    contrast
        The conditions to compare, as "A:B" or "A:rest". By default two conditions are compared
        with each other, and each of more with the rest.
    cells
        A table of barcodes, whose column `by` groups the cells into pseudobulk samples.
    by
        The column of `cells` with the groups, or else that of `samples` with the conditions.
    min_mapq
        The lowest mapping quality of a read.
    shift
        What to add to the start and the end of a fragment to get its cuts, such as "4,-5". By
        default it is detected from the bases around the ends.
    tracks
        Also write each sample's observed and expected cuts in the peaks as bigWig.

    Returns
    -------
    polars.DataFrame
        With two or more conditions, the table of differential.tsv. Otherwise that of motifs.tsv:

        {columns}

    Examples
    --------
    >>> table = ms.footprints(
    ...     ["example:atac_treated", "example:atac_control"],
    ...     peaks="example:atac_peaks",
    ...     genome="example:genome",
    ...     motifs="jaspar:CTCF,GATA1,SP1",
    ... )
    >>> table["name"][0]
    'GATA1'
    """
    check_range("min_mapq", min_mapq, 0, 255)
    shifts = _parse_shift(shift)
    if tracks and output is None:
        raise UsageError("`tracks=True` requires `output`")
    sources = [reads] if isinstance(reads, str | os.PathLike) else list(reads)
    contrasts = [contrast] if isinstance(contrast, str) else list(contrast or ())
    plans = plan_libraries(sources, cells, by)
    sample_names, design = plan_design(plans, samples, None if cells is not None else by, contrasts)
    files = [*_FILES, *([_CHANGE_FILE] if design.contrasts else [])]
    results = None if output is None else ResultDirectory.open(output, "footprints", files)
    options = RegionOptions(
        chromosomes=chromosomes,
        strict=strict,
        skip_missing=skip_missing,
        region_format=region_format,
    )
    merged = read_peaks(peaks, open_genome(genome, aliases), options)
    notes = []
    if motifs is None:
        collection = identify_genome_collection(merged.genome.contigs) or DEFAULT_COLLECTION
        motifs, notes = collection.load_motifs(), [collection.describe()]
    selected = read_motifs(motifs, select=select, layout=layout)
    if not selected:
        raise InputError("`motifs` is empty; expected at least one motif")
    libraries = [
        read_library(plan, merged, min_mapq, shifts)
        for plan in plans
        if set(plan.sample_names) & set(sample_names)
    ]
    by_name = {sample.name: sample for library in libraries for sample in library.samples}
    summaries = Summaries(merged, [by_name[name] for name in sample_names], design)
    for sample in summaries.samples:
        if not sample.peak_counts.any():
            warn(f"the sample {sample.name} has no cuts in the peaks")
    batches = iter_site_batches(selected, merged, pvalue)
    sites = (frame for batch in batches for frame in summaries.add_batch(batch))
    if results is None:
        collections.deque(sites, maxlen=0)
    else:
        write_table(sites, results.get_path("sites.parquet"))
    clusters = add_cluster_column(selected.labels.select("motif"), selected)
    motif_table = _add_clusters(summaries.build_motif_table(), clusters, MOTIF_COLUMNS)
    changes = None
    if design.contrasts:
        changes = _add_clusters(summaries.build_change_table(), clusters, CHANGE_COLUMNS)
    library_table = pl.DataFrame([library.summarize() for library in libraries])
    profiles = pl.concat(summaries.profile_frames)
    report = FootprintReport(selected, libraries, library_table, motif_table, changes, profiles)
    conclusion = "\n".join([report.format_conclusion(), *notes])
    log.info(conclusion)
    if results is not None:
        if tracks:
            _write_tracks(results, merged, summaries.samples)
        tables = {
            "motifs.tsv": motif_table,
            "profiles.parquet": profiles,
            "counts.tsv": _build_count_table(merged, summaries.samples),
            "libraries.tsv": library_table,
            **({} if changes is None else {_CHANGE_FILE: changes}),
        }
        results.write("Footprints", conclusion, report.iter_sections(), tables=tables)
    return motif_table if changes is None else changes


def _parse_shift(shift: str | tuple[int, int] | None) -> tuple[int, int] | None:
    if shift is None:
        return None
    match = re.fullmatch(r"\(?([-+]?\d+) *[,/] *([-+]?\d+)\)?", str(shift))
    if match is None or max(abs(int(value)) for value in match.groups()) > MAX_SHIFT:
        raise UsageError(
            f"`shift={shift}` must be two integers from {-MAX_SHIFT} to {MAX_SHIFT}, such as 4,-5"
        )
    return int(match[1]), int(match[2])


def _add_clusters(
    table: pl.DataFrame, clusters: pl.DataFrame, columns: Iterable[str]
) -> pl.DataFrame:
    return table.join(clusters, on="motif", how="left", maintain_order="left").select(list(columns))


def _build_count_table(peaks: Peaks, samples: Sequence[Sample]) -> pl.DataFrame:
    counts = pl.DataFrame({sample.name: sample.peak_counts for sample in samples})
    return peaks.regions.rename({"sequence": "chrom"}).hstack(counts)


def _write_tracks(results: ResultDirectory, peaks: Peaks, samples: Sequence[Sample]) -> None:
    names, contigs = make_file_names([sample.name for sample in samples]), peaks.list_contigs()
    for sample, name in zip(samples, names, strict=True):
        for kind in ("observed", "expected"):
            with open_file(results.get_path(f"tracks/{name}.{kind}.bw")) as file:
                arguments = Path(file.name), contigs, peaks.intervals, peaks.spans
                sample.signal.write_bigwig(*arguments, kind == "expected", create_job())
