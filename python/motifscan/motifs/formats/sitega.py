"""SiteGA models: weighted dinucleotide frequencies in segments of a site."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._core import MAX_WIDTH
from ..._typing import Floats
from ...files.text import Lines
from .matrix import Parsed, make_motif

SIGNATURE = re.compile(r"(?im)^\d+\s+LPD count")


class Feature(NamedTuple):
    """The frequency of a dinucleotide at the positions from `start` to `end`, inclusive."""

    start: int
    end: int
    weight: float
    code: int


def build_weights(
    width: int, features: Sequence[Feature], score_range: tuple[float, float] | None = None
) -> Floats:
    """Return the dinucleotide matrix of `features`, given the minimum and range of raw scores."""
    minimum, scale = score_range or _compute_score_range(features)
    matrix = np.full((width - 1, 16), -minimum / (width - 1))
    for start, end, weight, code in features:
        matrix[start : end + 1, code] += weight / (end - start + 1)
    return np.asarray(matrix / scale)


def format_model(id: str, width: int, features: Sequence[Feature]) -> str:
    minimum, scale = _compute_score_range(features)
    header = (
        f"{'_'.join(id.split())}\n{len(features)}\tLPD count\n{width}\tModel length\n"
        f"{minimum:.12f}\tMinimum\n{scale:.12f}\tRazmah\n"
    )
    return header + "".join(
        f"{start}\t{end}\t{weight:.12f}\t{code}\t{'acgt'[code // 4]}{'acgt'[code % 4]}\n"
        for start, end, weight, code in features
    )


def _compute_score_range(features: Sequence[Feature]) -> tuple[float, float]:
    weights = [feature.weight for feature in features]
    return sum(min(weight, 0) for weight in weights), sum(map(abs, weights))


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    """Yield dinucleotide weights that reproduce SiteGA's score, from 0 to 1."""
    for first in (index for index, line in enumerate(lines.lines) if SIGNATURE.match(line)):
        if "coefficient" in lines[first + 2].lower():
            raise lines.make_error(
                first + 2, "older SiteGA scores are not additive; retrain the model"
            )
        try:
            count, width, minimum, scale = (
                float(lines.split_fields(first + i)[0]) for i in range(4)
            )
            indices = range(first + 4, min(first + 4 + int(count), len(lines)))
            features = np.array([lines.split_fields(index)[:4] for index in indices], float)
            starts, ends, codes = features[:, [0, 1, 3]].T.astype(int)
        except ValueError, IndexError, OverflowError:
            raise lines.make_error(
                first, "expected SiteGA's four header values and features"
            ) from None
        valid = (starts >= 0) & (starts <= ends) & (ends <= width - 2) & (codes >= 0) & (codes < 16)
        is_valid_header = len(features) == count and 2 <= width <= MAX_WIDTH and scale > 0
        if not (is_valid_header and valid.all()):
            raise lines.make_error(
                first + 4 + int(valid.argmin()), "the features do not fit the header"
            )
        parsed = list(map(Feature, starts, ends, features[:, 2], codes, strict=True))
        matrix = build_weights(int(width), parsed, (minimum, scale))
        label = lines[first - 1] if first else ""
        yield make_motif(lines, first, matrix, label, kind="log-odds")
