"""`patterns`: the motifs that a model has learned, and their instances."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from ... import constants
from ...errors import check_range
from ...files.output import write_bytes
from ...motifs.formats import writers
from ...motifs.motif import Motif
from ...motifs.sources import MotifSource, read_motifs
from ...report.directory import ResultDirectory
from ...runtime.public_api import public_api
from ...sequences.genome import GenomeSource, open_genome
from ...sequences.options import AliasSource
from ...sequences.regions import RegionSource
from ...sequences.sources import SequenceSource, get_source_name
from . import matches, report, storage
from .inputs import AttributionSource, open_attributions
from .instances import call_instances
from .search import Pattern, find_patterns
from .significance import MIN_MEMBER_COUNT

COLUMNS = {
    "pattern": "its group and rank, as in TF-MoDISco and Fi-NeMo",
    "sign": "1 if it raises the prediction, -1 if it lowers it",
    "seqlet_count": "the number of high-scoring windows that it was fitted to",
    "log10_pvalue": "log10 p of `match_count` against `decoy_count`; null for a stored pattern",
    "nearest": "the most similar known motif",
    "nearest_name": "that motif's factor",
    "similarity": "their cosine, as in `compare`",
    "nearest_qvalue": "the q-value of that match; above 0.05 it is not significant",
    "name": "`nearest_name`, if the match is significant",
    "consensus": "the consensus of its bases",
    "instance_count": "the number of its instances",
    "region_count": "the number of regions with an instance",
    "contribution": "the sum of the scores of an average seqlet",
    "match_count": "the seqlets that match it, at its most significant cosine level",
    "decoy_count": "the same count with the scores moved to other bases of each region",
}
_FILE_NAMES = "patterns.meme", "patterns.h5", "patterns.tsv", "instances.tsv"


@public_api(COLUMNS)
def patterns(
    attributions: AttributionSource,
    output: str | os.PathLike[str] | None = None,
    *,
    sequences: SequenceSource | np.ndarray | None = None,
    regions: RegionSource | None = None,
    genome: GenomeSource | None = None,
    aliases: AliasSource = None,
    patterns: str | os.PathLike[str] | None = None,
    motifs: MotifSource | None = None,
    max_seqlets: int | None = None,
    min_similarity: float = constants.MIN_INSTANCE_SIMILARITY,
    single_strand: bool = False,
    return_instances: bool = False,
    threads: int | None = None,
) -> pl.DataFrame:
    """Find the recurring patterns in attribution maps, and every instance of them.

    Parameters
    ----------
    attributions
        An array of shape (N, 4, L), (N, L, 4) or (N, L), or an npz, npy or HDF5 file with one;
        the table of `importance`; or a model, whose importances are computed for `sequences`.
    output
        A directory for patterns.meme, patterns.h5, patterns.tsv, instances.tsv and index.html.
    sequences
        A one-hot array or its file, or sequences of any kind, unless `attributions` has them.
    regions
        One region per row, for genome coordinates. Each row is centered on its region's summit.
    genome
        The source of the bases of `regions`. Bases from another source are checked against it.
    patterns
        The HDF5 results of TF-MoDISco or of this function, to call only their instances.
    motifs
        The known motifs that name the patterns. By default, JASPAR's for the species.
    max_seqlets
        The maximum number of seqlets of each sign. The tallest are used. By default, one per 200
        bases, between 10,000 and 100,000.
    min_similarity
        The minimum cosine between a pattern and the scores of an instance.
    return_instances
        Return the instances instead: sequence, start, end, strand, pattern, coefficient,
        similarity, name and the row `index`.

    Returns
    -------
    polars.DataFrame
        A row for each pattern: the positive ones, then the negative, by descending seqlet count.

        {columns}

    Examples
    --------
    >>> ms.patterns("jaspar:MA0861.1", sequences="example:tp73")["name"][0] in ("TP73", "TP63")
    True
    """
    if max_seqlets is not None:
        check_range("max_seqlets", max_seqlets, MIN_MEMBER_COUNT)
    check_range("min_similarity", min_similarity, 0.3, 1)
    results = None if output is None else ResultDirectory.open(output, "patterns", _FILE_NAMES)
    known = None if motifs is None else read_motifs(motifs)
    stored = None if patterns is None else storage.load_patterns(Path(patterns))
    reference = None if genome is None else open_genome(genome, aliases)
    with open_attributions(attributions, sequences, regions, reference) as maps:
        all_patterns = stored or find_patterns(maps.tracks, not single_strand, max_seqlets)
        if results is not None:
            h5_path = results.get_path("patterns.h5")
            storage.write_patterns(all_patterns, maps, not single_strand, h5_path)
    instances = call_instances(maps.tracks, all_patterns, min_similarity, not single_strand)
    pattern_motifs = [p.to_motif().replace(single_strand=single_strand) for p in all_patterns]
    description = f"{len(maps.tracks):,} regions with {len(maps.tracks.codes):,} bases."
    if known is None:
        collection = matches.choose_collection(pattern_motifs, maps.origins, reference)
        known, description = collection.load_motifs(), f"{description} {collection.describe()}"
    table = _build_table(all_patterns, pattern_motifs, instances)
    table = table.hstack(matches.match_motifs(pattern_motifs, known)).select(*COLUMNS)
    instances = _locate_instances(instances, maps.origins, table)
    if results is not None:
        named = [
            m.replace(name=n or "") for m, n in zip(pattern_motifs, table["name"], strict=True)
        ]
        write_bytes("".join(writers.format_meme(named)).encode(), results.get_path("patterns.meme"))
        results.write(
            f"Patterns in {get_source_name(attributions, 'the attributions')}",
            report.format_conclusion(table, len(maps.tracks)),
            report.build_sections(table, all_patterns, known, description, COLUMNS),
            tables={"patterns.tsv": table, "instances.tsv": instances},
            logos=named,
        )
    return instances if return_instances else table


def _build_table(
    patterns: Sequence[Pattern], motifs: Sequence[Motif], instances: pl.DataFrame
) -> pl.DataFrame:
    schema = {
        "pattern": pl.String,
        "sign": pl.Int64,
        "seqlet_count": pl.Int64,
        "consensus": pl.String,
        "contribution": pl.Float32,
        "match_count": pl.Int64,
        "decoy_count": pl.Int64,
        "log10_pvalue": pl.Float32,
    }
    rows = [
        (p.id, p.sign, p.seqlet_count, motif.consensus, float(p.contributions[p.span].sum()))
        + (p.test or (None, None, None))
        for p, motif in zip(patterns, motifs, strict=True)
    ]
    counts = instances.group_by("pattern").agg(
        instance_count=pl.len(), region_count=pl.col("index").n_unique()
    )
    table = pl.DataFrame(rows, schema, orient="row")
    table = table.join(counts, on="pattern", how="left", maintain_order="left")
    return table.with_columns(pl.col("instance_count", "region_count").fill_null(0).cast(pl.Int64))


def _locate_instances(
    instances: pl.DataFrame, origins: pl.DataFrame, table: pl.DataFrame
) -> pl.DataFrame:
    """Shift the instances to their regions' coordinates, and add the patterns' names."""
    regions = origins[instances["index"]]
    named = instances.join(table.select("pattern", "name"), on="pattern", maintain_order="left")
    return named.select(
        regions["sequence"],
        pl.col("start", "end") + regions["start"],
        *("strand", "pattern", "coefficient", "similarity", "name", "index"),
    )
