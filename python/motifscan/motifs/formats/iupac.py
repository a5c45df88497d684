"""IUPAC patterns, with spacers such as N{3} or N{0,5}."""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from ..._core import MAX_WIDTH
from ...alphabet import IUPAC, is_rna
from ...errors import InputError
from ..motif import Motif

MAX_SPACINGS = 1000

_PART = re.compile(rf"([{''.join(IUPAC)}])(?:[{{(]?(\d{{1,3}})(?:[,-](\d{{1,3}}))?[}})]?)?")


def parse_motifs(patterns: list[str]) -> Iterator[Motif]:
    """Yield a motif for each pattern and combination of spacer lengths, named by the pattern."""
    for pattern in patterns:
        text = pattern.upper().replace("U", "T")
        parts = _PART.findall(text)
        lengths = [range(int(low or 1), int(high or low or 1) + 1) for _, low, high in parts]
        if not parts or _PART.sub("", text) or not all(lengths):
            raise InputError(
                f"expected an IUPAC pattern such as AGGTCAN{{0,5}}AGG, not {pattern!r}"
            )
        if math.prod(map(len, lengths)) > MAX_SPACINGS or sum(n[-1] for n in lengths) > MAX_WIDTH:
            raise InputError(f"{pattern}: over {MAX_SPACINGS} spacings, or over {MAX_WIDTH} bases")
        for repeats in itertools.product(*lengths):
            bases = "".join(part[0] * count for part, count in zip(parts, repeats, strict=True))
            rows = [[(base in IUPAC[c]) / len(IUPAC[c]) for base in "ACGT"] for c in bases]
            yield Motif(
                np.array(rows),
                "probabilities",
                bases,
                pattern,
                single_strand=is_rna(pattern),
                metadata={"word": bases},
            )
