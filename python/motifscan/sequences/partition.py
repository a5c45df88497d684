"""Genome partitions, which restrict both regions and their negatives."""

import zlib
from dataclasses import dataclass

from .._lazy import pl
from ..constants import Split
from ..errors import format_list

BLOCK_LENGTH = 100_000
# Sex chromosomes, organelles, and the unplaced and alternative contigs of an assembly.
_EXCLUDED_CONTIGS = r"(?i)^([XYZWMC]|Pt|Mito|MtDNA|EBV|U)$|^Un|_(random|alt|fix|hap\d*)$|Het$|^(GL|KI|JH|KZ|MU)\d{6}"
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN_NUMERALS = {"X" * (n // 10) + _ROMAN_UNITS[n % 10]: str(n) for n in range(1, 30)}


def normalize_contig[Name: (str, pl.Expr)](name: Name) -> Name:
    """Strip the "chr" prefix in any letter case, and map "MT" to "M"."""
    if not isinstance(name, str):
        return name.str.replace("(?i)^chr", "").replace("MT", "M")
    stripped = name[3:] if name[:3].lower() == "chr" else name
    return "M" if stripped == "MT" else stripped


@dataclass(frozen=True)
class GenomePartition:
    """A set of chromosomes or its complement, and a train/test split. The default is everything."""

    chromosomes: tuple[str, ...] = ()
    split: Split | None = None
    is_complement: bool = False

    def filter_regions(self, regions: pl.DataFrame) -> pl.DataFrame:
        """Return the regions in this partition."""
        contig = normalize_contig(pl.col("sequence"))
        if self.chromosomes:
            is_listed = contig.is_in(
                normalize_contig(pl.lit(pl.Series(self.chromosomes))).implode()
            )
            regions = regions.filter(is_listed != self.is_complement)
        if self.split:
            regions = regions.filter(_is_training(regions) == (self.split == "train"))
        return regions

    def count_excluded(self, regions: pl.DataFrame) -> int:
        """Count the regions that belong to neither the training nor the test split."""
        return _is_training(regions).null_count() if self.split else 0

    def __str__(self) -> str:
        chromosomes = (
            f" {'outside' if self.is_complement else 'on'} {format_list(self.chromosomes)}"
        )
        suffixes = {"train": " on the training side", "test": " on the test side", None: ""}
        return (chromosomes if self.chromosomes else "") + suffixes[self.split]


def _is_training(regions: pl.DataFrame) -> pl.Series:
    """Return whether each region is in the training split; null if it is in neither split.

    The result depends only on names and coordinates, so all files of a genome are split equally.
    Codebook trains on odd autosomes and tests on even ones. Unnumbered contigs, such as scaffolds
    or a bacterial chromosome, are divided into alternating blocks.
    """
    contig = normalize_contig(pl.col("sequence"))
    names = regions.select(contig.unique()).to_series()
    checksums = [zlib.crc32(name.encode()) for name in names]
    phases = contig.replace_strict(names, checksums, return_dtype=pl.Int64)
    number = contig.replace(_ROMAN_NUMERALS).str.extract(r"^(\d{1,3})[A-Za-z]?$").cast(pl.Int64)
    first, last = pl.col("start") // BLOCK_LENGTH, (pl.col("end") - 1) // BLOCK_LENGTH
    block = pl.when(last <= first).then(first + phases)
    is_odd = pl.coalesce(number, block) % 2 == 1
    return regions.select(pl.when(~contig.str.contains(_EXCLUDED_CONTIGS)).then(is_odd)).to_series()
