"""Rows labeled by base: JASPAR, RSAT tab and UniPROBE."""

import re
from collections.abc import Iterator

from ...alphabet import is_rna
from ...files.text import Lines
from .matrix import LABELED_ROW, Parsed, is_numeric, make_motif, read_labeled_rows, sort_bases

SIGNATURE = re.compile(
    r"""(?im)^[ \t"]*[ACGTU]{1,2}"?(?:[ \t]*[:|\[,;]|[ \t])[ \t\["]*[-+]?\.?\d"""
)

_AFTER_LABEL = re.compile(r'"?(?:\s+|[,;](?=\S+$))"?')
_UNIPROBE_NAME = re.compile(r"(?:Gene|Protein|#\s*Motif):\s*(\S+)")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    """Yield each motif, or the identifier of one that has no matrix."""
    # UniPROBE's full files contain three matrices per motif.
    only_probabilities = "Probability matrix" in lines.text
    index, label, has_header = 0, ("", ""), False
    while index < len(lines):
        line = lines[index]
        if LABELED_ROW.match(line):
            block = read_labeled_rows(lines, index)
            if not only_probabilities or lines[index - 1] == "Probability matrix":
                matrix = sort_bases(lines, index, block.values.T, block.labels)
                yield make_motif(lines, index, matrix, *label, single_strand=is_rna(block.labels))
                label, has_header = ("", ""), False
            index = block.end
            continue
        if line.startswith((">", '">')):
            if has_header:
                yield label[0]
            label, has_header = split_header(line), True
        elif match := _UNIPROBE_NAME.match(line):
            label = (match[1], "")
        elif only_probabilities or line[0] in ";#":
            pass
        elif sum(map(is_numeric, line.split())) > 3:
            raise lines.make_error(
                index, "unknown format: expected A, C, G or T before these numbers"
            )
        elif not (has_header or line.startswith(("//", "Cutoff_"))):
            label = (line, "")
        index += 1
    if has_header:
        yield label[0]


def split_header(line: str) -> tuple[str, str]:
    """Split `>ID NAME` into identifier and name. The name ends at the next tab."""
    text = line.strip('"').removeprefix(">").strip().removeprefix("MOTIF ")
    label, *rest = _AFTER_LABEL.split(text, maxsplit=1)
    return label, rest[0].split("\t")[0] if rest else ""
