"""The sequences of the rows of a count matrix, and the motifs to test in them."""

import polars as pl

from ..constants import Layout
from ..curation import taxa
from ..errors import InputError, log
from ..motifs.collection import Motifs
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..sequences.collection import Sequences
from ..sequences.options import RegionOptions
from ..sequences.sources import fetch_windows, validate_region_lengths

MIN_REGION_COUNT = 100
MAX_MOTIF_COUNT = 6000
_MIN_WIDTH = 20
MOTIFS_DESCRIPTION = (
    "A motif file, a directory or a bundled collection. By default, JASPAR's motifs for the "
    "taxon of `genome`."
)


def fetch_regions(label: str, regions: pl.DataFrame, options: RegionOptions) -> Sequences:
    """Fetch `regions`. The result's `regions` are those that remain, with all their columns."""
    if len(regions):
        sequences = fetch_windows(regions, options, options.partition)
        validate_region_lengths(sequences, _MIN_WIDTH)
        if (region_count := len(sequences)) >= MIN_REGION_COUNT:
            return sequences
    else:
        region_count = 0
    raise InputError(
        f"{label}: {region_count} regions have counts; expected at least {MIN_REGION_COUNT}"
    )


def get_regions(sequences: Sequences) -> pl.DataFrame:
    assert sequences.regions is not None
    return sequences.regions


def choose_motifs(
    source: MotifSource | None, sequences: Sequences, select: Selection, layout: Layout | None
) -> Motifs:
    """Read `source`, or else the bundled collection for the genome of `sequences`."""
    if source is None:
        assert sequences.origin is not None
        collection = taxa.identify_genome_collection(sequences.origin.genome.contigs)
        collection = collection or taxa.DEFAULT_COLLECTION
        log.info(collection.describe())
        source = collection.load_motifs()
    motifs = read_motifs(source, select=select, layout=layout)
    if len(motifs) > MAX_MOTIF_COUNT:
        raise InputError(
            f"`motifs` has {len(motifs):,} motifs; the limit is {MAX_MOTIF_COUNT:,}. Merge similar "
            "ones with the command cluster"
        )
    return motifs
