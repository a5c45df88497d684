"""The known motifs that patterns resemble."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from ...curation import taxa
from ...curation.similarity import find_nearest_motifs
from ...curation.taxa import Collection
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.sources import read_motifs
from ...sequences.genome import Genome

_MAX_QVALUE = 0.05
# Orthologs have nearly equal cosines, so another taxon's motif must be closer by this much.
_MIN_COSINE_GAIN = 0.05
_MATCH_DTYPES = {
    "nearest": pl.String,
    "nearest_name": pl.String,
    "similarity": pl.Float64,
    "nearest_qvalue": pl.Float64,
}


def choose_collection(
    motifs: Sequence[Motif], origins: pl.DataFrame, genome: Genome | None
) -> Collection:
    """Choose by the genome's contigs, else by the regions' contigs, else by the patterns."""
    if motifs and motifs[0].single_strand:
        return taxa.RNA_COLLECTION
    if genome is not None and (collection := taxa.identify_genome_collection(genome.contigs)):
        return collection
    contigs = origins["sequence"].str.replace(r":\d+-\d+.*", "").unique()
    return taxa.identify_collection(contigs) or _choose_by_similarity(motifs)


def _choose_by_similarity(motifs: Sequence[Motif]) -> Collection:
    """Choose the taxon whose motifs fit most seqlets clearly better than the default's do."""
    if not motifs:
        return taxa.DEFAULT_COLLECTION
    known = read_motifs("jaspar:core")
    default = Motifs(motif for motif in known if motif.metadata["taxon"] == taxa.DEFAULT_TAXON)
    best, baseline = find_nearest_motifs(motifs, known), find_nearest_motifs(motifs, default)
    is_closer = best["similarity"] - baseline["similarity"] > _MIN_COSINE_GAIN
    votes = Counter[str]()
    for motif, nearest, prefers_other in zip(motifs, best["nearest"], is_closer, strict=True):
        taxon = known[nearest].metadata["taxon"] if prefers_other else taxa.DEFAULT_TAXON
        votes[taxon] += int(motif.site_count or 1)
    taxon = votes.most_common(1)[0][0]
    if taxon == taxa.DEFAULT_TAXON:
        return taxa.DEFAULT_COLLECTION
    return Collection(taxon, "they match the patterns better than any other taxon's")


def match_motifs(motifs: Sequence[Motif], known: Motifs) -> pl.DataFrame:
    """Return each motif's nearest in `known`, and its `name` if that match is significant."""
    matches = find_nearest_motifs(motifs, known) if motifs else pl.DataFrame(schema=_MATCH_DTYPES)
    matches = matches.select(pl.col(name).cast(dtype) for name, dtype in _MATCH_DTYPES.items())
    is_significant = pl.col("nearest_qvalue") < _MAX_QVALUE
    return matches.with_columns(
        pl.col("similarity").round(4),
        name=pl.when(is_significant).then(pl.coalesce("nearest_name", "nearest")),
    )
