"""Validating variants against the genome and extracting their sequence contexts."""

import numpy as np
import polars as pl

from .. import _core
from ..errors import format_list, log, warn
from ..files.table import TableSource
from ..sequences.collection import Sequences
from ..sequences.formats.variants import Variants, read_variants
from ..sequences.genome import Genome
from ..sequences.partition import normalize_contig
from .allele_order import (
    ALT,
    IS_SNV,
    OFFSET,
    POSITION,
    REF,
    anchor_empty_alleles,
    matches_genome,
    reorder_alleles,
    slice_genome,
    validate_assembly,
)

type VariantSource = TableSource

MAX_ALLELE_LENGTH = 10_000
# The maximum distance that an indel is shifted within a repeat, in either direction.
MAX_INDEL_SHIFT = 200

_CHUNK_SIZE = 20_000
_REF_MISMATCH = "with a REF that differs from the genome"


def load_alleles(
    vcf: VariantSource,
    genome: Genome,
    flank: int,
    skip_missing: bool = False,
    keep_columns: bool = False,
) -> tuple[pl.DataFrame, Sequences]:
    """Return the alleles that can be scored, and the genomic context of each.

    An allele's `inserted` replaces the interval `first` to `last` of the context with index
    `context`, which starts at the genomic position `origin`. With `keep_columns`, the struct
    `other_columns` has the input's remaining columns, if there are any.
    """
    variants = read_variants(vcf, keep_columns)
    max_length = pl.max_horizontal(pl.col("ref", "alt").str.len_bytes()).cast(pl.Int64)
    is_indel = REF.str.len_bytes() != ALT.str.len_bytes()
    padding = flank + 1 + pl.when(is_indel).then(MAX_INDEL_SHIFT).otherwise(0)
    alleles = _decode_contigs(variants, genome).with_columns(origin=(POSITION - padding).clip(0))
    alleles = alleles.with_row_index("context")
    end = POSITION + max_length.clip(0, MAX_ALLELE_LENGTH) + padding
    core, lengths = genome.fetch(alleles.select("sequence", start="origin", end=end))
    bases = _to_uppercase(core)
    alleles = alleles.with_columns(bases=bases, has_contig=lengths.is_not_null())
    alleles = anchor_empty_alleles(alleles)
    if not alleles["is_ordered"].all():
        alleles = reorder_alleles(alleles)
    is_dna = pl.all_horizontal(pl.col("ref", "alt").str.contains("^[ACGTN]+$")).fill_null(False)
    is_order_unknown = pl.col("swapped").is_null() if "swapped" in alleles else pl.lit(False)
    problems = {
        "on a sequence that the genome lacks": ~pl.col("has_contig"),
        "symbolic, missing or not DNA": ~is_dna,
        f"longer than {MAX_ALLELE_LENGTH:,} bases": max_length > MAX_ALLELE_LENGTH,
        "the same as REF": REF == ALT,
        _REF_MISMATCH: ~matches_genome(REF),
        "indels that are ambiguous without a REF column, as the genome has both alleles": is_order_unknown,
    }
    problem = pl.coalesce(pl.when(mask).then(pl.lit(text)) for text, mask in problems.items())
    alleles = alleles.with_columns(problem=problem)
    _report_skipped(alleles, skip_missing)
    valid = alleles.filter(pl.col("problem").is_null())
    normalized = _normalize_alleles(valid).drop("bases", "has_contig", "problem", "is_ordered")
    return normalized, _substitute_ambiguous_ref(valid, bases, core)


def _decode_contigs(variants: Variants, genome: Genome) -> pl.DataFrame:
    """Rename chromosome codes such as 23, unless the genome has an autosome with such a number."""
    codes, names = variants.contig_codes, variants.alleles["sequence"].unique()
    coded = [name for name in names if normalize_contig(name) in codes]
    if not coded or genome.has_any_contig(list(codes)):
        return variants.alleles
    keys = {name: normalize_contig(name) for name in coded}
    decoded = {name: name.replace(key, codes[key]) for name, key in keys.items()}
    return variants.alleles.with_columns(pl.col("sequence").replace(decoded))


def _to_uppercase(core: _core.Sequences) -> pl.Series:
    """Convert in chunks, because Python strings double the memory use."""
    starts = range(0, max(len(core), 1), _CHUNK_SIZE)
    chunks = (core.to_strings(start, min(start + _CHUNK_SIZE, len(core))) for start in starts)
    return pl.concat(pl.Series(chunk, dtype=pl.String).str.to_uppercase() for chunk in chunks)


def _substitute_ambiguous_ref(
    alleles: pl.DataFrame, bases: pl.Series, core: _core.Sequences
) -> Sequences:
    """Return the contexts, with REF substituted where the genome has an ambiguous base."""
    length = REF.str.len_bytes()
    ambiguous = alleles.filter(slice_genome(length) != REF)
    if ambiguous.is_empty():
        return Sequences(core)
    context = pl.col("bases").str
    patched = context.head(OFFSET) + REF + context.slice(OFFSET + length)
    return Sequences(bases.scatter(ambiguous["context"], ambiguous.select(patched).to_series()))


def _report_skipped(alleles: pl.DataFrame, skip_missing: bool) -> None:
    """Warn of skipped alleles, or raise if too many REF alleles differ from the genome."""
    problem = pl.col("problem")
    location = pl.format("{}:{}", "sequence", POSITION + 1).first()
    groups = alleles.drop_nulls("problem").group_by("problem", maintain_order=True)
    rows = groups.agg(pl.len(), location).rows()
    summary = format_list(f"{count:,} {reason} (such as {where})" for reason, count, where in rows)
    total, valid_count = len(alleles), alleles["problem"].null_count()
    if not skip_missing:
        comparable = alleles.filter(problem.is_null() | (problem == _REF_MISMATCH))
        validate_assembly(comparable, f"Of {total:,} alleles there are {summary}")
    if summary:
        warn(f"{total - valid_count:,} of {total:,} alleles were not scored: {summary}")
    log.info(f"Scoring {valid_count:,} alleles")


def _normalize_alleles(alleles: pl.DataFrame) -> pl.DataFrame:
    """Add the columns `first`, `last` and `inserted`, equal for equivalent representations."""
    last = OFFSET + REF.str.len_bytes()
    alleles = alleles.with_columns(first=OFFSET, last=last, inserted=ALT)
    non_snvs = alleles.with_row_index().filter(~IS_SNV)
    if non_snvs.is_empty():
        return alleles
    rows = non_snvs.select("bases", "first", "ref", "alt").iter_rows()
    edits = [_normalize_edit(*row) for row in rows]
    columns = zip(("first", "last", "inserted"), zip(*edits, strict=True), strict=True)
    return alleles.with_columns(
        alleles[name].scatter(non_snvs["index"], list(values)) for name, values in columns
    )


def _normalize_edit(bases: str, start: int, ref: str, alt: str) -> tuple[int, int, str]:
    """Trim the bases common to both alleles, and extend an indel over its enclosing repeat."""
    suffix_length = _count_common_prefix(ref[::-1], alt[::-1])
    ref, alt = ref[: len(ref) - suffix_length], alt[: len(alt) - suffix_length]
    prefix_length = _count_common_prefix(ref, alt)
    ref, alt, start = ref[prefix_length:], alt[prefix_length:], start + prefix_length
    if ref and alt:
        return start, start + len(ref), alt
    unit, end = ref or alt, start + len(ref)
    before = bases[max(start - MAX_INDEL_SHIFT, 0) : start]
    after = bases[end : end + MAX_INDEL_SHIFT]
    repeated = unit * (MAX_INDEL_SHIFT // len(unit) + 1)
    left = _count_common_prefix(before[::-1], repeated[::-1])
    right = _count_common_prefix(after, repeated)
    return start - left, end + right, before[len(before) - left :] + alt + after[:right]


def _count_common_prefix(first: str, second: str) -> int:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def build_allele_sequences(
    alleles: pl.DataFrame, contexts: Sequences, is_alt: bool, flank: int
) -> Sequences:
    """Build the reference or alternative alleles, with `flank` bases on each side."""
    records, first, last = (alleles[key].to_numpy() for key in ("context", "first", "last"))
    start, end = np.maximum(first - flank, 0), np.minimum(last + flank, contexts.lengths[records])
    if not is_alt:
        return contexts.extract_subsequences(records, start, end)
    before = pl.Series(list(contexts.extract_subsequences(records, start, first)), dtype=pl.String)
    after = pl.Series(list(contexts.extract_subsequences(records, last, end)), dtype=pl.String)
    return Sequences(before + alleles["inserted"] + after)
