"""Scores by position around the summits of the test peaks."""

from collections.abc import Callable

import numpy as np
import polars as pl

from ..._typing import Floats
from ...sequences.collection import Sequences

PROFILE_TYPE = pl.List(pl.Struct({"peak": pl.Int32, "position": pl.Int32, "score": pl.Float32}))

_MIN_WINDOW = 20
_MAX_PEAKS = 200
_MAX_WINDOWS = 41


def score_windows(
    predict: Callable[[Sequences], Floats], positives: pl.DataFrame, motif_width: int
) -> pl.DataFrame:
    """Score sliding windows of evenly spaced `positives`: peak, position and score.

    `peak` is the rank among the test peaks, and `position` is the window's centre minus the summit.
    """
    width = positives.select(pl.col("bases").str.len_bytes().max()).item()
    peaks = positives.filter(pl.col("bases").str.len_bytes() == width)
    peaks = peaks.gather_every(-(-len(peaks) // _MAX_PEAKS))
    step = max((width - _MIN_WINDOW) // (_MAX_WINDOWS - 1), 1)
    # Every site must lie inside one window.
    window = min(max(_MIN_WINDOW, motif_width + step - 1), width)
    starts = pl.DataFrame({"start": np.arange(0, width - window + 1, step)})
    windows = peaks.join(starts, how="cross", maintain_order="left_right")
    bases = windows.select(pl.col("bases").str.slice("start", window)).to_series()
    return windows.select(
        "peak",
        position=pl.col("start") + window // 2 - width // 2,
        score=pl.Series(predict(Sequences(bases)), nan_to_null=True),
    )


def collect_profiles(table: pl.DataFrame) -> pl.DataFrame:
    """Unpack the column `profile` into a row per model, peak and position."""
    columns = "dataset", "model", "kernel", "width", "trained_on", "profile"
    profiles = table.select(columns).filter(pl.col("profile").list.len() > 0)
    return profiles.explode("profile").unnest("profile")
