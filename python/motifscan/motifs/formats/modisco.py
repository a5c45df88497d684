"""The HDF5 results of TF-MoDISco and of `patterns`."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Floats
from ...errors import InputError, NoMotifError
from ...files.arrays import open_hdf5
from ..motif import Motif

GROUP_NAMES = {1: "pos_patterns", -1: "neg_patterns"}
# TF-MoDISco's report and Fi-NeMo trim at this fraction of the tallest column.
_MIN_COLUMN_FRACTION = 0.3


class StoredPattern(NamedTuple):
    id: str
    sign: int
    contributions: Floats
    span: slice
    frequencies: Floats | None
    seqlet_count: int | None
    single_strand: bool

    def to_motif(self) -> Motif:
        """Return the trimmed base frequencies, which the pattern must have."""
        assert self.frequencies is not None
        # Positions outside a region have no base, so a row may sum to less than 1.
        rows = self.frequencies[self.span] + 1e-12
        probabilities = rows / rows.sum(axis=1, keepdims=True)
        motif = Motif.from_probabilities(probabilities, self.id, site_count=self.seqlet_count)
        return motif.replace(single_strand=self.single_strand)


def find_core(contributions: Floats) -> slice:
    """Return the rows between the outermost tall columns of a contribution weight matrix."""
    heights = np.abs(contributions).sum(axis=1)
    rows = np.flatnonzero(heights >= _MIN_COLUMN_FRACTION * heights.max())
    return slice(int(rows[0]), int(rows[-1]) + 1)


def read_patterns(path: Path) -> list[StoredPattern]:
    """Read the positive and then the negative patterns, without their subpatterns."""
    with open_hdf5(path) as file:
        if "window_size" not in file.attrs and not set(GROUP_NAMES.values()) & set(file):
            raise NoMotifError(f"{path}: expected an HDF5 group pos_patterns or neg_patterns")
        return [
            _read_pattern(path, file[group][name], f"{group}.{name}", sign)
            for sign, group in GROUP_NAMES.items()
            for name in sorted(file.get(group, ()), key=_get_pattern_number)
        ]


def read_motifs(path: Path) -> list[Motif]:
    patterns = read_patterns(path)
    if ids := [pattern.id for pattern in patterns if pattern.frequencies is None]:
        raise InputError(f"{path}: {ids[0]} has no base frequencies (the dataset 'sequence')")
    return [pattern.to_motif() for pattern in patterns]


def _get_pattern_number(name: str) -> int:
    return int(re.sub(r"\D", "", name) or 0)


def _read_pattern(path: Path, group: Any, id: str, sign: int) -> StoredPattern:
    keys = group.keys() if hasattr(group, "keys") else ()
    if "contrib_scores" not in keys:
        raise InputError(f"{path}: {id} lacks the dataset 'contrib_scores'")
    contributions = np.asarray(group["contrib_scores"], np.float64)
    frequencies = np.asarray(group["sequence"], np.float64) if "sequence" in keys else None
    for matrix in (contributions, frequencies):
        if matrix is not None and matrix.shape != (*contributions.shape[:1], 4):
            raise InputError(f"{path}: {id} has the shape {matrix.shape}; expected (width, 4)")
    if not np.isfinite(contributions).all() or not contributions.any():
        raise InputError(f"{path}: the contributions of {id} are NaN, infinite or all 0")
    counts = group.get("seqlets/n_seqlets")
    seqlet_count = None if counts is None else int(np.ravel(counts)[0])
    span = slice(*map(int, group.attrs["span"])) if "span" in group.attrs else None
    single_strand = bool(group.attrs.get("single_strand", False))
    span = span or find_core(contributions)
    return StoredPattern(id, sign, contributions, span, frequencies, seqlet_count, single_strand)
