"""Initial patterns, grown from the k-mers that are enriched among unexplained seqlets."""

import numpy as np

from ...alphabet import reverse_complement
from .seqlets import MIN_WIDTH, WINDOW_WIDTH, Profile, Seqlets, compute_similarity
from .significance import run_decoy_test
from .tracks import NON_BASE, Indices, Singles

MERGE_COSINE = 0.85
_KMER_LENGTH = MIN_WIDTH
_KMER_COUNT = 4**_KMER_LENGTH
# A seed k-mer lies within this many bases of the seqlet's maximum.
_KMER_RADIUS = 7
_MIN_SEED_Z = 1.5
_MAX_FAILURE_COUNT = 20
_ITERATION_COUNT = 4
_MEMBER_COSINE = 0.8
# Seqlets below this cosine to a seed's first fit are not aligned again while it grows.
_CANDIDATE_COSINE = 0.5
_MIN_FIT_COUNT = 5


def seed_profiles(seqlets: Seqlets, decoys: Seqlets) -> list[Profile]:
    """Add one pattern at a time, until `_MAX_FAILURE_COUNT` seeds in a row give none."""
    kmers, decoy_kmers = _find_top_kmers(seqlets), _find_top_kmers(decoys)
    best_dots = np.zeros(len(seqlets), np.float32)
    decoy_dots = best_dots.copy()
    is_tried = np.zeros(_KMER_COUNT + 1, bool)
    is_tried[_KMER_COUNT] = True
    profiles: list[Profile] = []
    failure_count = 0
    while failure_count < _MAX_FAILURE_COUNT:
        counts = np.bincount(kmers[best_dots == 0], minlength=_KMER_COUNT + 1)
        decoy_counts = np.bincount(decoy_kmers[best_dots == 0], minlength=_KMER_COUNT + 1)
        z = np.where(is_tried, 0, (counts - decoy_counts) / np.sqrt(counts + decoy_counts + 1))
        kmer = int(z.argmax())
        if z[kmer] < _MIN_SEED_Z:
            break
        is_tried[kmer] = True
        failure_count += 1
        initial = np.flatnonzero((kmers == kmer) & (best_dots == 0))
        profile = _grow_profile(seqlets, kmer, initial, best_dots)
        if profile is None or _is_redundant(profile, profiles, seqlets.both_strands):
            continue
        real = seqlets.align_profile(profile)
        is_better = real.dots > best_dots
        decoy = decoys.align_profile(profile)
        is_decoy_better = decoy.dots > decoy_dots
        if run_decoy_test(real.cosines[is_better], decoy.cosines[is_decoy_better]).is_significant:
            profiles.append(profile)
            failure_count = 0
            np.copyto(best_dots, real.dots, where=is_better & (real.cosines >= _MEMBER_COSINE))
            is_decoy_member = is_decoy_better & (decoy.cosines >= _MEMBER_COSINE)
            np.copyto(decoy_dots, decoy.dots, where=is_decoy_member)
    return profiles


def _is_redundant(profile: Profile, others: list[Profile], both_strands: bool) -> bool:
    return any(compute_similarity(profile, other, both_strands) >= MERGE_COSINE for other in others)


def _find_top_kmers(seqlets: Seqlets) -> Indices:
    """Return each seqlet's canonical k-mer with the largest sum, or `_KMER_COUNT` for none."""
    span = slice(WINDOW_WIDTH // 2 - _KMER_RADIUS, WINDOW_WIDTH // 2 + _KMER_RADIUS + 1)
    cumulative = np.pad(seqlets.scores[:, span].cumsum(axis=1), [(0, 0), (1, 0)])
    starts = (cumulative[:, _KMER_LENGTH:] - cumulative[:, :-_KMER_LENGTH]).argmax(axis=1)
    columns = span.start + starts[:, None] + np.arange(_KMER_LENGTH)
    codes = np.take_along_axis(seqlets.codes, columns, axis=1)
    kmers = (codes % 4) @ 4 ** np.arange(_KMER_LENGTH - 1, -1, -1)
    if seqlets.both_strands:
        kmers = np.minimum(kmers, reverse_complement(np.arange(_KMER_COUNT))[kmers])
    has_non_base = (codes == NON_BASE).any(axis=1)
    return np.asarray(np.where(has_non_base, _KMER_COUNT, kmers))


def _grow_profile(
    seqlets: Seqlets, kmer: int, initial: Indices, best_dots: Singles
) -> Profile | None:
    """Fit the seqlets at `initial`, then repeatedly those that no earlier pattern fits better."""
    codes = kmer >> np.arange(2 * _KMER_LENGTH - 2, -1, -2) & 3
    members = seqlets.align_profile(Profile(np.eye(4)[codes], 0, _KMER_LENGTH), initial)
    members = members.filter_rows(members.dots > 0)
    candidates = None
    for _ in range(_ITERATION_COUNT):
        if len(members.indices) < _MIN_FIT_COUNT:
            return None
        alignment = seqlets.align_profile(seqlets.fit_profile(members), candidates)
        if candidates is None:
            candidates = np.flatnonzero(alignment.cosines >= _CANDIDATE_COSINE)
        is_better = alignment.dots > best_dots[alignment.indices]
        members = alignment.filter_rows(is_better & (alignment.cosines >= _MEMBER_COSINE))
    return seqlets.fit_profile(members) if len(members.indices) >= _MIN_FIT_COUNT else None
