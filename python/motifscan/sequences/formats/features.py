"""Batchwise reading of the genes, or the features of one type, in a GTF or GFF."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import polars as pl

from ...errors import InputError, format_list, log
from ...files.columns import STRAND
from ...files.table import Table

# GFF3 allows a Sequence Ontology accession instead of its term.
_ONTOLOGY_TERMS = {
    "SO:0000704": "gene",
    "SO:0001217": "protein_coding_gene",
    "SO:0001263": "ncRNA_gene",
    "SO:0000336": "pseudogene",
    "SO:0000673": "transcript",
    "SO:0000234": "mRNA",
    "SO:0000655": "ncRNA",
    "SO:0000253": "tRNA",
    "SO:0000252": "rRNA",
    "SO:0000147": "exon",
    "SO:0000316": "CDS",
}
# A file without any of these types is a list of sites, regardless of its type column.
_GENE_MODEL_TYPES = {"CDS", "exon", "mRNA", "transcript", "tRNA", "rRNA", "region", "chromosome"}
_COLUMNS = ("sequence", "start", "end", "name", "strand", "signal", "id", "tags")
_GENE_KEY = ("sequence", "strand", "id")
_SPAN_COLUMNS = ("start", "end", "signal", "tags", "has_gene_id")


def extract_tag(*keys: str) -> pl.Expr:
    """Return the value of the first of `keys` that the attribute column `tags` contains."""
    return pl.coalesce(
        pl.col("tags").str.extract(rf'(?:^|;)\s*{key}[= ]"?([^";]+)') for key in keys
    )


def _strip_id_prefix(ids: pl.Expr) -> pl.Expr:
    """Strip the prefixes of Ensembl, RefSeq and WormBase, and BRAKER's file numbers."""
    return ids.str.replace(r"^((?i:gene|transcript|rna)[:-]|(file_\d+_)+)", "")


# WormBase lists each gene again for the genetic map, at an estimated position.
_IS_GENE = pl.col("type").str.contains(r"^(gene|pseudogene|\w+_gene)$") & ~pl.col("is_map_marker")
_IS_TRANSCRIPT = pl.col("type").str.contains("(transcript|RNA)$")
# AUGUSTUS and BRAKER write an identifier without a key.
_BARE_ID = pl.col("tags").str.extract(r'^([^\s=;"]+);?$')
_ID = _strip_id_prefix(pl.coalesce(extract_tag("gene_id", "ID"), _BARE_ID))
_NAME = pl.coalesce(
    extract_tag("gene_name", "gene_symbol", "Name", "gene", "gene_id", "locus_tag", "ID"), _BARE_ID
)


def read_features(
    batches: Iterable[Table], feature: str | None, escaped: bool, with_ids: bool = False
) -> pl.DataFrame:
    """Return sequence, start, end, name, strand and signal, retaining only matching rows.

    With `with_ids`, genes also have `id`, their attributes in `tags`, and a list of `transcripts`.
    """
    is_selected = _IS_GENE if feature in (None, "gene") else pl.col("type") == feature
    name = _NAME
    if feature is not None and feature != "gene":
        name = pl.coalesce(extract_tag(f"{re.escape(feature)}_id"), _NAME)
    matches: list[pl.DataFrame] = []
    parts: list[pl.DataFrame] = []
    sites: list[pl.DataFrame] = []
    types: dict[str, None] = {}
    for batch in batches:
        rows = _parse_batch(batch)
        types |= dict.fromkeys(rows["type"].drop_nulls().unique(maintain_order=True))
        selected = rows.filter(is_selected).with_columns(name=name, id=_ID)
        matches.append(_copy_strings(selected.select(_COLUMNS)))
        if feature is None:
            parts.append(_collect_transcripts(rows.filter(~is_selected), selected["id"]))
            if not any(map(len, matches + parts)):
                rows = rows.with_columns(name=_NAME, id=_ID)
                sites.append(_copy_strings(rows.select(_COLUMNS)))
    table = pl.concat(matches)
    if feature in (None, "gene"):
        table = _merge_gene_parts(table, is_gff=escaped)
    if parts:
        transcripts = pl.concat(parts)
        table = _add_implicit_genes(table, transcripts, batch.label)
        if with_ids:
            ids = transcripts.group_by("id").agg(transcripts=pl.col("transcript").drop_nulls())
            table = table.join(ids, on="id", how="left", maintain_order="left")
    if table.is_empty():
        if not sites or (len(types) > 1 and types.keys() & _GENE_MODEL_TYPES):
            choices = format_list(types, 20)
            raise InputError(
                f"{batch.label}: no {feature or 'gene'}; choose `feature` from {choices}"
            )
        table = pl.concat(sites)
    table = table if with_ids else table.drop("id", "tags")
    columns = ("sequence", "name") if escaped else ()
    return table.with_columns(unescape_column(table[column]) for column in columns)


def _parse_batch(batch: Table) -> pl.DataFrame:
    start, end = batch.parse_positions("4", "start", 1) - 1, batch.parse_positions("5", "end", 1)
    is_valid = (end > start) & batch.get_strings("1").is_not_null()
    batch.validate_rows(is_valid, "expected a sequence, a start and an end after it")
    source = batch.get_strings("2")
    return pl.DataFrame(
        {
            "sequence": batch.get_strings("1"),
            "start": start,
            "end": end,
            "strand": batch.get_strings("7").cast(STRAND, strict=False),
            "signal": batch.get_floats("6"),
            "type": batch.get_strings("3").replace(_ONTOLOGY_TERMS),
            "tags": batch.get_strings("9"),
            "is_map_marker": source.str.ends_with("pmap_position").fill_null(False),
        }
    )


def _collect_transcripts(rows: pl.DataFrame, gene_ids: pl.Series) -> pl.DataFrame:
    """Merge the parts of genes into a row per transcript, with its gene's `id`.

    `has_gene_id` is false where `id` is a GFF parent, or a top-level feature's own identifier.
    """
    rows = rows.with_columns(id=_strip_id_prefix(extract_tag("gene_id")))
    has_gene_row = pl.col("id").is_in(gene_ids.implode())
    is_relevant = (~has_gene_row).fill_null(pl.col("type") == "CDS") | _IS_TRANSCRIPT
    rows = rows.filter(is_relevant).with_columns(parent=extract_tag("Parent"))
    is_top_level = pl.col("parent").is_null()
    top_level_id = extract_tag("geneID", "locus_tag", "ID")
    implied_id = pl.when(is_top_level).then(top_level_id).when(_IS_TRANSCRIPT).then("parent")
    transcript = pl.coalesce(
        extract_tag("transcript_id"), pl.when(_IS_TRANSCRIPT).then(extract_tag("ID"))
    )
    rows = rows.with_columns(
        id=pl.coalesce("id", _strip_id_prefix(implied_id)),
        transcript=_strip_id_prefix(transcript),
        has_gene_id=pl.col("id").is_not_null(),
        tags=pl.when(~has_gene_row.fill_null(False)).then("tags"),
    )
    transcripts = _merge_spans(rows.drop_nulls("id"), *_GENE_KEY, "transcript")
    return _copy_strings(transcripts.select(*_GENE_KEY, "transcript", *_SPAN_COLUMNS))


def _merge_spans(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Merge the rows with equal `keys`. Other columns come from the first row."""
    other_columns = pl.exclude(*keys, "start", "end", "signal").first()
    groups = rows.group_by(keys, maintain_order=True)
    merged = groups.agg(pl.min("start"), pl.max("end"), pl.max("signal"), other_columns)
    return merged.select(rows.columns)


def _merge_gene_parts(genes: pl.DataFrame, is_gff: bool) -> pl.DataFrame:
    """Merge the rows of a discontinuous gene: one ID in GFF, or RefSeq's `part` in GTF."""
    if not genes["id"].drop_nulls().is_duplicated().any():
        return genes
    part = extract_tag("part").cast(pl.Int64, strict=False)
    feature_id = extract_tag("ID") if is_gff else pl.when(part.is_not_null()).then("id")
    key = pl.coalesce(feature_id, pl.row_index().cast(pl.String) + ";")
    genes = genes.with_columns(key=key, part=part)
    # A later part precedes the first in a gene that is trans-spliced or spans a circular origin.
    first_start, first_strand = (
        pl.col(column).filter(pl.col("part") == 1).first().over("sequence", "key")
        for column in ("start", "strand")
    )
    offset = (pl.col("start") - first_start) * pl.when(first_strand == "-").then(-1).otherwise(1)
    is_downstream = (offset >= 0) & (pl.col("strand") == first_strand)
    genes = genes.filter(is_downstream.fill_null(True))
    return _merge_spans(genes, "sequence", "strand", "name", "key").select(_COLUMNS)


def _add_implicit_genes(genes: pl.DataFrame, transcripts: pl.DataFrame, label: str) -> pl.DataFrame:
    """Add the genes that have no gene row. Transcripts that do not overlap are separate loci."""
    if len(genes):
        transcripts = transcripts.filter("has_gene_id").join(genes, on="id", how="anti")
    transcripts = _merge_spans(transcripts, *_GENE_KEY, "transcript").with_row_index().sort("start")
    starts_locus = pl.col("start") >= pl.col("end").cum_max().shift(fill_value=0)
    transcripts = transcripts.with_columns(locus=starts_locus.cum_sum().over(_GENE_KEY))
    loci = _merge_spans(transcripts.sort("index"), *_GENE_KEY, "locus")
    if len(genes) and len(loci):
        log.info(f"{label}: added {len(loci):,} genes without a gene row, from their transcripts")
    return pl.concat([genes, loci.with_columns(name=_NAME).select(_COLUMNS)])


def _copy_strings(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the strings, because views would keep their entire batch in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def unescape_column(column: pl.Series) -> pl.Series:
    escaped = column.filter(column.str.contains("%")).unique()
    return column.replace({text: unquote(text) for text in escaped}) if len(escaped) else column
