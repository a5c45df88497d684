"""The logs of ChIPMunk, diChIPMunk and ChIPHorde."""

import re
from collections.abc import Iterator

from ...files.text import Lines
from .matrix import LABELED_ROW, Parsed, make_motif, read_labeled_rows, sort_bases

SIGNATURE = re.compile(r"(?m)^(PROG|OUTC)\|ru\.autosome")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    # ChIPHorde's last section repeats the motifs of all earlier sections.
    index = max((index for index, line in enumerate(lines.lines) if line[:5] == "OUTC|"), default=0)
    label = ""
    while index < len(lines):
        if LABELED_ROW.match(lines[index]):
            block = read_labeled_rows(lines, index)
            counts = sort_bases(lines, index, block.values.T, block.labels)
            yield make_motif(lines, index, counts, label, kind="counts")
            index = block.end
        else:
            label = lines[index].split()[-1] if lines[index].startswith("INFO|motif ") else label
            index += 1
