"""The default collection of known motifs, chosen by the taxon of a genome."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from ..motifs import elements
from ..motifs.collection import Motifs
from ..motifs.sources import read_motifs

DEFAULT_TAXON = "vertebrates"
BACTERIA, RNA = "bacteria", "RNA"
# Lengths of one or two chromosomes of common assemblies. They identify a genome under any names.
_CHROMOSOME_LENGTHS = {
    "vertebrates": {
        *(249_250_621, 248_956_422, 248_387_328, 63_025_520, 64_444_167),  # Human
        *(197_195_432, 195_471_971, 195_154_279),  # Mouse
        59_578_282,  # Zebrafish
    },
    "insects": {23_011_544, 23_513_712},  # Drosophila melanogaster
    "nematodes": {15_072_423, 15_072_434},  # Caenorhabditis elegans
    "plants": {30_427_671, 43_270_923},  # Arabidopsis thaliana, rice
    "fungi": {1_531_933, 1_531_919, 5_579_133},  # Budding and fission yeast
    BACTERIA: {4_641_652, 4_639_675, 4_215_606, 4_411_532},  # E. coli, B. subtilis, M. tuberculosis
}
# Chromosome names, without "chr" and in upper case, that only one taxon uses together.
_CHROMOSOME_NAMES = (
    ("insects", {"2L", "2R", "3L", "3R"}),
    ("plants", {"1", "PT"}),
    ("plants", {"1", "C", "M"}),
    ("vertebrates", {"1", "19", "X"}),
    ("vertebrates", {"1", "19", "Z"}),
)


@dataclass(frozen=True)
class Collection:
    """The default known motifs of a taxon, and the evidence for that taxon."""

    taxon: str
    reason: str

    @property
    def is_jaspar(self) -> bool:
        """False for RNA and bacteria, which JASPAR does not cover."""
        return self.taxon not in (BACTERIA, RNA)

    @property
    def name(self) -> str:
        return f"jaspar:{self.taxon}" if self.is_jaspar else f"consensus elements of {self.taxon}"

    def load_motifs(self) -> Motifs:
        return read_motifs(self.name) if self.is_jaspar else elements.load_elements(self.taxon)

    def describe(self) -> str:
        return f"Known motifs: {self.name}, because {self.reason}."


DEFAULT_COLLECTION = Collection(DEFAULT_TAXON, "nothing points to another taxon")
RNA_COLLECTION = Collection(RNA, "JASPAR's factors bind double-stranded DNA")


def identify_collection(names: Iterable[str], lengths: Iterable[int] = ()) -> Collection | None:
    """Return the collection for chromosomes with these names and lengths, if they identify it."""
    unique_lengths = set(lengths)
    unique_names = {name.upper().removeprefix("CHR") for name in names}
    taxa = [taxon for taxon, known in _CHROMOSOME_LENGTHS.items() if known & unique_lengths]
    taxa += [taxon for taxon, required in _CHROMOSOME_NAMES if required <= unique_names]
    return Collection(taxa[0], f"the chromosomes are those of {taxa[0]}") if taxa else None


def identify_genome_collection(contigs: pl.DataFrame) -> Collection | None:
    """Return the collection for `Genome.contigs`, if they identify it."""
    return identify_collection(contigs["sequence"], contigs["length"])
