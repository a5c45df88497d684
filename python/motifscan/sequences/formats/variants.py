"""Tables of variants: their positions, their alleles, and what they state about allele order."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from ...errors import InputError, format_list, log, warn
from ...files.table import (
    ROW_NAMES,
    Table,
    TableSource,
    concat_tables,
    infer_number_types,
    load_frame_table,
    to_column_key,
)
from .variant_layouts import (
    CONTIG_KEYS,
    END_KEYS,
    ID_KEYS,
    MAF_KEYS,
    ORDERED_PAIRS,
    POSITION_KEYS,
    RISK_KEY,
    START_KEYS,
    UNORDERED_PAIRS,
    VARIANT_PATTERN,
    VCF_KEYS,
    has_allele_columns,
    is_atsnp,
    open_variant_file,
)

# PLINK's codes for the human sex chromosomes, the pseudoautosomal regions and the mitochondrion.
_PLINK_CODES = {"23": "X", "24": "Y", "25": "X", "26": "MT", "XY": "X", "PAR1": "X", "PAR2": "X"}
_GWAS_SSF_CODES = _PLINK_CODES | {"25": "MT"}
_PROVISIONAL_KEY = "provisional_ref?"
_REF, _ALT = pl.col("ref"), pl.col("alt")


@dataclass(frozen=True)
class Variants:
    alleles: pl.DataFrame
    """A row for each alternative allele: sequence, position (from 0), id, ref and alt.

    An allele written as "-" is the empty string. `is_ordered` is whether the file states that `ref`
    is the genome's allele. `swapped`, if present, is whether `ref` is the effect allele.
    `other_columns`, if present, is a struct of the input's remaining columns.
    """
    contig_codes: dict[str, str]
    """The meaning of chromosome numbers that the genome lacks."""


def read_variants(source: TableSource, keep_columns: bool = False) -> Variants:
    """Read a table by its column names, or without them by its shape."""
    table, layout = load_frame_table(source), None
    if table is None:
        batches, layout = open_variant_file(Path(source))  # type: ignore[arg-type]
        table = concat_tables(map(_reduce_vcf_columns, batches) if layout == "VCF" else batches)
    parser = _VariantParser(table)
    alleles = parser.parse_alleles()
    unused = table.cells.drop(*parser.used_columns, ROW_NAMES, strict=False)
    if keep_columns and layout is None and unused.width:
        unused = unused if table.lines is None else infer_number_types(unused)
        alleles = alleles.with_columns(other_columns=unused.to_struct())
    kind = "effect alleles" if "swapped" in alleles else "REF and ALT"
    name = layout or parser.layout
    log.info(f"{table.label}: read as {name}, counting from {parser.base}, with {kind}")
    located = alleles.drop_nulls(["sequence", "position"])
    if count := len(alleles) - len(located):
        warn(f"{table.label}: left out {count:,} variants without a single position")
    located = located.with_columns(_ALT.fill_null(".").str.split(",")).explode("alt")
    codes = _GWAS_SSF_CODES if table.find_column("base_pair_location") else _PLINK_CODES
    return Variants(located, codes)


def _reduce_vcf_columns(table: Table) -> Table:
    """Replace INFO, which may be large, by PLINK 2's flag for a provisional REF."""
    cells = table.cells.select(c for c in table.cells if to_column_key(c.name) in VCF_KEYS[:5])
    if info := table.find_column("info"):
        is_provisional = table.cells[info].str.contains("(^|;)PR(;|$)")
        cells = cells.with_columns(is_provisional.alias(_PROVISIONAL_KEY))
    return replace(table, cells=cells)


@dataclass
class _VariantParser:
    """Parses `table`, and records the layout, the coordinate base and the columns that it used."""

    table: Table
    layout: str = "a table"
    base: int = 1
    used_columns: set[str] = field(default_factory=set)

    def _use_column(self, *keys: str) -> str | None:
        if column := self.table.find_column(*keys):
            self.used_columns.add(column)
        return column

    def _use_pair(self, pairs: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
        for pair in pairs:
            first, second = map(self.table.find_column, pair)
            if first and second:
                self.used_columns |= {first, second}
                return first, second
        return None

    def _get_alleles(self, column: str) -> pl.Series:
        """Read the raw cells, because NA is a valid allele."""
        return self.table.cells[column].cast(pl.String).str.to_uppercase()

    def parse_alleles(self) -> pl.DataFrame:
        table = self.table
        keys = set(map(to_column_key, table.cells.columns))
        if not has_allele_columns(keys):
            return self._parse_strings()
        if is_atsnp(keys):
            # atSNP's a1 is the reference allele, and its a2 the SNP allele.
            self.layout = "atSNP's table"
            names = {"snp": "pos", "a1": "other_allele", "a2": "effect_allele"}
            renamed = {table.find_column(key) or key: name for key, name in names.items()}
            self.used_columns |= set(renamed)
            self.table = table = replace(table, cells=table.cells.rename(renamed))
        ordered_pair = self._use_pair(ORDERED_PAIRS)
        alleles = self._parse_ordered(*ordered_pair) if ordered_pair else self._parse_unordered()
        contigs = table.get_strings(self._use_column(*CONTIG_KEYS) or "")
        if ordered_pair:
            is_complete = contigs.is_not_null() & alleles["ref"].is_not_null()
            table.validate_rows(is_complete, "CHROM or REF is missing")
        label = self._use_column(*ID_KEYS)
        ids = table.get_strings(label) if label else pl.lit(None, pl.String)
        if column := self._use_column(*POSITION_KEYS):
            positions = self._parse_positions(column, required=ordered_pair is not None)
        else:
            positions = self._parse_spans(alleles["ref"])
            alleles = alleles.with_columns(_REF.replace("-", ""))
        return alleles.with_columns(
            sequence=contigs.str.replace(r"\.0$", ""),
            position=positions,
            id=ids,
            alt=_ALT.replace("-", "") if ordered_pair else _ALT,
        )

    def _parse_strings(self) -> pl.DataFrame:
        """Parse identifiers such as chr1:1000:T:C or GTEx's chr1_1000_T_C_b38."""
        table = self.table
        samples = table.cells.head(100).select(pl.col(pl.String).str.contains(VARIANT_PATTERN))
        columns = [c.name for c in samples if c.any() or c.name == "variant"]
        named = table.find_column("variant_id", "variant")
        if not columns:
            raise InputError(
                f"{table.label}: variants need the columns sequence, position, ref and alt (or those "
                f"of a VCF or of summary statistics), not {format_list(table.cells.columns)}"
            )
        column = named if named is not None and named in columns else columns[0]
        if column != named and any((table.cells[c] != table.cells[column]).any() for c in columns):
            raise InputError(
                f"{table.label}: the columns {format_list(columns)} contain different variants; "
                "name one of them variant"
            )
        self.layout = "variant strings"
        self.used_columns.add(column)
        ids = table.get_strings(column)
        parts = ids.str.extract_groups(VARIANT_PATTERN).struct.unnest()
        is_valid = parts["1"].is_not_null()
        table.validate_rows(is_valid, "expected a variant such as chr1:1000:T:C", column)
        positions = replace(table, cells=parts).parse_positions("2", "position") - 1
        ref, alt = (pl.col(group).str.to_uppercase() for group in "34")
        return parts.select(
            sequence="1", position=positions, id=ids, ref=ref, alt=alt, is_ordered=True
        )

    def _parse_ordered(self, ref_column: str, alt_column: str) -> pl.DataFrame:
        """Parse REF and ALT, with the effect allele and the provisional flags of PLINK 2."""
        ref, alt = self._get_alleles(ref_column).replace(".", None), self._get_alleles(alt_column)
        alleles = pl.DataFrame({"ref": ref, "alt": alt}).with_columns(is_ordered=True)
        if to_column_key(alt_column) == MAF_KEYS[1]:
            self.layout = "MAF"
            if first := self._use_column("tumor_seq_allele1"):
                alt = alt.zip_with(alt != ref, self._get_alleles(first))
                alleles = alleles.with_columns(alt=alt)
        if column := self._use_column(_PROVISIONAL_KEY):
            is_provisional = self._get_alleles(column).is_in(["Y", "TRUE"]).fill_null(False)
            if is_provisional.any():
                alleles = alleles.with_columns(is_ordered=~is_provisional, swapped=False)
        if column := self._use_column("effect_allele", "ea", "a1"):
            effect = self._get_alleles(column)
            # PLINK 2 has a row for each tested allele of a multiallelic variant.
            is_tested = _ALT.str.split(",").list.contains(pl.lit(effect))
            tested = pl.when(is_tested).then(pl.lit(effect)).otherwise(_ALT)
            alleles = alleles.with_columns(alt=tested, swapped=effect.eq_missing(ref))
        return alleles

    def _parse_unordered(self) -> pl.DataFrame:
        """Parse the other and the effect allele, and order them where the table says how."""
        table = self.table
        if (pair := self._use_pair(UNORDERED_PAIRS)) is None:
            # The GWAS Catalog's associations give only the risk allele, as in rs123-A.
            risk = table.get_strings(self._use_column(RISK_KEY) or "").str.extract(r"-([ACGT])$")
            alleles = pl.DataFrame({"ref": risk.clear(len(risk)), "alt": risk})
            return alleles.with_columns(is_ordered=False, swapped=False)
        effect_key = to_column_key(pair[1])
        if effect_key == "allele1" and table.find_column("af_allele2", "ac_allele2"):
            # SAIGE reports the effect and the frequency of Allele2; METAL those of Allele1.
            self.layout, pair = "SAIGE's table", pair[::-1]
        other, effect = map(self._get_alleles, pair)
        alleles = pl.DataFrame({"ref": other.replace(".", None), "alt": effect})
        is_effect_ref = self._read_stated_order(is_harmonized=effect_key.startswith("hm_"))
        alleles = alleles.with_columns(swapped=is_effect_ref)
        return alleles.select(
            ref=pl.when("swapped").then(_ALT).otherwise(_REF),
            alt=pl.when("swapped").then(_REF).otherwise(_ALT),
            is_ordered=pl.col("swapped").is_not_null(),
            swapped=pl.col("swapped").fill_null(False),
        )

    def _read_stated_order(self, is_harmonized: bool) -> pl.Expr:
        """Return whether GWAS-SSF's columns state that `alt` is the reference allele, or null."""
        statements = [pl.lit(None, pl.Boolean)]
        if not is_harmonized and (column := self._use_column("ref_allele")):
            stated = pl.lit(self._get_alleles(column))
            is_effect = pl.when((stated == "EA") | (stated == _ALT)).then(True)
            statements.append(is_effect.when((stated == "OA") | (stated == _REF)).then(False))
        # The specification defines these identifiers as chromosome_position_REF_ALT.
        column = self.table.find_column("hm_variant_id" if is_harmonized else "variant_id")
        if column and (is_harmonized or self.table.find_column("base_pair_location")):
            ids = pl.lit(self._get_alleles(column)).str
            is_effect = pl.when(ids.ends_with("_" + _ALT + "_" + _REF)).then(True)
            statements.append(is_effect.when(ids.ends_with("_" + _REF + "_" + _ALT)).then(False))
        return pl.coalesce(statements)

    def _parse_positions(self, column: str, required: bool) -> pl.Series:
        table = self.table
        # Only motifscan's own tables, which are 0-based, use both of these names.
        has_sequence = table.find_column(*CONTIG_KEYS) == table.find_column("sequence")
        self.base = int(not (has_sequence and to_column_key(column) == "position"))
        if not required:
            # The GWAS Catalog lists haplotypes and interactions with several positions.
            is_multiple = pl.col(column).cast(pl.String).str.contains(r"\d(; ?| x )\d")
            cells = table.cells.with_columns(pl.when(~is_multiple).then(column))
            table = replace(table, cells=cells)
        return table.parse_positions(column, "position", required=required) - self.base

    def _parse_spans(self, ref: pl.Series) -> pl.Series:
        """Return 0-based positions from starts and ends. An insertion precedes its position."""
        table = self.table
        first, last = self._use_column(*START_KEYS) or "", self._use_column(*END_KEYS)
        if last is None and self.layout != "MAF":
            raise InputError(
                f"{table.label}: start could count from 0 or from 1; name it POS, or add the column end"
            )
        start, is_insertion = table.parse_positions(first, "start"), ref == "-"
        if last is None:
            return (start - 1).zip_with(~is_insertion, start)
        end = table.parse_positions(last, "end")
        # BED's end is the start plus the length of REF; ANNOVAR's, which is 1-based, is one less.
        difference = start + ref.str.len_bytes() - end
        votes = difference.filter(~is_insertion)
        if self.layout != "MAF":
            self.base = int(2 * votes.sum() >= len(votes))
        is_valid = (difference == self.base) | is_insertion
        table.validate_rows(is_valid, "the start and end do not span REF")
        # An insertion follows the start in MAF and ANNOVAR, and the end in BED and Ensembl's VEP.
        insertion_point = start.zip_with(start < end, end) if self.base else end
        return insertion_point.zip_with(is_insertion, start - self.base)
