"""The patterns of both signs in attribution tracks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from ...motifs.collection import Motifs
from ...motifs.formats.modisco import GROUP_NAMES
from ...motifs.motif import Motif
from ...runtime.jobs import create_job
from ...sequences.collection import Sequences
from .clustering import Cluster, cluster_seqlets
from .seqlets import Seqlets, extract_seqlets, locate_frames
from .significance import MIN_MEMBER_COUNT, DecoyTest
from .tracks import Indices, Tracks

_BASES_PER_SEQLET, _SEQLET_COUNT_RANGE = 200, (10_000, 100_000)


class Frames(NamedTuple):
    """The region of each seqlet, in ascending order, and the start and strand of its frame."""

    regions: Indices
    starts: Indices
    is_reverse: np.ndarray


@dataclass(frozen=True, eq=False)
class Pattern:
    """Mean contributions and base counts in a frame, whose rows `span` are the motif."""

    id: str
    sign: int
    contributions: Floats
    span: slice
    counts: Floats | None
    seqlet_count: int | None
    test: DecoyTest | None = None
    frames: Frames | None = None

    def to_motif(self) -> Motif:
        """Return the base counts. A stored pattern without them uses its contributions."""
        if self.counts is None:
            counts = (self.sign * self.contributions[self.span]).clip(0)
            counts += (counts.sum(axis=1).max() - counts.sum(axis=1, keepdims=True)) / 4
        else:
            counts = self.counts[self.span]
        probabilities = (counts + 1e-12) / (counts + 1e-12).sum(axis=1, keepdims=True)
        return Motif.from_probabilities(probabilities, self.id, site_count=self.seqlet_count)


def find_patterns(
    tracks: Tracks,
    both_strands: bool = True,
    max_seqlets: int | None = None,
    signs: tuple[int, ...] = (1, -1),
) -> list[Pattern]:
    """Return the patterns of each of `signs`, by descending seqlet count."""
    noise, job = tracks.estimate_noise(), create_job()
    default_count = int(np.clip(len(tracks.codes) // _BASES_PER_SEQLET, *_SEQLET_COUNT_RANGE))
    max_seqlets = max_seqlets or default_count
    patterns = []
    for sign in signs if noise else ():
        seqlets, decoys = extract_seqlets(tracks, sign, noise, max_seqlets, both_strands, job)
        clusters = cluster_seqlets(seqlets, decoys) if len(seqlets) >= MIN_MEMBER_COUNT else []
        for rank, cluster in enumerate(clusters):
            id = f"{GROUP_NAMES[sign]}.pattern_{rank}"
            patterns.append(_build_pattern(id, sign, noise, tracks, seqlets, cluster))
    return patterns


def _build_pattern(
    id: str, sign: int, noise: float, tracks: Tracks, seqlets: Seqlets, cluster: Cluster
) -> Pattern:
    members, count = cluster.members, len(cluster.members.indices)
    sums, _, counts = seqlets.sum_members(members, np.ones(count, np.float32))
    offsets, is_reverse = locate_frames(members.lanes)
    positions = seqlets.positions[members.indices]
    regions = tracks.find_regions(positions)
    starts = positions - tracks.offsets[regions] + offsets.min(axis=1)
    return Pattern(
        id=id,
        sign=sign,
        contributions=sums * (sign * noise / count),
        span=slice(cluster.profile.start, cluster.profile.end),
        counts=counts,
        seqlet_count=count,
        test=cluster.test,
        frames=Frames(regions, starts, is_reverse),
    )


def extract_motifs(
    sequences: Sequences, hypothetical: Floats, both_strands: bool, count: int
) -> Motifs:
    """Return count matrices of up to `count` positive patterns, by descending importance.

    `hypothetical` has the attributions of A, C, G and T at each position.
    """
    tracks = Tracks.from_sequences(sequences, hypothetical)
    importances = {
        pattern: pattern.contributions[pattern.span].sum()
        * (pattern.seqlet_count or 0)
        / len(tracks)
        for pattern in find_patterns(tracks, both_strands, signs=(1,))
    }
    ranked = sorted(importances, key=lambda pattern: -importances[pattern])[:count]
    return Motifs(
        Motif.from_counts(pattern.counts[pattern.span], f"pattern{rank}").replace(
            single_strand=not both_strands, metadata={"importance": f"{importances[pattern]:.4g}"}
        )
        for rank, pattern in enumerate(ranked, 1)
        if pattern.counts is not None
    )
