"""The named layouts of region tables: their columns and their coordinate base."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..._lazy import pl
from ...files.table import Table

# Header names of each column, in order of priority.
CONTIG_KEYS = (
    *("chrom", "chr", "chromosome", "seqnames", "seqname", "seqid", "contig"),
    *("chromosome/scaffold_name", "chromosome_name", "sequence_name", "sequence"),
)
START_KEYS = (
    *("start", "chromstart", "starts", "gene_start_(bp)", "transcript_start_(bp)"),
    *("start_position", "transcript_start"),
)
END_KEYS = (
    *("end", "chromend", "stop", "ends", "gene_end_(bp)", "transcript_end_(bp)"),
    *("end_position", "transcript_end"),
)
NAME_KEYS = ("name", "region", "id", "peak_id", "peak_name")
SIGNAL_KEYS = ("signal", "signalvalue", "fold_enrichment", "score")
ADJUSTED_PVALUE_KEYS = (
    *("padj", "fdr", "adj.p.val", "p_val_adj", "pvals_adj", "p.adjust", "p_adj", "adj_pval"),
    *("qvalue", "q_value", "qval", "q.value"),
)

STRANDS = dict.fromkeys(("+", "1", "+1", "1.0", "plus", "forward", "f", "pos", "w", "watson"), "+")
STRANDS |= dict.fromkeys(("-", "-1", "-1.0", "minus", "reverse", "r", "neg", "c", "crick"), "-")
STRANDS |= {"\u2212": "-"}

REGION_PATTERN = r"^([^\s,;]+?)(?::([\d,]+)[-\u2013:]([\d,]+)|-(\d+)-(\d+)|_(\d+)_(\d+))(?:\(([-+.])\)|[:_]([-+.]))?$"
"""A region string: its contig, three notations for start and end, and two for the strand."""

type Summit = Literal["position", "offset", "offset from 1", "range", "either"]


@dataclass(frozen=True)
class RegionLayout:
    name: str
    description: str
    base: int = 0
    """The coordinate of a contig's first base. If 1, the end is inclusive."""
    fields: str = ""
    """The column names in order, for files without a header."""
    suffixes: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()
    """Space-separated sets of column names, any of which identifies the header."""
    matches_shape: Callable[[Table], bool] | None = None
    """Tests whether a headerless table has this layout's unique shape."""
    names: tuple[str, ...] = NAME_KEYS
    signals: tuple[str, ...] = SIGNAL_KEYS
    """The first of these that is not a constant placeholder is the signal."""
    summits: tuple[str, ...] = ()
    summit: Summit = "position"
    strands: Mapping[str, str] = field(default_factory=lambda: STRANDS)
    string_columns: tuple[str, ...] = ()
    """For a layout of region strings, the column to use where several contain them."""

    def matches_header(self, keys: Collection[str]) -> bool:
        return any(set(signature.split()) <= set(keys) for signature in self.signatures)


def _is_majority(condition: pl.Series) -> bool:
    """Take a majority vote, so that one invalid or missing value cannot change the layout."""
    return 2 * int(condition.fill_null(False).sum()) > condition.count()


def _is_numeric(table: Table, *columns: int) -> bool:
    return all(
        _is_majority(table.get_floats(str(c)).is_not_null() | table.get_strings(str(c)).is_null())
        for c in columns
    )


def _has_statistics(table: Table, *columns: int) -> bool:
    """Return whether `columns` are peak statistics, which unlike counts are fractional or -1."""
    masks = (table.cells[str(c)].cast(pl.String).str.contains(r"\d\.\d|\de-|^-1$") for c in columns)
    return _is_numeric(table, *columns) and any(mask.any() for mask in masks)


def _compute_lengths(table: Table) -> pl.Series:
    return table.get_floats("3") - table.get_floats("2")


def _is_narrow(table: Table) -> bool:
    if table.cells.width < 10:
        return False
    offset = table.get_floats("10")
    is_inside = _is_majority(
        (offset == offset.floor()) & offset.is_between(-1, _compute_lengths(table))
    )
    is_zero = (
        all((table.get_floats(column) == 0).all() for column in "789") and offset.n_unique() > 1
    )
    return is_inside and (_has_statistics(table, 7, 8, 9) or (is_zero and table.cells.width == 10))


def _is_idr(table: Table) -> bool:
    replicates, remainder = divmod(table.cells.width - 12, 4)
    return (
        replicates >= 0 and not remainder and _is_narrow(table) and _has_statistics(table, 11, 12)
    )


def _is_gapped(table: Table) -> bool:
    if table.cells.width != 15:
        return False
    blocks = table.get_strings("11").str.strip_chars(",").str.count_matches(",") + 1
    return _is_majority(blocks == table.get_floats("10")) and _has_statistics(table, 13, 14, 15)


def _is_macs(table: Table) -> bool:
    if table.cells.width < 7:
        return False
    return bool((table.get_floats("4") == _compute_lengths(table) + 1).all(ignore_nulls=False))


def _is_macs2(table: Table) -> bool:
    if not _is_macs(table):
        return False
    return _is_majority(
        table.get_floats("5").is_between(table.get_floats("2"), table.get_floats("3"))
    )


def _is_seacr(table: Table) -> bool:
    has_signals = table.cells.width == 6 and _is_numeric(table, 4, 5)
    return has_signals and _is_majority(table.get_strings("6").str.contains(REGION_PATTERN))


def _is_strand_fourth(table: Table) -> bool:
    if not 4 <= table.cells.width <= 5:
        return False
    cells = table.get_strings("4")
    return bool(cells.count() and cells.is_in(["+", "-", "*"]).all())


_BED = "chrom start end name score strand"
_STATISTICS = ("signalvalue", "pvalue", "qvalue", "score")

BED = RegionLayout(
    "bed", "BED3 to BED12; further columns mean nothing", 0, _BED, signals=("score",)
)
TABLE = RegionLayout(
    "table",
    "any header with a contig, a start and an end; from 1 if its `width` or `length` says so",
    fields=_BED,
    names=(*NAME_KEYS, "peak"),
    summits=("abs_summit", "summit"),
    summit="either",
)
STRING_LAYOUT = RegionLayout(
    "words",
    "a column of `chr1:100-200`, `chr1-100-200` or `chr1_100_200`",
    string_columns=("region",),
)
HOMER = RegionLayout(
    "homer",
    "HOMER's peak files, with strands 0 and 1 too",
    1,
    "peakid chr start end strand peak_score",
    signatures=("peakid chr start end",),
    names=("peakid",),
    signals=("findpeaks_score", "peak_score", "normalized_tag_count", "stat"),
    strands=STRANDS | {"0": "+", "1": "-"},
)
GTF = RegionLayout("gtf", "genes, or the rows of `--feature`", 1, suffixes=(".gtf",))
GFF3 = RegionLayout("gff3", "likewise, with escapes undone", 1, suffixes=(".gff3", ".gff"))

# In the order in which signatures and shapes are tested.
_LAYOUTS = (
    RegionLayout(
        "motifscan",
        "its own tables of regions",
        signatures=("sequence start end name strand signal summit",),
        summits=("summit",),
    ),
    RegionLayout(
        "gappedPeak",
        "ENCODE's, from MACS's `--broad`",
        0,
        f"{_BED} thickstart thickend itemrgb blockcount blocksizes blockstarts signalvalue pvalue qvalue",
        (".gappedpeak",),
        matches_shape=_is_gapped,
        signals=_STATISTICS,
    ),
    RegionLayout(
        "idr",
        "IDR's output for narrowPeak files",
        0,
        f"{_BED} signalvalue pvalue qvalue peak",
        matches_shape=_is_idr,
        signals=_STATISTICS,
        summits=("peak",),
        summit="offset",
    ),
    RegionLayout(
        "narrowPeak",
        "ENCODE's, from MACS, SPP and others",
        0,
        f"{_BED} signalvalue pvalue qvalue peak",
        (".narrowpeak", ".regionpeak"),
        ("signalvalue peak", "pvalue qvalue peak score", "fc _log10p _log10q relsummit"),
        _is_narrow,
        signals=("fc", *_STATISTICS),
        summits=("relsummit", "peak"),
        summit="offset",
    ),
    RegionLayout(
        "broadPeak",
        "ENCODE's",
        0,
        f"{_BED} signalvalue pvalue qvalue",
        (".broadpeak",),
        matches_shape=lambda table: (
            table.cells.width == 9 and not _is_macs(table) and _has_statistics(table, 7, 8, 9)
        ),
        signals=_STATISTICS,
    ),
    RegionLayout(
        "macs",
        "the `_peaks.xls` of MACS 2 and 3",
        1,
        "chr start end length abs_summit pileup pvalue fold_enrichment qvalue name",
        signatures=("length pileup fold_enrichment",),
        matches_shape=_is_macs2,
        summits=("abs_summit",),
    ),
    RegionLayout(
        "macs14",
        "that of MACS 1.4",
        1,
        "chr start end length summit tags pvalue fold_enrichment fdr",
        signatures=("length summit tags",),
        summits=("summit",),
        summit="offset from 1",
    ),
    RegionLayout(
        "codebook",
        "the Codebook study's peaks",
        0,
        "chrom start end abs_summit pileup pvalue fold_enrichment qvalue name",
        summits=("abs_summit",),
    ),
    RegionLayout(
        "seacr",
        "SEACR's, with the summit amid the stretch of highest signal",
        0,
        "chrom start end total_signal max_signal max_signal_region",
        signatures=("total_signal max_signal_region",),
        matches_shape=_is_seacr,
        signals=("total_signal",),
        summits=("max_signal_region",),
        summit="range",
    ),
    HOMER,
    RegionLayout(
        "saf",
        "featureCounts' annotation and counts",
        1,
        "geneid chr start end strand",
        (".saf",),
        ("geneid chr start end strand",),
        names=("geneid",),
    ),
    RegionLayout(
        "fimo",
        "FIMO's hits",
        1,
        "motif_id motif_alt_id sequence_name start stop strand score",
        signatures=("sequence_name start stop",),
        names=("motif_id", "pattern_name"),
    ),
    RegionLayout(
        "biomart",
        "Ensembl's BioMart, and R's biomaRt",
        1,
        signatures=(
            "chromosome/scaffold_name",
            "gene_start_(bp)",
            "chromosome_name start_position",
            "chromosome_name transcript_start",
        ),
        names=(
            "gene_name",
            "external_gene_name",
            "hgnc_symbol",
            "gene_stable_id",
            "ensembl_gene_id",
        ),
    ),
    RegionLayout(
        "bioconductor",
        "a GRanges saved as a table, as by DiffBind and ChIPseeker",
        1,
        "seqnames start end width strand",
        signatures=("seqnames start end",),
        summits=("abs_summit", "summit"),
        summit="either",
    ),
    RegionLayout(
        "bed4-strand",
        "BED3 and a strand",
        0,
        "chrom start end strand score",
        matches_shape=_is_strand_fourth,
    ),
    BED,
    TABLE,
    STRING_LAYOUT,
    RegionLayout(
        "seurat",
        "Seurat's `FindAllMarkers` on peaks, which are in `gene`",
        signatures=("pct.1 pct.2 cluster gene",),
        string_columns=("gene",),
    ),
    RegionLayout(
        "signac",
        "the `query_region` of Signac's `ClosestFeature`, or the `peak` of its `Links`",
        signatures=("query_region closest_region", "seqnames gene peak zscore"),
        string_columns=("query_region", "peak"),
    ),
    GTF,
    GFF3,
)
LAYOUTS = {layout.name.lower(): layout for layout in _LAYOUTS}
