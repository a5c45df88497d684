"""CIS-BP, in single files and in bulk."""

import re
from collections.abc import Iterator

from ...alphabet import is_rna
from ...files.text import Lines
from .matrix import Parsed, get_file_stem, is_numeric, make_motif, read_rows, sort_bases

SIGNATURE = re.compile(r'(?im)^[ \t"]*Pos(?:ition)?[ \t,;"]+[A-Z][ \t,;"]')

_TAG = re.compile(r"(?i)(TF Name|RBP Name|Motif|Family)[\s,;]+(.*)")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    tags: dict[str, str] = {}
    index = 0
    while index < len(lines):
        if SIGNATURE.match(lines[index]):
            bases = lines.split_fields(index)[1:]
            block = read_rows(lines, index + 1, value_count=len(bases))
            label, name = tags.get("motif", ""), tags.get("tf name", tags.get("rbp name", ""))
            if block:
                matrix = sort_bases(lines, index, block.values, bases)
                metadata = {"family": tags["family"]} if "family" in tags else {}
                yield make_motif(
                    lines,
                    index,
                    matrix,
                    label,
                    name,
                    single_strand=is_rna(bases),
                    metadata=metadata,
                )
            else:
                yield label or get_file_stem(lines.path)
            tags, index = {}, block.end
            continue
        if is_numeric(lines[index]) and index > 0:
            raise lines.make_error(index, "a row of numbers must follow a Pos line or another row")
        if tag := _TAG.match(lines[index]):
            tags[tag[1].lower()] = tag[2]
        index += 1
