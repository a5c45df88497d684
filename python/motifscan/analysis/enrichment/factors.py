"""The family and the factors whose known motifs fit an enriched motif."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import polars as pl

from ... import constants
from ...curation.naming import derive_group_name, get_family
from ...motifs.collection import Motifs
from ...motifs.elements import get_element_class
from ...motifs.motif import Motif
from ...motifs.stack import compute_cosine_matrix

# A similar motif fits with this fraction of the z-score; a nearly identical one needs only `_MIN_Z`.
_MIN_Z_FRACTION, _IDENTICAL_COSINE, _MIN_Z = 0.4, 0.85, 2
# The best motif's family fits at a lower cosine, as do the most enriched motifs of the whole table.
_MIN_FAMILY_COSINE = 0.55
# An element names the signal if it has this fraction of the best factor's z-score.
_MIN_ELEMENT_Z_FRACTION = 0.85
# The label is made from up to this many factors that have this fraction of the best one's z-score.
_MAX_LABEL_COUNT, _MIN_LABEL_FRACTION = 6, 0.75
_MIN_FAMILY_FRACTION = 2 / 3


@dataclass(frozen=True)
class Factors:
    """The known motifs that are similar to one motif and enriched with it, best first."""

    motifs: list[Motif]
    label: str | None = None
    """A short name, such as FOX or TATA box; None if nothing fits."""
    family: str | None = None
    """The TFClass family of the best factors if they agree on one, else `label`."""
    element: Motif | None = None
    """The consensus element that explains the motif as well as any factor does."""

    @classmethod
    def from_motif(cls, motif: Motif, z: float, known: Motifs, table: pl.DataFrame) -> Self:
        """Match `motif`, whose z-score is `z`. `table` has the `z` of each motif in `known`."""
        rows = _list_matches(motif, z, known, table)
        is_similar = pl.col("cosine") >= constants.CLUSTER_SIMILARITY
        factors = rows.filter(is_similar, ~pl.col("is_element"))
        min_z = _MIN_ELEMENT_Z_FRACTION * max(factors["z"], default=0)
        elements = rows.filter(is_similar, "is_element", pl.col("z") >= min_z)
        if len(elements):
            element = known[elements["motif"][0]]
            factors = factors.filter(pl.col("z") >= _MIN_ELEMENT_Z_FRACTION * elements["z"][0])
            return cls(
                [known[label] for label in factors["motif"]], element.name, element.name, element
            )
        if factors.is_empty():
            return cls([])
        is_strong = pl.col("z") >= _MIN_LABEL_FRACTION * factors["z"][0]
        is_relative = (
            pl.col("family").eq_missing(factors["family"][0]) & pl.col("family").is_not_null()
        )
        is_top = pl.col("z") >= _MIN_LABEL_FRACTION * max(table["z"])
        relatives = rows.filter(~is_similar, ~pl.col("is_element"), is_top | is_relative)
        factors = pl.concat([factors, relatives])
        best = factors.filter(is_strong)
        best = (best if len(best) > 1 else factors.filter(is_strong | is_relative)).head(
            _MAX_LABEL_COUNT
        )
        label = derive_group_name([known[id].factor for id in best["motif"]])
        # Similar motifs can belong to several families, and then none is named.
        family, count = Counter(best["family"]).most_common(1)[0]
        family = family if count >= _MIN_FAMILY_FRACTION * len(best) else None
        return cls([known[id] for id in factors["motif"]], label, family or label)

    @property
    def names(self) -> list[str]:
        """Each factor once. A dimer is omitted if a subunit's own motif fits."""
        names: dict[str, str] = {}
        for motif in self.motifs:
            names.setdefault(motif.factor.upper(), motif.factor)
        monomers = {key for key in names if "::" not in key}
        return [
            name
            for key, name in names.items()
            if key in monomers or not monomers >= set(key.split("::"))
        ]

    def describe(self) -> str:
        """Return a noun phrase; `label` must not be None."""
        if self.element:
            return f"the {self.element.name}, {get_element_class(self.element)}"
        suffix = " or a relative" if self.label in self.names and self.names[1:] else ""
        suffix += f" (family: {self.family})" if self.family != self.label else ""
        return f"the motif of {self.label}{suffix}"

    def describe_factors(self) -> str:
        """Return a sentence with every factor, or "" if `describe` names the only one."""
        if self.names in ([], [self.label]):
            return ""
        return f"Factors whose motifs fit it: {', '.join(self.names)}."


def _list_matches(motif: Motif, z: float, known: Motifs, table: pl.DataFrame) -> pl.DataFrame:
    """Return the enriched motifs of `known` that are at least distantly similar, best first."""
    rows = pl.DataFrame(
        {
            "motif": known.ids,
            "cosine": compute_cosine_matrix([motif], known)[0],
            "family": pl.Series([get_family(match) for match in known], dtype=pl.String),
            "is_element": [get_element_class(match) is not None for match in known],
        }
    )
    rows = rows.join(table.select(pl.col("motif").cast(pl.String), "z"), on="motif")
    cosine, known_z = pl.col("cosine"), pl.col("z")
    is_identical = (cosine >= _IDENTICAL_COSINE) & (known_z > _MIN_Z)
    rows = rows.filter(
        is_identical | (known_z >= _MIN_Z_FRACTION * z), cosine >= _MIN_FAMILY_COSINE
    )
    rows = rows.with_columns(fit=cosine * known_z)
    return rows.sort(pl.col("motif") == motif.id, "fit", "motif", descending=True)
