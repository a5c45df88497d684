"""The independent signals in a set of peaks, among known and newly discovered motifs together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from .. import constants
from ..analysis.enrichment import score_test
from ..analysis.enrichment.factors import Factors
from ..analysis.enrichment.forward_selection import ALPHA, get_log10_alpha
from ..analysis.enrichment.repeats import MAJORITY
from ..analysis.enrichment.score_test import Enrichment
from ..analysis.sites import Sites
from ..curation.naming import get_family
from ..curation.similarity import find_nearest_motifs
from ..motifs.collection import Motifs
from ..motifs.elements import get_element_class, load_elements
from ..motifs.motif import Motif
from ..motifs.sources import read_motifs
from ..motifs.stack import compute_cosine_matrix

CENTER_RADIUS = 25
_TESTED_COLUMNS = ("tested_positives_fraction", "tested_negatives_fraction", "tested_fold")
COLUMNS = {
    "motif": "the motif that describes the signal best",
    "factors": "every known motif that fits; a motif cannot tell a factor from its relatives",
    "source": "known, discovered, or both if a discovered motif is like an enriched known one",
    "positives_fraction": "the fraction of positives with a site, as `scan` finds them",
    "negatives_fraction": "that of the negatives",
    "fold": "the first over the second",
    "log10_pvalue": "of the adjusted test; for a discovered motif, that of its seed or of a known motif like it",
    "central_fraction": f"the fraction of its tested sites within {CENTER_RADIUS} bases of the summit or middle",
    "repeat": "whether it only marks a repeat, at no fixed distance from the summit",
    "family": "the factors' family, or the name of a consensus element such as the TATA box",
    **{name: score_test.COLUMNS[name] for name in (*_TESTED_COLUMNS, "central_z", "signal_z")},
    "rank_score": "orders the rows, as in `enrich`; a discovered motif's is reduced for overfitting",
    "repeat_fraction": "the fraction of its tested sites whose flanks resemble another site's",
    "nearest_name": "for a motif that no known one fits: the most similar of the tested motifs",
    "similarity": "their cosine, as `compare` has it",
    "nearest_qvalue": "of that match; above 0.05 it may well be chance",
}
_ANNOTATION_SCHEMA = {
    **dict.fromkeys(["factors", "source", "family", "nearest_name"], pl.String),
    **dict.fromkeys(["log10_pvalue", "central_fraction", "repeat_fraction"], pl.Float64),
    **dict.fromkeys(["similarity", "nearest_qvalue"], pl.Float64),
}
# All of JASPAR has a chance match for many motifs at the usual cosine of 0.7. A short motif's match
# is never significant among so many, but it is not new if a known one is nearly identical.
_MIN_HOMOLOG_COSINE, _IDENTICAL_COSINE = 0.75, 0.85
_MIN_REPLACEMENT_RATIO = 1.2


@dataclass(frozen=True)
class Match:
    """The known motif that is most similar to a discovered one."""

    motif: Motif
    cosine: float
    qvalue: float

    @classmethod
    def from_collection(cls, query: Motif, known: Motifs) -> Self:
        row = find_nearest_motifs([query], known).row(0, named=True)
        return cls(known[row["nearest"]], row["similarity"], row["nearest_qvalue"])


@dataclass(frozen=True)
class Signal:
    motif: Motif
    """Named by the label of its factors."""
    sites: Sites
    """In the distinct positives, at the tested cut-off."""
    z: float
    """Corrected for overfitting."""
    source: str
    log10_pvalue: float | None
    factors: Factors
    nearest: Match | None = None
    """Among the tested motifs, if none fits."""
    homolog: Match | None = None
    """A close match in all of JASPAR, if none of the tested motifs fits."""

    def duplicates(self, other: Signal) -> bool:
        factors, other_factors = self.factors, other.factors
        if factors.label and factors.label == other_factors.label:
            return True
        if factors.family and factors.family == other_factors.family:
            cosine = compute_cosine_matrix([self.motif], [other.motif]).item()
            if cosine >= constants.CLUSTER_SIMILARITY:
                return True
        smaller_count = min(len(self.sites), len(other.sites))
        return self.sites.count_overlaps(other.sites) > MAJORITY * smaller_count

    def to_row(self) -> dict[str, Any]:
        nearest, homolog = self.nearest, self.homolog
        return {
            "factors": ", ".join(self.factors.names) or None,
            "source": self.source,
            "family": get_family(homolog.motif) if homolog else self.factors.family,
            "log10_pvalue": self.log10_pvalue,
            "central_fraction": self.sites.test_distances(0, CENTER_RADIUS)[0],
            "repeat_fraction": self.sites.compute_repeat_fraction(),
            "nearest_name": nearest and nearest.motif.factor,
            "similarity": nearest and nearest.cosine,
            "nearest_qvalue": nearest and nearest.qvalue,
        }


@dataclass(frozen=True)
class Signals:
    table: pl.DataFrame
    items: list[Signal]
    """One for each row of `table`."""

    @classmethod
    def from_enrichment(
        cls, enrichment: Enrichment, discovered: Motifs, seed_log10_pvalues: Mapping[str, float]
    ) -> Self:
        """Repeat the forward selection on the discovered and the independent known motifs."""
        is_enriched = pl.col("independent").is_not_null() & (pl.col("z") > 0)
        known, known_table = _add_elements(enrichment)
        known_ids = known_table.filter(is_enriched)["motif"]
        candidates = Motifs([*discovered, *(known[label] for label in known_ids)])
        result = (
            enrichment.run_tests(candidates, discovered.ids) if candidates else enrichment.result
        )
        # Markers of a repeat come last, whatever their score.
        rows = result.table.filter(is_enriched).sort("repeat", "independent")
        annotator = _Annotator(known, known_table, discovered, seed_log10_pvalues)
        signals = [
            annotator.annotate(candidates[label], z, result.sites[label])
            for label, z in rows.select("motif", "z").rows()
        ]
        representatives = _merge_duplicates(signals)
        signals = [signals[index] for index in representatives.values()]
        # A representative takes the rank of the first of its duplicates.
        rank_scores = rows["rank_score"][list(representatives)]
        annotations = pl.DataFrame([signal.to_row() for signal in signals], _ANNOTATION_SCHEMA)
        table = rows[list(representatives.values())].with_columns(rank_scores, *annotations)
        return cls(table.select(list(COLUMNS)), signals)


def _merge_duplicates(signals: list[Signal]) -> dict[int, int]:
    """Map the first index of each group of duplicates to the index of its representative.

    Duplicates are variants of one family's motif, or have mostly the same sites. The first
    represents them, unless it is a fragment of a later motif that is clearly more enriched.
    """
    representatives: dict[int, int] = {}
    for index, signal in enumerate(signals):
        duplicates = (
            key for key, kept in representatives.items() if signal.duplicates(signals[kept])
        )
        first = next(duplicates, index)
        if first == index or signal.z > _MIN_REPLACEMENT_RATIO * signals[representatives[first]].z:
            representatives[first] = index
    return representatives


def _add_elements(enrichment: Enrichment) -> tuple[Motifs, pl.DataFrame]:
    """Return the known motifs and their table, with the significant elements of their taxon."""
    known, table = enrichment.motifs, enrichment.table
    if enrichment.weighting.strand == "+" or any(map(get_element_class, known)):
        return known, table
    taxa = {motif.metadata.get("taxon") for motif in known}
    elements = load_elements(taxa.pop() if len(taxa) == 1 else None)
    elements = Motifs(element for element in elements if element.id not in known.ids)
    if not elements:
        return known, table
    rows = enrichment.run_tests(elements).table
    # Without p-values, the short list already demands a large excess.
    passes = pl.col("log10_pvalue").fill_null(-np.inf) < get_log10_alpha(len(known) + len(elements))
    rows = rows.with_columns(independent=pl.when(passes).then("independent"))
    return Motifs([*known, *elements]), pl.concat([table, rows])


@dataclass(frozen=True)
class _Annotator:
    known: Motifs
    known_table: pl.DataFrame
    discovered: Motifs
    seed_log10_pvalues: Mapping[str, float]

    def annotate(self, motif: Motif, z: float, sites: Sites) -> Signal:
        is_discovered = motif.id in self.seed_log10_pvalues
        if is_discovered:
            z = float(score_test.correct_overfitting(z, motif.width))
        factors = Factors.from_motif(motif, z, self.known, self.known_table)
        named = motif.replace(name=factors.label or "")
        if not is_discovered:
            cosines = compute_cosine_matrix([motif], self.discovered)
            source = "both" if (cosines >= constants.CLUSTER_SIMILARITY).any() else "known"
            log10_pvalue = self.known_table.filter(motif=motif.id)["log10_pvalue"].item()
            return Signal(named, sites, z, source, log10_pvalue, factors)
        log10_pvalue = self._get_unbiased_log10_pvalue(motif, factors)
        if factors.label:
            return Signal(named, sites, z, "both", log10_pvalue, factors)
        return Signal(
            named, sites, z, "discovered", log10_pvalue, factors, *self._find_matches(motif)
        )

    def _get_unbiased_log10_pvalue(self, motif: Motif, factors: Factors) -> float | None:
        """Use the seed or a known motif, because the motif was fitted to these sequences."""
        if self.known_table["log10_pvalue"].has_nulls():
            return None
        ids = [match.id for match in (factors.element, *factors.motifs) if match]
        rows = self.known_table.filter(pl.col("motif").cast(pl.String).is_in(ids))
        return min([self.seed_log10_pvalues[motif.id], *rows["log10_pvalue"]])

    def _find_matches(self, motif: Motif) -> tuple[Match | None, Match | None]:
        """Return the nearest tested factor, and a close match in all of JASPAR."""
        tested = Motifs(known for known in self.known if not get_element_class(known))
        if not tested:
            return None, None
        nearest = Match.from_collection(motif, tested)
        if motif.single_strand:
            return nearest, None
        homolog = Match.from_collection(motif, read_motifs("jaspar:core"))
        min_cosine = _MIN_HOMOLOG_COSINE if homolog.qvalue < ALPHA else _IDENTICAL_COSINE
        return nearest, homolog if homolog.cosine >= min_cosine else None
