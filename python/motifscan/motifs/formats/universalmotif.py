"""The YAML of R's universalmotif."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ...files.text import Lines
from .matrix import Parsed, make_motif

SIGNATURE = re.compile(r"(?m)^# universalmotif version|^type: (PPM|PCM|PWM|ICM)$")

_KINDS = {"PPM": "probabilities", "PCM": "counts", "PWM": "log-odds"}


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    starts = [index for index, line in enumerate(lines.lines) if line.startswith("name:")]
    for start, end in itertools.pairwise([*starts, len(lines)]):
        pairs = (line.partition(":") for line in lines.lines[start:end])
        tags = {key: value.strip(" '\"") for key, _, value in pairs}
        is_nucleotide = tags.get("alphabet") in ("DNA", "RNA")
        if not (is_nucleotide and tags.get("type") in _KINDS and "motif" in tags):
            raise lines.make_error(start, "expected a DNA or RNA motif of the type PPM, PCM or PWM")
        first = lines.lines.index("motif:", start) + 1 if not tags["motif"] else end
        rows = itertools.takewhile(lambda line: line.startswith("- "), lines.lines[first:end])
        try:
            cells = [line[2:].strip(" '\"").split() for line in rows]
            matrix = np.array(cells, float).reshape(-1, 4)
            site_count = float(tags.get("nsites") or 0)
        except ValueError:
            raise lines.make_error(first, "expected four numbers for each position") from None
        yield make_motif(
            lines,
            start,
            matrix,
            tags["name"],
            tags.get("altname", ""),
            kind=_KINDS[tags["type"]],
            site_count=site_count or None,
            single_strand=tags["alphabet"] == "RNA" or tags.get("strand") == "+",
            metadata={"family": tags["family"]} if tags.get("family") else {},
        )
