"""Refinement of seeded patterns: reassignment, splitting, merging and pruning."""

from dataclasses import dataclass

import numpy as np

from .seeding import MERGE_COSINE, seed_profiles
from .seqlets import Alignment, Profile, Seqlets, compute_similarity
from .significance import MIN_MEMBER_COUNT, DecoyTest, run_decoy_test
from .tracks import Indices, Singles

_MEMBER_COSINE = 0.75
_SPLIT_ROUND_COUNT = 2
# A pattern is dropped if other patterns explain this fraction of its members' squared dots.
_MAX_EXPLAINED_FRACTION = 0.85
# Relatives up to this cosine stay apart if their bases differ in several columns. The halves of a
# single motif, whose columns are independent, differ in one or two.
_MAX_RELATIVE_COSINE, _MIN_DIFFERING_COLUMN_COUNT = 0.93, 3
_MIN_COLUMN_DISTANCE, _MIN_COLUMN_CHI_SQUARE = 0.35, 20
_MAX_SPLIT_SAMPLE_SIZE = 1000
_POWER_ITERATION_COUNT, _SPLIT_ITERATION_COUNT = 8, 3


@dataclass(frozen=True)
class Cluster:
    profile: Profile
    members: Alignment
    test: DecoyTest


@dataclass(frozen=True)
class _Assignment:
    """For each seqlet, the matching pattern with the largest dot product, and the runner-up."""

    labels: Indices
    best: Alignment
    second_labels: Indices
    second_dots: Singles

    def get_members(self, label: int) -> Alignment:
        return self.best.filter_rows(self.labels == label)


def cluster_seqlets(seqlets: Seqlets, decoys: Seqlets) -> list[Cluster]:
    """Return the patterns that are enriched over `decoys`, by descending member count."""
    profiles = seed_profiles(seqlets, decoys)
    for _ in range(_SPLIT_ROUND_COUNT):
        assignment = _assign_seqlets(seqlets, profiles)
        groups = _list_groups(assignment, len(profiles))
        parts = [part for members in groups for part in _split_group(seqlets, members)]
        profiles = _fit_groups(seqlets, parts)
        assignment = _assign_seqlets(seqlets, profiles)
        profiles = _fit_groups(seqlets, _list_groups(assignment, len(profiles)))
    assignment = _assign_seqlets(seqlets, profiles)
    decoy_assignment = _assign_seqlets(decoys, profiles)
    clusters = []
    for label, profile in enumerate(profiles):
        members = assignment.get_members(label)
        test = run_decoy_test(members.cosines, decoy_assignment.get_members(label).cosines)
        if test.is_significant and profile.matrix.sum() > 0:
            clusters.append(Cluster(seqlets.fit_profile(members), members, test))
    return sorted(clusters, key=lambda cluster: -len(cluster.members.indices))


def _assign_seqlets(seqlets: Seqlets, profiles: list[Profile]) -> _Assignment:
    count = len(seqlets)
    labels, second_labels = np.full(count, -1), np.full(count, -1)
    dots, cosines, second_dots = (np.zeros(count, np.float32) for _ in range(3))
    lanes = np.zeros(count, np.uint8)
    for label, profile in enumerate(profiles):
        alignment = seqlets.align_profile(profile)
        is_best = (alignment.cosines >= _MEMBER_COSINE) & (alignment.dots > dots)
        rows = np.flatnonzero(~is_best & (alignment.dots > second_dots))
        second_labels[rows], second_dots[rows] = label, alignment.dots[rows]
        rows = np.flatnonzero(is_best & (dots > second_dots))
        second_labels[rows], second_dots[rows] = labels[rows], dots[rows]
        best = alignment.filter_rows(is_best)
        rows = best.indices
        labels[rows], dots[rows], cosines[rows], lanes[rows] = label, *best[1:]
    best = Alignment(np.arange(count), dots, cosines, lanes)
    return _Assignment(labels, best, second_labels, second_dots)


def _list_groups(assignment: _Assignment, profile_count: int) -> list[Alignment]:
    """List the members of each pattern that the remaining patterns cannot replace."""
    groups = [assignment.get_members(label) for label in range(profile_count)]
    second_dots, kept = assignment.second_dots.copy(), []
    for label in sorted(range(profile_count), key=lambda label: len(groups[label].indices)):
        members = groups[label]
        explained = np.square(second_dots[members.indices]).sum()
        is_replaceable = explained > _MAX_EXPLAINED_FRACTION * np.square(members.dots).sum()
        if is_replaceable or len(members.indices) < MIN_MEMBER_COUNT:
            second_dots[assignment.second_labels == label] = 0
        else:
            kept.append(members)
    return kept


def _fit_groups(seqlets: Seqlets, groups: list[Alignment]) -> list[Profile]:
    """Fit each group, and drop the patterns that resemble that of a larger group."""
    kept: list[tuple[Profile, Alignment]] = []
    for members in sorted(groups, key=lambda members: -len(members.indices)):
        group = seqlets.fit_profile(members), members
        if all(_are_distinct(seqlets, other, group) for other in kept):
            kept.append(group)
    return [profile for profile, _ in kept]


def _are_distinct(
    seqlets: Seqlets, first: tuple[Profile, Alignment], second: tuple[Profile, Alignment]
) -> bool:
    """Return whether two patterns, each with its members, are different motifs."""
    similarity = compute_similarity(first[0], second[0], seqlets.both_strands)
    if not MERGE_COSINE <= similarity < _MAX_RELATIVE_COSINE:
        return similarity < MERGE_COSINE
    alignments = [seqlets.align_profile(first[0], group.indices) for _, group in (first, second)]
    counts = np.array([seqlets.sum_members(members, members.dots)[2] for members in alignments])
    totals = counts.sum(axis=2, keepdims=True).clip(1)
    frequencies = counts / totals
    distances = np.abs(frequencies[0] - frequencies[1]).sum(axis=1) / 2
    expected = (totals * counts.sum(axis=0) / totals.sum(axis=0)).clip(1e-9)
    chi_squares = ((counts - expected) ** 2 / expected).sum(axis=(0, 2))
    differs = (distances >= _MIN_COLUMN_DISTANCE) & (chi_squares >= _MIN_COLUMN_CHI_SQUARE)
    return bool(differs.sum() >= _MIN_DIFFERING_COLUMN_COUNT)


def _split_group(seqlets: Seqlets, members: Alignment) -> list[Alignment]:
    """Split `members` by 2-means from their first principal component, if the halves differ.

    This separates relatives that share a core, and long motifs from the short ones they contain.
    """
    if len(members.indices) < 2 * MIN_MEMBER_COUNT:
        return [members]
    step = -(-len(members.indices) // _MAX_SPLIT_SAMPLE_SIZE)
    sample = members.filter_rows(np.arange(len(members.indices)) % step == 0)
    codes, scores = seqlets.gather_frames(sample)
    # Clipping keeps a neighboring, taller site from forming a component.
    values = (scores / sample.dots[:, None]).clip(-0.5, 0.5)
    points = (np.eye(5, 4, dtype=np.float32)[codes] * values[:, :, None]).reshape(len(codes), -1)
    points -= points.mean(axis=0)
    direction = np.square(points).sum(axis=0)
    for _ in range(_POWER_ITERATION_COUNT):
        direction = points @ direction @ points
        direction /= max(float(np.linalg.norm(direction)), 1e-30)
    is_second = points @ direction > 0
    for _ in range(_SPLIT_ITERATION_COUNT):
        if min(is_second.sum(), (~is_second).sum()) < MIN_MEMBER_COUNT:
            return [members]
        first, second = points[~is_second].mean(axis=0), points[is_second].mean(axis=0)
        is_second = points @ (second - first) > (second @ second - first @ first) / 2
    if min(is_second.sum(), (~is_second).sum()) < MIN_MEMBER_COUNT:
        return [members]
    halves = [sample.filter_rows(~is_second), sample.filter_rows(is_second)]
    groups = [(seqlets.fit_profile(half), half) for half in halves]
    return halves if _are_distinct(seqlets, groups[0], groups[1]) else [members]
