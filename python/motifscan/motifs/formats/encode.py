"""ENCODE's motifs.txt, where each row starts with its consensus letter."""

import re
from collections.abc import Iterator

import numpy as np

from ...files.text import Lines
from .jaspar import split_header
from .matrix import Parsed, make_motif

_ROW = r"[ACGTRYSWKMBDHVN](?:[ \t]+[01](?:\.\d*)?(?:e-\d+)?){4}"
_CONSENSUS_ROW = re.compile(_ROW)
# Unlike rows labeled by base, these come five or more in sequence, or have an ambiguity code.
SIGNATURE = re.compile(rf"(?m)^(?:{_ROW}\n){{4}}{_ROW}$|^(?![ACGT]){_ROW}$")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    index, label = 0, ("", "")
    while index < len(lines):
        start = index
        while _CONSENSUS_ROW.fullmatch(lines[index]):
            index += 1
        if index > start:
            rows = [line.split()[1:] for line in lines.lines[start:index]]
            yield make_motif(lines, start, np.array(rows, float), *label, kind="probabilities")
            continue
        if lines[index].startswith(">"):
            label = split_header(lines[index])
        elif start and not lines[index].startswith("#"):
            raise lines.make_error(
                index, "expected a letter and four probabilities, or a motif's name"
            )
        index += 1
