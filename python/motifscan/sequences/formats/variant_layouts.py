"""The column names and shapes of variant tables, and their detection in a text file."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ... import _core
from ...errors import InputError
from ...files.table import ROW_NAMES, Row, Table, TextTable, clear_repeated_titles
from ...runtime.jobs import create_job

CONTIG_KEYS = (
    *("hm_chrom", "chrom", "chr", "chromosome", "chr_id", "chr_name"),
    *("seqnames", "contig", "sequence"),
)
POSITION_KEYS = (
    *("hm_pos", "pos", "position", "bp", "base_pair_location"),
    *("chr_pos", "genpos", "chr_position", "variant_pos", "ps"),
)
START_KEYS = ("start", "start_position")
END_KEYS = ("end", "end_position")
ID_KEYS = (
    *("id", "rsid", "snp", "snps", "variant_id", "markername", "markerid", "marker_id", "snpid"),
    *("dbsnp_rs", "rs", "name"),
)
RISK_KEY = "strongest_snp_risk_allele"
MAF_KEYS = ("reference_allele", "tumor_seq_allele2")
ORDERED_PAIRS = (
    ("ref", "alt"),
    ("reference", "alternate"),
    ("ref_allele", "alt_allele"),
    ("reference_allele", "alternate_allele"),
    ("reference_allele", "alternative_allele"),
    MAF_KEYS,
)
"""REF and ALT columns, where REF is declared to match the genome."""
UNORDERED_PAIRS = (
    ("hm_other_allele", "hm_effect_allele"),
    ("other_allele", "effect_allele"),
    ("non_effect_allele", "effect_allele"),
    ("nea", "ea"),
    ("oa", "ea"),
    ("a2", "a1"),
    ("a0", "a1"),
    ("allele0", "allele1"),
    ("allele2", "allele1"),
    ("allelea", "alleleb"),
)
"""The other allele and the effect allele, either of which may be the genome's."""
VCF_KEYS = ["chrom", "pos", "id", "ref", "alt", "qual", "filter", "info"]
VARIANT_PATTERN = r"(?i)^([^\s,;]+?)[:_-](\d+)[:_-]([ACGTN]+)[:_/>-]([ACGTN]+)(?:_b\d+)?$"

# A VCF may have a column for each of a million samples.
_MAX_LINE = 100_000_000
_CELL_PATTERNS = {
    "n": r"\d[\d.e+]*",
    "b": "(?i)[ACGTN]+|-",
    "p": "(?i)[ACGTN]+|[-0.DI]|<.*>",
    "a": r"(?i)[ACGTN,*.-]+|.*[<\[\]].*",
    "w": VARIANT_PATTERN,
    "x": ".*",
}
# Headerless layouts, keyed by the types of their first cells: number (n), bases (b), PLINK's allele
# (p), any allele (a), variant string (w) or anything (x).
_SHAPES = {
    "xxnnpb": ("PLINK's bim", "chrom id morgans pos a1 a2"),
    "xnnbb": ("BED with alleles", "chrom start end ref alt id"),
    "xnxba": ("VCF", "chrom pos id ref alt"),
    "xxnnpp": ("PLINK's bim", "chrom id morgans pos a1 a2"),
    "xnnw": ("BED with variants as names", "chrom start end variant"),
    "xnba": ("a position and its alleles", "chrom pos ref alt id"),
    "w": ("variant strings", "variant"),
}


def is_atsnp(keys: Collection[str]) -> bool:
    """Return whether `keys` are atSNP's, whose column snp is the position."""
    return {"snpid", "a1", "a2", "chr", "snp"} <= set(keys) and set(POSITION_KEYS).isdisjoint(keys)


def has_allele_columns(keys: set[str]) -> bool:
    has_position = not keys.isdisjoint((*POSITION_KEYS, *START_KEYS)) or is_atsnp(keys)
    has_alleles = any(keys >= set(pair) for pair in ORDERED_PAIRS + UNORDERED_PAIRS)
    return has_position and not keys.isdisjoint(CONTIG_KEYS) and (has_alleles or RISK_KEY in keys)


def open_variant_file(path: Path) -> tuple[Iterator[Table], str | None]:
    """Return the batches of `path`, and the name of its layout unless the header determines it."""
    if path.is_file() and _core.Input(path, create_job()).read(3, create_job()) == b"BCF":
        raise InputError(f"{path}: this is BCF; convert it with `bcftools view`")
    file = TextTable(path, math.inf, _MAX_LINE)
    for row in file.iter_candidates():
        is_comment = file.head[row.line_index].startswith("#")
        if has_allele_columns(set(row.keys)) or _precedes_strings(file, row):
            return _read_with_header(file, row)
        for kinds, (layout, names) in _SHAPES.items():
            if _matches_shape(row.cells, kinds) and not is_comment:
                _reject_preceding_row(file, row, len(kinds), layout)
                columns = names.split()
                return file.read_batches(row, columns, truncate=True, skip_comments=True), layout
    line = next((index + 1 for index, line in file.head.items() if line[0] != "#"), None)
    if line is None:
        raise InputError(f"{path}: neither a #CHROM line nor any variant")
    raise InputError(f"{path}, line {line}: expected CHROM, POS, ID, REF and ALT, or a header")


def _precedes_strings(file: TextTable, row: Row) -> bool:
    """Return whether `row` is the header of a table with a column of variant strings."""
    if len(row.cells) < 2 or not any(re.search("variant|snp|marker|^id$", k) for k in row.keys):
        return False
    below = [other.cells for other in file.sample_rows(row)]
    matching = [c for c in below if len(c) - len(row.cells) in (0, 1) and _has_string(c)]
    return bool(matching) and not _has_string(row.cells)


def _has_string(cells: Sequence[str]) -> bool:
    return any(re.match(VARIANT_PATTERN, cell) for cell in cells[:100] if len(cell) < 1000)


def _read_with_header(file: TextTable, header: Row) -> tuple[Iterator[Table], str | None]:
    first, keys = header.advance_line(), header.keys
    # PLINK 2's pvar omits QUAL and FILTER if they are empty.
    if keys[:5] == VCF_KEYS[:5] and set(keys[5:6]) <= set(VCF_KEYS):
        titles = header.cells[: keys.index("info") + 1 if "info" in keys else 5]
        return file.read_batches(first, titles, truncate=True, skip_comments=True), "VCF"
    # ANNOVAR's last title, Otherinfo, covers any number of columns.
    truncate = keys[-1].startswith("otherinfo")
    titles = [ROW_NAMES] * (file.has_row_names(header) and not truncate) + header.cells
    titles = clear_repeated_titles(titles, (*CONTIG_KEYS, *POSITION_KEYS, "ref", "alt"))
    return file.read_batches(first, titles, truncate=truncate, skip_comments=True), None


def _reject_preceding_row(file: TextTable, row: Row, min_width: int, layout: str) -> None:
    """Reject a malformed variant or an unknown header on the line before `row`."""
    indices = [i for i, line in file.head.items() if i < row.line_index and line[0] != "#"]
    if indices and len(cells := file.split_line(indices[-1], row.separator).cells) >= min_width > 1:
        location = f"{file.path}, line {indices[-1] + 1}"
        if cells[0] == row.cells[0] or any(cell.isdigit() for cell in cells):
            raise InputError(f"{location}: expected a variant as in the row below")
        if layout != "VCF":
            raise InputError(f"{location}: expected the column names CHROM, POS, REF and ALT")


def _matches_shape(cells: Sequence[str], kinds: str) -> bool:
    matches = (
        re.fullmatch(_CELL_PATTERNS[kind], cell) for cell, kind in zip(cells, kinds, strict=False)
    )
    return len(cells) >= len(kinds) and all(matches)
