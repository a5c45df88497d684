"""Comparing alleles with the genome: which of two is REF, and whether the assembly is right."""

import polars as pl

from ..alphabet import IUPAC
from ..errors import InputError, warn

REF, ALT, POSITION = pl.col("ref"), pl.col("alt"), pl.col("position")
OFFSET = POSITION - pl.col("origin")
IS_SNV = (REF.str.len_bytes() == 1) & (ALT.str.len_bytes() == 1)

# Fewer SNVs could all have the same order by chance, as in a table of major and minor alleles.
_MIN_SNVS_FOR_ORDER = 100
# Random inserted bases equal the following bases of the genome with a probability of 4^-length.
_MIN_DECISIVE_LENGTH = 10
# Pairs of a count and a fraction of mismatches, either of which is evidence of another assembly.
# There, 75% of single bases differ from REF and 50% from both alleles.
_MISMATCH_LIMITS = ((3, 0.2), (10, 0.1))
# A VCF writes an ambiguous base of the genome as the first base of its IUPAC code.
_FIRST_BASES = {code: bases[0] for code, bases in IUPAC.items() if 1 < len(bases) < 4}


def slice_genome(length: pl.Expr, shift: int = 0) -> pl.Expr:
    return pl.when(OFFSET + shift >= 0).then(pl.col("bases").str.slice(OFFSET + shift, length))


def matches_genome(allele: pl.Expr, shift: int = 0) -> pl.Expr:
    bases = slice_genome(allele.str.len_bytes(), shift).str.replace_many(_FIRST_BASES)
    return (bases == allele).fill_null(False)


def anchor_empty_alleles(alleles: pl.DataFrame) -> pl.DataFrame:
    """Add the preceding base to both alleles of an indel with an empty allele, as in a VCF."""
    is_empty = ((REF == "") | (ALT == "")).fill_null(False)
    if not alleles.select(is_empty.any()).item():
        return alleles
    has_prefix = is_empty & (POSITION > 0)
    prefix = pl.when(has_prefix).then(slice_genome(pl.lit(1), -1)).otherwise(pl.lit(""))
    # At the start of a contig, a VCF appends the following base instead.
    following = pl.col("bases").str.slice(REF.str.len_bytes(), 1)
    suffix = pl.when(is_empty & ~has_prefix).then(following).otherwise(pl.lit(""))
    return alleles.with_columns(
        ref=prefix + REF + suffix, alt=prefix + ALT + suffix, position=POSITION - has_prefix
    )


def reorder_alleles(alleles: pl.DataFrame) -> pl.DataFrame:
    """Make the genome's allele REF where the file does not say which it is.

    `swapped` becomes null for an indel whose order cannot be determined.
    """
    alleles = alleles.with_columns(REF.fill_null(slice_genome(pl.lit(1))))
    ref_matches, alt_matches = matches_genome(REF), matches_genome(ALT)
    # The shorter allele of a deletion matches the genome too.
    is_ambiguous = ref_matches & alt_matches & (REF != ALT) & ~pl.col("is_ordered")
    decisive = alleles.filter(IS_SNV, ref_matches != alt_matches, ~pl.col("is_ordered"))
    fraction = decisive.select(alt_matches.mean()).item()
    if len(decisive) >= _MIN_SNVS_FOR_ORDER and not 0.01 < fraction < 0.99:
        is_alt_ref = pl.lit(fraction > 0.5)
    else:
        extra_length = ALT.str.len_bytes().cast(pl.Int64) - REF.str.len_bytes()
        is_long = extra_length.abs() >= _MIN_DECISIVE_LENGTH
        is_alt_ref = pl.when(is_long).then(extra_length > 0)
        if count := alleles.select((is_ambiguous & is_long).sum()).item():
            warn(
                f"read {count:,} indels as deletions because the genome has their longer allele; "
                "a tandem duplication looks the same, so add the columns REF and ALT to be certain"
            )
    needs_swap = alt_matches & ~ref_matches & ~pl.col("is_ordered")
    needs_swap = pl.when(is_ambiguous).then(is_alt_ref).otherwise(needs_swap)
    return alleles.with_columns(
        ref=pl.when(needs_swap).then(ALT).otherwise(REF),
        alt=pl.when(needs_swap).then(REF).otherwise(ALT),
        swapped=pl.col("swapped") ^ needs_swap,
    )


def validate_assembly(alleles: pl.DataFrame, summary: str) -> None:
    """Raise if so many REF alleles differ that those which match may do so by chance."""
    count = len(alleles) - alleles.select(matches_genome(REF).sum()).item()
    limits = (*_MISMATCH_LIMITS, (2, 1.0))
    if any(count >= minimum and count >= part * len(alleles) for minimum, part in limits):
        raise InputError(
            f"{_diagnose_mismatches(alleles)} {summary}. `skip_missing` scores the other alleles"
        )


def _diagnose_mismatches(alleles: pl.DataFrame) -> str:
    """Describe an offset or allele swap under which 90% of `alleles` match the genome, if any."""
    for shift, remedy in {1: "add 1 to them", -1: "subtract 1 from them"}.items():
        is_match = matches_genome(REF, shift) | (matches_genome(ALT, shift) & ~pl.col("is_ordered"))
        if alleles.select(is_match.mean()).item() >= 0.9:
            return f"the positions are off by one (0-based versus 1-based); {remedy}."
    if alleles.select((matches_genome(REF) | matches_genome(ALT)).mean()).item() >= 0.9:
        return (
            "REF and ALT are swapped: the second allele is the genome's. "
            "Name the columns effect_allele and other_allele to have them reordered."
        )
    return "`genome` may be the wrong assembly, or the alleles may be on the minus strand."
