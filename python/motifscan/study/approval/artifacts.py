"""Detection of likely artifacts: motifs that win for many unrelated factors on one platform.

Members of a family also share a motif, so factors count as unrelated only if another platform, an
external motif or the known collection shows that they bind different motifs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from ...curation.clusters import Clusters
from ...errors import format_list
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.stack import SIMILAR_COSINE, compute_cosine_matrix
from ..sheets import ModelEntry
from .agreement import add_works_column

MIN_UNRELATED = 3
_TOP_LEARNED_COUNT = 3

type ArtifactReasons = dict[tuple[str, str], str]
"""The reason for each artifact, by factor and motif ID."""


def find_likely_artifacts(
    tests: pl.DataFrame,
    entries: Sequence[ModelEntry],
    known: Motifs | None,
    exempt: Collection[str],
) -> ArtifactReasons:
    """Return the reason for each likely artifact. `tests` is from `compare_with_controls`."""
    entries = [entry for entry in entries if entry.model.has_sites]
    references = _collect_references(entries, known)
    reasons: ArtifactReasons = {}
    # Repeat, because removing one artifact can reveal another.
    while True:
        search = _ArtifactSearch.from_tests(tests, entries, references, exempt)
        if not (new_reasons := dict(search.find_artifacts())):
            return reasons
        reasons |= new_reasons
        entries = [entry for entry in entries if (entry.factor, entry.model.id) not in new_reasons]
        flagged = pl.DataFrame(list(new_reasons), ["factor", "motif"], orient="row")
        tests = tests.join(flagged, on=["factor", "motif"], how="anti")


def _collect_references(
    entries: Sequence[ModelEntry], known: Motifs | None
) -> dict[str, list[Motif]]:
    """Return each factor's references: `known` motifs of its name, and its unshared external ones."""
    by_name = defaultdict(list)
    for motif in known or ():
        by_name[motif.factor.casefold()].append(motif)
    references = {entry.factor: list(by_name[entry.factor.casefold()]) for entry in entries}
    id_counts = Counter(entry.model.id for entry in entries)
    for entry in entries:
        if not entry.sources and id_counts[entry.model.id] == 1:
            references[entry.factor].append(entry.model.weight_matrices[0])
    return references


class _MotifUse(NamedTuple):
    """A motif, used for one factor on one platform."""

    factor: str
    platform: str
    motif: str


@dataclass
class _ArtifactSearch:
    entries: Sequence[ModelEntry]
    references: Mapping[str, Sequence[Motif]]
    exempt: Collection[str]
    matrices: Mapping[str, Motif]
    tested: set[_MotifUse]
    working: set[_MotifUse]
    winners: list[_MotifUse]
    winners_by_factor: Mapping[str, list[_MotifUse]]

    @classmethod
    def from_tests(
        cls,
        tests: pl.DataFrame,
        entries: Sequence[ModelEntry],
        references: Mapping[str, Sequence[Motif]],
        exempt: Collection[str],
    ) -> Self:
        matrices = {entry.model.id: entry.model.weight_matrices[0] for entry in entries}
        passed = add_works_column(tests).filter("works")
        winners = _select_winners(passed, entries)
        by_factor = defaultdict(list)
        for winner in winners:
            by_factor[winner.factor].append(winner)
        tested, working = _collect_uses(tests), _collect_uses(passed)
        return cls(entries, references, exempt, matrices, tested, working, winners, by_factor)

    def find_artifacts(self) -> Iterator[tuple[tuple[str, str], str]]:
        for platform, recurring, winners in self._find_recurring_motifs():
            unrelated = self._find_unrelated_factors(winners)
            if not unrelated:
                continue
            reason = (
                f"is a likely artifact: such a motif wins on {platform} "
                f"for the unrelated factors {format_list(unrelated, 5)}"
            )
            for use in self._find_similar_uses(recurring, platform):
                if use.factor in unrelated or not self._is_supported(use):
                    yield (use.factor, use.motif), reason

    def _find_recurring_motifs(self) -> Iterator[tuple[str, Motif, list[_MotifUse]]]:
        """Yield the platform, medoid and one winner per factor of each cluster of winning motifs."""
        for platform in sorted({winner.platform for winner in self.winners}):
            winners = [winner for winner in self.winners if winner.platform == platform]
            clusters = _cluster_motifs([self.matrices[winner.motif] for winner in winners])
            for members in clusters:
                by_factor = {winners[i].factor: winners[i] for i in reversed(members)}
                if len(by_factor) >= MIN_UNRELATED:
                    medoid = self.matrices[winners[members[0]].motif]
                    yield platform, medoid, list(by_factor.values())

    def _find_unrelated_factors(self, winners: Sequence[_MotifUse]) -> list[str]:
        """Return the factors that bind a different motif, if enough do to indicate an artifact."""
        candidates = {use.factor: self._find_alternative_motif(use) for use in winners}
        alternatives = {factor: motif for factor, motif in candidates.items() if motif}
        supported = [w for w in winners if w.factor not in alternatives and self._is_supported(w)]
        # In a large family, a few swapped labels must not flag the family's motif.
        if len(alternatives) <= len(supported):
            return []
        cluster_count = len(_cluster_motifs(list(alternatives.values())))
        return sorted(alternatives) if cluster_count >= MIN_UNRELATED else []

    def _find_alternative_motif(self, use: _MotifUse) -> Motif | None:
        """Return a different motif that the factor binds, if there is evidence of one."""
        if self._is_confirmed(use):
            return None
        for winner in self.winners_by_factor[use.factor]:
            transferred = use._replace(platform=winner.platform)
            if transferred in self.tested and transferred not in self.working:
                return self.matrices[winner.motif]
        references = self.references[use.factor]
        return references[0] if references and not self._works_on_other_platform(use) else None

    def _is_supported(self, use: _MotifUse) -> bool:
        return self._is_confirmed(use) or self._works_on_other_platform(use)

    def _is_confirmed(self, use: _MotifUse) -> bool:
        cosines = compute_cosine_matrix([self.matrices[use.motif]], self.references[use.factor])
        return use.factor in self.exempt or bool((cosines >= SIMILAR_COSINE).any())

    def _works_on_other_platform(self, use: _MotifUse) -> bool:
        platforms = {winner.platform for winner in self.winners_by_factor[use.factor]}
        platforms.discard(use.platform)
        return any(use._replace(platform=platform) in self.working for platform in platforms)

    def _find_similar_uses(self, recurring: Motif, platform: str) -> list[_MotifUse]:
        """Return the motifs similar to `recurring` that win on `platform` or were learned on it."""
        learned = (
            _MotifUse(entry.factor, platform, entry.model.id)
            for entry in self.entries
            if any(source.platform == platform for source in entry.sources)
        )
        uses = sorted({*learned, *(w for w in self.winners if w.platform == platform)})
        cosines = compute_cosine_matrix([recurring], [self.matrices[use.motif] for use in uses])[0]
        return [use for use, cosine in zip(uses, cosines, strict=True) if cosine >= SIMILAR_COSINE]


def _collect_uses(tests: pl.DataFrame) -> set[_MotifUse]:
    return {_MotifUse(*row) for row in tests.select(_MotifUse._fields).unique().rows()}


def _select_winners(working: pl.DataFrame, entries: Sequence[ModelEntry]) -> list[_MotifUse]:
    """Return each dataset's motif with the highest gain, and the top few learned from it.

    Several are needed, because an artifact and the true motif can both reach an auROC of 1.
    """
    pairs = [(entry.model.id, source.dataset) for entry in entries for source in entry.sources]
    origins = pl.DataFrame(pairs, dict.fromkeys(["motif", "dataset"], pl.String), orient="row")
    working = working.sort(-pl.col("gain"), "motif")
    learned = working.join(origins, on=origins.columns, how="semi", maintain_order="left")
    top_learned = learned.group_by("dataset").head(_TOP_LEARNED_COUNT)
    return sorted(_collect_uses(working.group_by("dataset").head(1)) | _collect_uses(top_learned))


def _cluster_motifs(motifs: Sequence[Motif]) -> list[list[int]]:
    """Return the member indices of each cluster, medoid first."""
    indexed = Motifs(motif.replace(id=str(index)) for index, motif in enumerate(motifs))
    return list(Clusters(indexed, SIMILAR_COSINE).members.values())
