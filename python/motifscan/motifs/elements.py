"""Consensus elements that are no sequence-specific transcription factor's motif.

The patterns are the textbook consensus sequences, model-labelled.
"""

from .collection import Motifs
from .formats import iupac
from .motif import Motif

_CORE, _POL_III = "a core promoter element", "an RNA polymerase III promoter element"
_EUKARYOTES = (
    ("TATA box", "STATAWAWR", _CORE),
    ("A box", "TRGCNNAGTNGG", _POL_III),
    ("B box", "GGTTCGANTCC", _POL_III),
)
_ELEMENTS = {
    "insects": (
        *_EUKARYOTES,
        ("DRE", "WATCGATW", _CORE),
        ("initiator", "TCAGTYK", _CORE),
        ("DPE", "GCGWKCGGTTS", _CORE),
        ("MTE", "CSARCSSAACGS", _CORE),
        ("TCT motif", "YYCTTTYY", _CORE),
        ("Ohler motif 1", "YGGTCACACTR", _CORE),
        ("Ohler motif 6", "YRGTATWTTT", _CORE),
        ("Ohler motif 7", "CAKCNCTR", _CORE),
    ),
    "plants": (*_EUKARYOTES, ("Y patch", "CYTCYYCCYC", _CORE)),
    "bacteria": (
        ("-10 box", "TGNTATAAT", _CORE),
        ("-35 box", "TTGACA", _CORE),
        ("Shine-Dalgarno sequence", "AAGGAGG", "a ribosome binding site"),
    ),
    "RNA": (
        ("UG repeat", "TGTGTGTG", "an RNA element"),
        ("CA repeat", "CACACACA", "an RNA element"),
        ("U tract", "TTTTTTT", "an RNA element"),
        ("pyrimidine tract", "TCTTCTCT", "an RNA element"),
        ("AU-rich element", "TATTTATT", "an RNA element"),
        ("polyadenylation signal", "AATAAA", "an RNA element"),
        ("5' splice site", "AGGTRAGT", "an RNA element"),
        ("3' splice site", "YYYYYYNCAGG", "an RNA element"),
        ("Pumilio response element", "TGTANATA", "an RNA element"),
        ("RBFOX element", "TGCATG", "an RNA element"),
        ("Quaking response element", "ACTAAY", "an RNA element"),
        ("m6A consensus", "GGACT", "an RNA element"),
    ),
}


def load_elements(taxon: str | None) -> Motifs:
    """Load the elements of a JASPAR taxon, of "bacteria" or of "RNA"; by default of eukaryotes."""
    return Motifs(_build_element(*element) for element in _ELEMENTS.get(taxon or "", _EUKARYOTES))


def get_element_class(motif: Motif) -> str | None:
    """Return a phrase such as "a core promoter element", or None if `motif` is no element."""
    return motif.metadata.get("element")


def _build_element(name: str, pattern: str, element_class: str) -> Motif:
    # Without the pattern's metadata, a mismatch lowers the score instead of excluding the site.
    [motif] = iupac.parse_motifs([pattern])
    return motif.replace(id=name.replace(" ", "_"), name=name, metadata={"element": element_class})
