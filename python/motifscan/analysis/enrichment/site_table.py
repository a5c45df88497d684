"""`save_sites`: the regions or genes behind each independent motif."""

import polars as pl

from ...scanning.thresholds import Thresholds
from ...sequences.collection import Sequences
from ..sites import Sites
from .score_test import Enrichment

SCHEMA = pl.Schema(
    {
        "set": pl.String,
        "motif": pl.String,
        "name": pl.String,
        "region": pl.String,
        "sequence": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "strand": pl.String,
        "score": pl.Float64,
    }
)


def build_site_table(enrichment: Enrichment) -> pl.DataFrame:
    """List the best site of each independent motif in each positive that has one, best first.

    In a trend test, the sequences of both halves are listed.
    """
    table, parts = enrichment.table.drop_nulls("independent"), [SCHEMA.to_frame()]
    is_multiple = "set" in table
    for dataset, _ in enrichment.sets.iter_datasets():
        rows = (table.filter(set=dataset.name) if is_multiple else table).sort("independent")
        if rows.is_empty():
            continue
        motifs = [enrichment.motifs[label] for label in rows["motif"]]
        thresholds = Thresholds(motifs, enrichment.weighting, enrichment.cutoff)
        sequences = dataset.positives if dataset.trend is None else dataset.sequences
        all_sites = Sites.from_thresholds(thresholds, sequences, enrichment.skip_masked)
        for motif, sites in zip(motifs, all_sites, strict=True):
            labels = {"set": dataset.name, "motif": motif.id, "name": motif.name}
            part = _list_sites(sites, sequences).with_columns(
                pl.lit(value, pl.String).alias(column) for column, value in labels.items()
            )
            parts.append(part.select(list(SCHEMA)).cast(SCHEMA))
    return pl.concat(parts) if is_multiple else pl.concat(parts).drop("set")


def _list_sites(sites: Sites, sequences: Sequences) -> pl.DataFrame:
    names = sequences.get_names(sites.records)
    if sequences.regions is None:
        loci = pl.DataFrame({"region": names, "sequence": names}).with_columns(start=0)
    else:
        region = pl.coalesce("name", pl.lit(names))
        loci = sequences.regions[sites.records].select("sequence", "start", region=region)
    start = pl.col("start") + pl.Series(sites.starts)
    strand = pl.Series(["+", "-"])[sites.is_minus_strand.astype(int)]
    table = loci.with_columns(
        start=start, end=start + sites.width, strand=strand, score=pl.Series(sites.scores)
    )
    return table.sort("score", descending=True, maintain_order=True)
