"""Background models in the formats of MEME, RSAT and INCLUSive."""

import contextlib
import re
from pathlib import Path

import numpy as np

from ... import _core
from ..._typing import Floats
from ...alphabet import enumerate_kmers
from ...errors import InputError, format_list
from ...files.text import Lines

MAX_MODEL_BYTES = 10_000_000
_COMMENTS = ("#", ";", "--")
_KMER = re.compile(r"[ACGT]+")


def parse_background(path: Path, text: str) -> Floats:
    """Return the frequencies of the model's longest k-mers."""
    lines = Lines(path, text)
    frequencies = _parse_inclusive(lines) if "#INCLUSive" in lines.text else _parse_kmer_list(lines)
    length = max(map(len, frequencies), default=0)
    if not 1 <= length <= _core.MAX_ORDER + 1:
        raise InputError(
            f"{path}: expected sequences or a background of order 0 to {_core.MAX_ORDER}"
        )
    if missing := [kmer for kmer in enumerate_kmers(length) if not frequencies.get(kmer, 0) > 0]:
        raise InputError(f"{path}: no frequency above 0 for the k-mers {format_list(missing)}")
    return np.array([frequencies[kmer] for kmer in enumerate_kmers(length)])


def format_background(orders: list[dict[str, float]]) -> str:
    return "".join(
        f"# order {order}\n" + "".join(f"{kmer} {value!r}\n" for kmer, value in by_kmer.items())
        for order, by_kmer in enumerate(orders)
    )


def _parse_kmer_list(lines: Lines) -> dict[str, float]:
    """Parse `KMER frequency` (MEME) or `kmer id frequency ...` (RSAT)."""
    frequencies: dict[str, float] = {}
    for index, line in enumerate(lines.lines):
        if line.startswith(_COMMENTS):
            continue
        cells = [cell.upper().replace("U", "T") for cell in lines.split_fields(index)]
        labels = [cell for cell in cells if _KMER.fullmatch(cell)]
        if not frequencies and cells[:1] != labels[:1]:
            continue  # a title or column names
        if cells[: len(labels)] != labels or not 0 < len(labels) < len(cells):
            raise lines.make_error(index, "expected a k-mer and its frequency")
        # An identifier such as aac|gtt means that the frequency covers both strands.
        kmers = set(labels)
        for kmer in kmers:
            if kmer in frequencies:
                raise lines.make_error(index, f"{kmer} is given twice")
            frequencies[kmer] = _parse_frequency(lines, index, cells[len(labels)]) / len(kmers)
    return frequencies


def _parse_inclusive(lines: Lines) -> dict[str, float]:
    sections: dict[str, list[float]] = {}
    values: list[float] = []
    for index, line in enumerate(lines.lines):
        if line.startswith("#"):
            values = sections.setdefault(line[1:].strip().lower(), [])
        elif sections:
            values += (_parse_frequency(lines, index, cell) for cell in lines.split_fields(index))
    if re.search(r"#\s*Order\s*=\s*0", lines.text):
        return dict(zip("ACGT", sections.get("snf", []), strict=False))
    prefixes = sections.get("oligo frequency", [])
    transitions = sections.get("transition matrix", [])
    if not prefixes or len(transitions) != 4 * len(prefixes) or len(prefixes) > 4**_core.MAX_ORDER:
        raise lines.make_error(
            len(lines), "expected a row of 4 transitions for each oligo frequency"
        )
    joint = np.repeat(prefixes, 4) * transitions
    return dict(zip(enumerate_kmers(len(joint).bit_length() // 2), joint.tolist(), strict=False))


def _parse_frequency(lines: Lines, index: int, cell: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(cell) <= 1e15:
            return float(cell)
    raise lines.make_error(index, f"expected a frequency, found {cell!r}")
