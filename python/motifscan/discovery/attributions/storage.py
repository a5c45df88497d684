"""Patterns in the HDF5 layout of TF-MoDISco, which Fi-NeMo reads."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..._typing import Floats
from ...errors import InputError
from ...files.output import write_bytes
from ...motifs.formats.modisco import read_patterns
from ...sequences.formats.one_hot import find_base_axis
from .inputs import AttributionMaps
from .search import Pattern
from .seqlets import FRAME_WIDTH
from .tracks import Tracks

FORMAT_VERSION = 1


def load_patterns(path: Path) -> list[Pattern]:
    stored = read_patterns(path)
    if not stored:
        raise InputError(f"{path} has no patterns; expected at least one")
    return [
        Pattern(
            id=pattern.id,
            sign=pattern.sign,
            contributions=pattern.contributions,
            span=pattern.span,
            counts=None
            if pattern.frequencies is None
            else pattern.frequencies * (pattern.seqlet_count or 1),
            seqlet_count=pattern.seqlet_count,
        )
        for pattern in stored
    ]


def write_patterns(
    patterns: Sequence[Pattern], maps: AttributionMaps, both_strands: bool, path: Path
) -> None:
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs["window_size"] = np.diff(maps.tracks.offsets).max()
        file.attrs["motifscan_format"] = FORMAT_VERSION
        for pattern, sums in zip(patterns, _sum_hypothetical(patterns, maps), strict=True):
            group = file.create_group(pattern.id.replace(".", "/", 1))
            group.attrs["span"] = pattern.span.start, pattern.span.stop
            group.attrs["single_strand"] = not both_strands
            for key, values in _build_datasets(pattern, sums, maps.tracks).items():
                group[key] = values
    write_bytes(buffer.getvalue(), path)


def _build_datasets(pattern: Pattern, sums: Floats | None, tracks: Tracks) -> dict[str, np.ndarray]:
    datasets: dict[str, np.ndarray] = {"contrib_scores": pattern.contributions}
    count = pattern.seqlet_count or 1
    if pattern.seqlet_count is not None:
        datasets["seqlets/n_seqlets"] = np.array([count])
    if pattern.counts is not None:
        totals = pattern.counts.sum(axis=1, keepdims=True)
        datasets["sequence"] = np.where(totals > 0, pattern.counts / totals.clip(1e-9), 0.25)
        # With projected scores only, use each base's mean score where it is observed.
        observed_means = pattern.contributions * count / pattern.counts.clip(1e-9)
        datasets["hypothetical_contribs"] = observed_means if sums is None else sums / count
    if (frames := pattern.frames) is not None:
        datasets["seqlets/example_idx"] = frames.regions
        datasets["seqlets/start"] = frames.starts.clip(0)
        lengths = np.diff(tracks.offsets)[frames.regions]
        datasets["seqlets/end"] = np.minimum(frames.starts + FRAME_WIDTH, lengths)
        datasets["seqlets/is_revcomp"] = frames.is_reverse
    return datasets


def _sum_hypothetical(patterns: Sequence[Pattern], maps: AttributionMaps) -> list[Floats | None]:
    """Sum the scores of all four bases over each pattern's seqlets, in a second pass."""
    frames = [pattern.frames for pattern in patterns if pattern.frames is not None]
    if maps.hypothetical is None or not frames:
        return [None] * len(patterns)
    sums, first_row = np.zeros((len(frames), FRAME_WIDTH, 4)), 0
    axis = find_base_axis(maps.hypothetical)
    for chunk in maps.hypothetical.iter_chunks():
        values = np.moveaxis(chunk, axis, 2)
        for total, (regions, starts, is_reverse) in zip(sums, frames, strict=True):
            rows = slice(*np.searchsorted(regions, [first_row, first_row + len(chunk)]))
            positions = starts[rows, None] + np.arange(FRAME_WIDTH)
            clipped = positions.clip(0, values.shape[1] - 1)
            windows = values[regions[rows, None] - first_row, clipped].astype(np.float64)
            windows[positions != clipped] = 0
            total += windows[~is_reverse[rows]].sum(axis=0)
            total += windows[is_reverse[rows]].sum(axis=0)[::-1, ::-1]
        first_row += len(chunk)
    return list(sums)
