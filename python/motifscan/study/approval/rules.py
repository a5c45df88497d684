"""Rules for approving experiments, following the Codebook curators."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ...errors import format_list
from ...motifs.motif import Motif
from ...motifs.stack import SIMILAR_COSINE, compute_cosine_matrix
from ..sheets import DatasetRow

_SCHEMA = pl.Schema(
    dict.fromkeys(("factor", "platform", "experiment"), pl.String)
    | dict.fromkeys(("approved", "suggested"), pl.Boolean)
    | {"reason": pl.String}
)


class Verdict(NamedTuple):
    approve: bool | None
    """None if undecided."""
    reason: str
    is_contradicted: bool = False
    """Whether its learned motif conflicts with the factor's other experiments."""


@dataclass(eq=False)
class Experiment:
    """An experiment's datasets and its results in the agreement table."""

    rows: list[DatasetRow]
    error: str | None = None
    """The error that prevented all of its datasets from being tested."""
    was_searched: bool = False
    has_artifact: bool = False
    learned_motif: str | None = None
    """A motif that was learned from it, and works on it."""
    external_motif: str | None = None
    """An external motif that works on it."""
    has_external_test: bool = False
    compared: set[Experiment] = field(default_factory=set)
    agreeing: set[Experiment] = field(default_factory=set)
    verdict: Verdict | None = None

    @property
    def platform(self) -> str:
        return self.rows[0].platform

    @property
    def name(self) -> str:
        return self.rows[0].experiment

    @property
    def sheet_approval(self) -> bool | None:
        """True if the sheet approves any of its datasets, False if it rejects all, else None."""
        approvals = {row.approved for row in self.rows}
        if True in approvals:
            return True
        return False if approvals == {False} else None

    @property
    def can_confirm(self) -> bool:
        return self.sheet_approval is not False

    @property
    def is_suggested(self) -> bool:
        return bool(self.verdict and self.verdict.approve)

    def shares_data_with(self, other: Experiment) -> bool:
        return any(row.shares_data_with(other_row) for row in self.rows for other_row in other.rows)


def compute_approval(
    rows: Sequence[DatasetRow],
    agreement: pl.DataFrame,
    matrices: Mapping[str, Motif],
    *,
    errors: Mapping[str, str],
    searched: Collection[str],
    with_artifacts: Collection[str],
) -> pl.DataFrame:
    """Return a row per experiment. `errors`, `searched` and `with_artifacts` hold dataset names."""
    experiments: dict[tuple[str, str, str], Experiment] = {}
    for row in rows:
        key = row.factor, row.platform, row.experiment
        experiments.setdefault(key, Experiment([])).rows.append(row)
    by_factor = defaultdict(list)
    for (factor, _, _), experiment in experiments.items():
        datasets = [row.dataset for row in experiment.rows]
        if all(dataset in errors for dataset in datasets):
            experiment.error = errors[datasets[0]]
        experiment.was_searched = any(dataset in searched for dataset in datasets)
        experiment.has_artifact = any(dataset in with_artifacts for dataset in datasets)
        by_factor[factor].append(experiment)
    _record_agreement(agreement, experiments)
    for factor_experiments in by_factor.values():
        _assign_verdicts(factor_experiments)
    hints = _find_label_swaps(list(experiments.values()), matrices)
    records = []
    for key, experiment in experiments.items():
        assert experiment.verdict is not None
        suggested, reason, _ = experiment.verdict
        approved = suggested if experiment.sheet_approval is None else experiment.sheet_approval
        records.append((*key, approved, suggested, reason + hints.get(experiment, "")))
    return pl.DataFrame(records, _SCHEMA, orient="row")


def _record_agreement(
    agreement: pl.DataFrame, experiments: Mapping[tuple[str, str, str], Experiment]
) -> None:
    """Store `agreement` in `experiments`. Two agree if a motif of either works on both."""
    pairs = []
    for pair in agreement.iter_rows(named=True):
        target = experiments[pair["factor"], pair["target_platform"], pair["target"]]
        working_motif = pair["motif"] if pair["works"] else None
        if pair["source_platform"] is None:
            target.has_external_test = True
            target.external_motif = target.external_motif or working_motif
            continue
        source = experiments.get((pair["factor"], pair["source_platform"], pair["source"]))
        if source is target:
            target.learned_motif = working_motif
        elif source and pair["held_out"] and not source.shares_data_with(target):
            pairs.append((source, target, pair["works"]))
    for source, target, works in pairs:
        if source.learned_motif:
            for first, other in [(source, target), (target, source)]:
                if other.can_confirm:
                    first.compared.add(other)
                if other.can_confirm and works:
                    first.agreeing.add(other)


def _assign_verdicts(experiments: Sequence[Experiment]) -> None:
    """Set the verdict of each experiment of one factor."""
    for experiment in experiments:
        experiment.verdict = _find_confirmation(experiment)
    approved = {experiment for experiment in experiments if experiment.is_suggested}
    for experiment in experiments:
        if experiment.verdict is None:
            experiment.verdict = _evaluate_unconfirmed(experiment, approved)


def _find_confirmation(experiment: Experiment) -> Verdict | None:
    """Return an approval if another platform or an external motif confirms `experiment`."""
    if cross_platform := [e for e in experiment.agreeing if e.platform != experiment.platform]:
        return Verdict(True, f"agrees with {_format_names(cross_platform)}")
    if experiment.external_motif:
        return Verdict(True, f"the outside motif {experiment.external_motif} works on it")
    return None


def _evaluate_unconfirmed(experiment: Experiment, approved: set[Experiment]) -> Verdict:
    if experiment.error:
        return Verdict(False, f"it could not be tested: {experiment.error}")
    if replicates := experiment.agreeing & approved:
        return Verdict(True, f"agrees with the approved {_format_names(replicates)}")
    conflicting = experiment.compared & approved
    if not experiment.learned_motif and not experiment.agreeing:
        return _evaluate_without_motif(experiment, conflicting)
    if conflicting:
        names = _format_names(conflicting)
        return Verdict(False, f"it has a motif, but disagrees with {names}", True)
    opposing = [other for other in experiment.compared - experiment.agreeing if other.learned_motif]
    # One outlier replicate does not override several that agree, but another platform does.
    if experiment.agreeing:
        opposing = [other for other in opposing if other.platform != experiment.platform]
    if opposing:
        names = _format_names(opposing)
        return Verdict(None, f"disagrees with {names}, and neither is confirmed", True)
    if experiment.has_external_test:
        return Verdict(None, "it has a motif, but the outside motifs do not work on it", True)
    if experiment.agreeing:
        agreeing = _format_names(experiment.agreeing)
        return Verdict(True, f"agrees with {agreeing}; no other platform has a motif to compare")
    return Verdict(None, "its motif works on it, but no other experiment confirms it")


def _evaluate_without_motif(experiment: Experiment, conflicting: set[Experiment]) -> Verdict:
    reason = "it gave no motif that works"
    if experiment.has_artifact:
        reason = "it gave an artifact, and no other motif that works"
    if conflicting:
        conflict = f"the motifs of {_format_names(conflicting)} do not work on it"
        return Verdict(False, f"{reason}; {conflict}" if experiment.was_searched else conflict)
    if experiment.was_searched:
        return Verdict(False, reason)
    return Verdict(None, "no motif works on it, but none was sought in it")


def _format_names(experiments: Iterable[Experiment]) -> str:
    return format_list(sorted(f"{other.name} ({other.platform})" for other in experiments), 3)


def _find_label_swaps(
    experiments: Sequence[Experiment], matrices: Mapping[str, Motif]
) -> dict[Experiment, str]:
    """Return a hint for each contradicted experiment whose motif resembles another factor's."""
    contradicted = {
        experiment: matrices[experiment.learned_motif]
        for experiment in experiments
        if experiment.learned_motif and experiment.verdict and experiment.verdict.is_contradicted
    }
    # Exclude rejected experiments as references, and list approved ones first.
    references = [
        (experiment.rows[0].factor, matrices[motif_id])
        for experiment in sorted(experiments, key=lambda experiment: not experiment.is_suggested)
        if (motif_id := experiment.external_motif or experiment.learned_motif)
        if experiment.verdict and experiment.verdict.approve is not False
    ]
    similarities = compute_cosine_matrix(
        list(contradicted.values()), [motif for _, motif in references]
    )
    hints = {}
    for experiment, row in zip(contradicted, similarities, strict=True):
        similar_factors = (references[i][0] for i in np.flatnonzero(row >= SIMILAR_COSINE))
        if factors := [f for f in dict.fromkeys(similar_factors) if f != experiment.rows[0].factor]:
            names = format_list(factors, 3)
            hints[experiment] = f"; its motif resembles that of {names}, so check its label"
    return hints
