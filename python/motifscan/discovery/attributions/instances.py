"""Every instance of patterns in attribution tracks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ..._core import learn
from ...files.columns import STRANDS
from ...motifs.formats.modisco import find_core
from ...runtime.jobs import create_job
from .search import Pattern
from .tracks import Tracks


def call_instances(
    tracks: Tracks, patterns: Sequence[Pattern], min_similarity: float, both_strands: bool
) -> pl.DataFrame:
    """Return a row per instance: its region's `index`, and coordinates within that region."""
    cores = [pattern.contributions[find_core(pattern.contributions)] for pattern in patterns]
    norms = np.array([np.linalg.norm(core) for core in cores])
    widths = np.array([len(core) for core in cores], np.int64)
    strand_count = 1 + both_strands
    matrices = [
        (matrix / norm).tolist()
        for core, norm in zip(cores, norms, strict=True)
        for matrix in (core, core[::-1, ::-1])[:strand_count]
    ]
    positions, matrix_indices, coefficients, similarities = learn.find_instances(
        tracks.arrays, matrices, min_similarity, create_job()
    )
    labels, strands = np.divmod(matrix_indices, strand_count)
    regions = tracks.find_regions(positions)
    starts = positions - tracks.offsets[regions]
    ids = pl.Series([pattern.id for pattern in patterns], dtype=pl.String)
    return pl.DataFrame(
        {
            "index": regions,
            "start": starts,
            "end": starts + widths[labels],
            "strand": STRANDS[strands],
            "pattern": ids[labels],
            "coefficient": (coefficients / norms[labels]).astype(np.float32).round(4),
            "similarity": similarities.round(4),
        }
    )
