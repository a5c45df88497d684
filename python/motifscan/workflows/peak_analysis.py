"""`analyze`: enrichment, discovery and spacing in one set of peaks."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from .. import constants
from ..analysis.enrichment.collection import choose_collection
from ..analysis.enrichment.repeats import MAJORITY
from ..analysis.enrichment.score_test import Enrichment
from ..analysis.enrichment.sets import SetOptions, Sets, read_single_set
from ..analysis.spacing import api as spacings
from ..constants import Layout, Split
from ..curation.taxa import RNA_COLLECTION, Collection
from ..datasets.dataset import Dataset
from ..discovery import discover_in
from ..discovery.api import MIN_CLASS_SIZE
from ..discovery.results import make_writer
from ..errors import check_range, log, warn
from ..files.output import open_output
from ..files.table import TableSource
from ..motifs.collection import Motifs
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..report.directory import PAGE_FILE, ResultDirectory
from ..runtime import provenance
from ..runtime.docstrings import SET_PARAMETERS
from ..runtime.public_api import public_api
from ..scanning.hit_formats import write_hits
from ..scanning.hits import HitFinder, HitOptions
from ..scanning.thresholds import Cutoff
from ..scanning.weights import WeightOptions
from ..sequences.collection import Sequences
from ..sequences.formats.intervals import conform_regions
from ..sequences.genome import GenomeSource, open_genome
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource, with_open_genome
from .report import Overview
from .signals import COLUMNS, Signals

FILES = ("signals.tsv", "enrichment.tsv", "discovered.meme", "spacing.tsv", "sites.bed")
_MAX_ANCHORS, _MAX_PARTNERS = 4, 8


@public_api(
    COLUMNS,
    descriptions=SET_PARAMETERS,
    motifs="The known motifs to test: a motif file, a directory or a bundled collection. "
    "By default those of JASPAR for the taxon that the genome or the sequences indicate.",
)
def analyze(
    peaks: SequenceSource | Iterable[str],
    output: str | os.PathLike[str],
    *,
    motifs: MotifSource | None = None,
    negatives: SequenceSource | None = None,
    where: str | None = None,
    annotation: TableSource | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    count: int = constants.NEW_MOTIF_COUNT,
    whole: bool = False,
    single_strand: bool = False,
    skip_masked: bool = False,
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
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Find known and new motifs in a set of peaks, and write an HTML report with its tables.

    Parameters
    ----------
    peaks
        Regions together with `genome`, sequences with or without one, or genes together with
        `annotation`.
    output
        The directory for index.html, signals.tsv, enrichment.tsv, discovered.meme, spacing.tsv,
        sites.bed, run.json and figures/.
    count
        The number of motifs to discover; 0 disables discovery.
    single_strand
        Use only the given strand, as for RNA. The known motifs are then RNA elements by default.

    Returns
    -------
    polars.DataFrame
        A row for each independent signal, strongest first, as in signals.tsv.

        {columns}

    Examples
    --------
    >>> signals = ms.analyze("example:tp73", "results", genome="example:genome", count=1)
    >>> "TP73" in signals["factors"][0]
    True
    """
    regions = RegionOptions.from_arguments(locals())
    selection = SetOptions.from_arguments(locals())
    check_range("count", count, 0, 50)
    directory = ResultDirectory.open(output, "analyze", FILES)
    known = None if motifs is None else read_motifs(motifs, select=select, layout=layout)
    regions = with_open_genome(regions)
    min_width = constants.MIN_WIDTH if known is None else min(m.width for m in known)
    dataset = read_single_set(peaks, negatives, regions, selection, seed, min_width)
    sets, weighting = (
        Sets.from_dataset(dataset),
        WeightOptions(strand="+" if single_strand else None),
    )
    enrichment = Enrichment(known or Motifs([]), sets, weighting, Cutoff(), skip_masked)
    collection = None
    if known is None:
        collection = _choose_collection(enrichment, dataset, regions)
        enrichment = replace(
            enrichment, motifs=read_motifs(collection.load_motifs(), select=select)
        )
    _ = enrichment.table  # Test the known motifs first, to reject bad input before discovery.
    if count and (size := min(len(dataset.positives), len(dataset.negatives))) < MIN_CLASS_SIZE:
        warn(f"skipped discovery, which needs {MIN_CLASS_SIZE} sequences in each set, not {size}")
        count = 0
    discovered, seed_log10_pvalues = _discover_motifs(dataset, enrichment, count, seed)
    signals = Signals.from_enrichment(enrichment, discovered, seed_log10_pvalues)
    positives = dataset.positives.hard_mask() if skip_masked else dataset.positives
    spacing = None if single_strand else _find_spacings(signals, positives)
    overview = Overview(dataset, enrichment, collection, discovered, signals, spacing, count)
    log.info(overview.format_conclusion())
    _write_results(directory, overview, skip_masked)
    log.info(f"Open {directory.path / PAGE_FILE}")
    return signals.table


def _choose_collection(
    enrichment: Enrichment, dataset: Dataset, regions: RegionOptions
) -> Collection:
    if enrichment.weighting.strand == "+":
        return RNA_COLLECTION
    origin = dataset.positives.origin
    genome = origin.genome if origin else None
    if regions.genome is not None:
        genome = open_genome(regions.genome, regions.aliases)
    return choose_collection(enrichment.get_contrast(dataset, both_strands=True), genome)


def _discover_motifs(
    dataset: Dataset, enrichment: Enrichment, count: int, seed: int
) -> tuple[Motifs, dict[str, float]]:
    """Return the discovered motifs, and the log10 p-values of their seeds by identifier."""
    if not count:
        return Motifs([]), {}
    if enrichment.skip_masked:
        dataset = dataset.hard_mask()
    known, single_strand = enrichment.motifs, enrichment.weighting.strand == "+"
    results = discover_in(dataset, count=count, known=known, seed=seed, single_strand=single_strand)
    # Avoid duplicate identifiers: the known motifs may come from an earlier run.
    discovered = (result.motif for result in results)
    motifs = Motifs(m.replace(id=f"new_{m.id}") if m.id in known.ids else m for m in discovered)
    return motifs, dict(zip(motifs.ids, (result.log10_pvalue for result in results), strict=True))


def _find_spacings(signals: Signals, sequences: Sequences) -> spacings.Spacings | None:
    """Test the spacings between the top motifs whose sites lie outside repeats."""
    in_repeat = signals.table["repeat"] | (signals.table["repeat_fraction"] > MAJORITY)
    motifs = [
        signal.motif for signal, skip in zip(signals.items, in_repeat, strict=True) if not skip
    ]
    if not motifs:
        return None
    anchors, partners = Motifs(motifs[:_MAX_ANCHORS]), Motifs(motifs[:_MAX_PARTNERS])
    limits = constants.MAX_GAP, constants.SPACING_SCORE
    return spacings.Spacings.from_sequences(anchors, partners, sequences, *limits, mirrored=False)


def _write_results(directory: ResultDirectory, overview: Overview, skip_masked: bool) -> None:
    discovered, positives = overview.discovered, overview.dataset.positives
    make_writer(directory.get_path("discovered.meme"), False)(discovered, discovered)
    _write_sites(discovered, positives, skip_masked, directory.get_path("sites.bed"))
    no_spacings = pl.DataFrame(schema=list(spacings.COLUMNS))
    record: dict[str, object] = {"methods": overview.format_methods()}
    if overview.collection:
        name = overview.collection.name
        record |= {"collection": name, "databases": provenance.find_releases(name)}
    directory.write(
        f"Motifs in {overview.dataset.name}",
        overview.format_conclusion(),
        overview.build_sections(),
        tables={
            "signals.tsv": overview.signals.table,
            "enrichment.tsv": overview.enrichment.table,
            "spacing.tsv": overview.spacing.table if overview.spacing else no_spacings,
        },
        logos=[signal.motif for signal in overview.signals.items],
        record=record,
    )


def _write_sites(motifs: Motifs, sequences: Sequences, skip_masked: bool, path: Path) -> None:
    if not motifs:
        with open_output(path):
            return
    options = HitOptions(skip_masked=skip_masked, no_overlaps=True)
    finder = HitFinder(motifs, WeightOptions(), Cutoff(), options)
    hits = pl.concat(finder.find_hits(_parse_coordinates(sequences)))
    hits = hits.unique(["sequence", "start", "motif"], maintain_order=True)
    write_hits(hits.sort("sequence", "start", maintain_order=True), path)


def _parse_coordinates(sequences: Sequences) -> Sequences:
    """Add missing regions if all sequence names have the format of `bedtools getfasta`."""
    if sequences.regions is not None:
        return sequences
    pattern = r"^(?:.*::)?(?<sequence>[^:]+):(?<start>\d{1,12})-(?<end>\d{1,12})$"
    loci = sequences.names.str.extract_groups(pattern).struct.unnest()
    loci = loci.cast({"start": pl.Int64, "end": pl.Int64})
    lengths = loci["end"] - loci["start"]
    lengths_match = not lengths.has_nulls() and np.array_equal(lengths, sequences.lengths)
    return Sequences(sequences.core, regions=conform_regions(loci)) if lengths_match else sequences
