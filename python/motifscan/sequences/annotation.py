"""The genes of an annotation, and the lookup of genes by any of their identifiers."""

import os
from functools import cached_property

import polars as pl

from ..errors import InputError
from ..files.table import TableSource
from .formats.features import extract_tag, unescape_column
from .formats.intervals import SCHEMA, read_intervals
from .options import RegionOptions

_IDENTIFIER_TAGS = (
    *("gene_name", "gene_symbol", "Name", "gene", "locus", "standard_name"),
    *("gene_id", "ID", "locus_tag", "sequence_name", "hgnc_id", "mgi_id", "curie"),
)
_SYNONYM_TAGS = "gene_synonym|Alias|old_locus_tag"
_CROSS_REFERENCE_TAGS = "[Dd]b_?xref"
_ENTREZ_ID = pl.col("tags").str.extract(r"\b(?:GeneID|NCBI_Gene):(\d+)")
# Alternate haplotypes and patches repeat genes of the primary assembly.
_ALTERNATE_CONTIG = r"^N[TW]_|_(alt|fix|hap\d+|PATCH)$|^CHR_|^HSCHR"
# Ensembl's and RefSeq's versions, with GENCODE's suffixes; and pandas' "7157.0" for an Entrez ID.
_VERSIONED_ID = r"(?i)^(?:(ENS[A-Z]*\d+)[._].*|([NX][MR]_\d+)\.\d+|(\d+)\.0)$"

# The priorities of matches. Within each, an exact match precedes one in another letter case.
_NAME, _IDENTIFIER, _SYNONYM = 0, 1, 4
_CASE_PENALTY = 2


def read_genes(annotation: TableSource, with_ids: bool = False) -> pl.DataFrame:
    """Read the genes of a GTF, a GFF or a table of named regions, with a row per locus."""
    genes = read_intervals(annotation, RegionOptions(), with_ids=with_ids)
    if not genes["name"].count():
        label = annotation if isinstance(annotation, str | os.PathLike) else "the annotation"
        raise InputError(f"{label}: expected a GTF or GFF, but found no gene with a name")
    return genes


def _normalize_names(names: pl.Expr) -> pl.Expr:
    """Strip white space, versions, and the second half of a composite such as TP53|7157."""
    names = names.str.strip_chars().str.replace(r"^([^|]+)\|.*", "${1}")
    return names.str.replace(_VERSIONED_ID, "${1}${2}${3}")


def _extract_values(keys: str) -> pl.Expr:
    """Return all values of repeated or comma-separated attributes."""
    attributes = pl.col("tags").str.extract_all(rf'(?:^|;)\s*(?:{keys})[= ]"?[^";]+')
    values = attributes.list.eval(pl.element().str.replace(r'^[;\s]*\w+[= ]"?', ""))
    return values.list.join(",").str.split(",")


class Annotation:
    """Genes with an index of their names, identifiers, transcripts and synonyms."""

    def __init__(self, source: TableSource) -> None:
        self._source = source

    @cached_property
    def _loci(self) -> pl.DataFrame:
        optional = pl.Schema(
            {"id": pl.String(), "tags": pl.String(), "transcripts": pl.List(pl.String)}
        )
        loci = read_genes(self._source, with_ids=True)
        if 2 * (count := loci["strand"].null_count()) > len(loci):
            raise InputError(
                f"{count:,} of the {len(loci):,} genes in `annotation` have no strand, so their "
                "promoters are unknown; expected + or - in a column named strand, or in BED's sixth"
            )
        return pl.concat([loci, optional.to_frame()], how="diagonal").with_row_index("row")

    @property
    def genes(self) -> pl.DataFrame:
        """A region for each locus. Other tables refer to it by `row`, the row index."""
        return self._loci.select(list(SCHEMA))

    @cached_property
    def _index(self) -> pl.DataFrame:
        """A `key` for each identifier of each `row`, with the `priority` of an exact match."""
        references = _extract_values(_CROSS_REFERENCE_TAGS)
        accessions = references.list.eval(pl.element().str.replace("^[^:]+:", ""))
        # Of the purely numeric accessions, only Entrez IDs are used as gene identifiers.
        accessions = accessions.list.filter(pl.element().str.contains(r"\D"))
        tags = pl.concat_list(*map(extract_tag, _IDENTIFIER_TAGS), _ENTREZ_ID)
        sources = [
            (_NAME, pl.concat_list("name", "id")),
            (_IDENTIFIER, tags),
            (_IDENTIFIER, pl.col("transcripts")),
            (_SYNONYM, _extract_values(_SYNONYM_TAGS)),
            (_SYNONYM, references),
            (_SYNONYM, accessions),
        ]
        index = pl.concat(
            self._loci.select("row", key=keys, priority=priority).explode("key")
            for priority, keys in sources
        ).filter(pl.col("key") != "")
        index = index.with_columns(unescape_column(index["key"]))
        index = index.with_columns(_normalize_names(pl.col("key")))
        index = index.group_by("row", "key").agg(pl.min("priority"))
        return index.with_columns(upper_key=pl.col("key").str.to_uppercase())

    def match_names(self, names: pl.Series) -> pl.DataFrame:
        """Return a row for each distinct `name` and each locus that it may refer to.

        `is_exact` is false for a synonym or another letter case. `is_ambiguous` marks a name of
        several genes, and `is_copy` a locus on an alternate contig beside a primary one.
        """
        key = _normalize_names(pl.col("name"))
        queries = names.cast(pl.String).drop_nulls().unique().to_frame("name")
        queries = queries.with_columns(query=key, upper_key=key.str.to_uppercase())
        priority = pl.col("priority") + _CASE_PENALTY * (pl.col("key") != pl.col("query"))
        matches = queries.join(self._index, on="upper_key").with_columns(priority=priority)
        matches = matches.filter(pl.col("priority") == pl.min("priority").over("name"))
        loci = self._loci.select("sequence", "id", "tags", gene_name="name")[matches["row"]]
        gene = pl.coalesce(_ENTREZ_ID, _normalize_names(pl.coalesce("id", "gene_name")))
        is_alternate = pl.col("sequence").str.contains(_ALTERNATE_CONTIG)
        is_alternate |= pl.col("id").str.ends_with("_PAR_Y").fill_null(False)
        matches = matches.hstack(loci.select(gene=gene, is_alternate=is_alternate))
        is_copy = pl.col("is_alternate") & ~pl.col("is_alternate").all().over("name")
        matches = matches.with_columns(is_copy=is_copy).unique(["name", "row"]).sort("name", "row")
        return matches.select(
            "name",
            "row",
            "is_copy",
            is_exact=pl.col("priority") <= _IDENTIFIER,
            is_ambiguous=pl.col("gene").filter(~pl.col("is_copy")).n_unique().over("name") > 1,
        )
