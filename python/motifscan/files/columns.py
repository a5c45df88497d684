"""Column types shared by all frames, so that results of different calls join and concatenate."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._lazy import pl

# Created on first access, so that importing this module does not import polars.
LABEL: Any
STRAND: Any
STRANDS: pl.Series


def __getattr__(name: str) -> Any:
    if name not in ("LABEL", "STRAND", "STRANDS"):
        raise AttributeError(name)
    strand = pl.Enum(["+", "-"])
    signs = pl.Series("strand", ["+", "-"], strand)
    globals().update(LABEL=pl.Categorical(), STRAND=strand, STRANDS=signs)
    return globals()[name]


def number_duplicates(labels: Sequence[str]) -> list[str]:
    """Append _2, _3 and so on to the repeats of a label, skipping the labels that exist."""
    used, copy_counts, unique = set(labels), dict[str, int](), []
    for label in labels:
        numbered = label
        while label in copy_counts and numbered in used:
            copy_counts[label] += 1
            numbered = f"{label}_{copy_counts[label]}"
        copy_counts.setdefault(label, 1)
        used.add(numbered)
        unique.append(numbered)
    return unique


def build_label_frame(ids: Iterable[str], names: Iterable[str]) -> pl.DataFrame:
    """Build the columns `motif` and `name`; an empty name becomes null."""
    motif = pl.Series("motif", list(ids), pl.Categorical)
    name = pl.Series("name", [name or None for name in names], pl.Categorical)
    return motif.to_frame().hstack([name])


def cast_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Cast the columns `motif` and `name`, where present, to Categorical."""
    return frame.cast({column: pl.Categorical for column in ("motif", "name") if column in frame})


def stack_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate without copying, and without polars' threads, which a forked child lacks."""
    first, *rest = frames
    for frame in rest:
        first.vstack(frame, in_place=True)
    return first
