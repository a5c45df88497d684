"""TRANSFAC, as also written by RSAT, JASPAR and SwissRegulon."""

import re
from collections.abc import Iterator

from ..._typing import Floats
from ...alphabet import is_rna
from ...files.text import Lines
from .matrix import Parsed, is_numeric, make_motif, read_rows, sort_bases

SIGNATURE = re.compile(r"(?im)^[ \t]*P[0O][ \t,;]+[A-Z][ \t,;]")

type _Tags = dict[str, list[str]]

_LETTER = re.compile(r"\b[A-Za-z]\b")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    tags: _Tags = {}
    matrix: Floats | None = None
    bases: list[str] = []
    index = header_index = 0
    while index <= len(lines):
        if (line := lines[index]) == "XX":
            index += 1
            continue
        tag, text = line[:2].upper(), line[2:].lstrip(" \t,;")
        starts_motif = tag in ("P0", "PO") or (tag in ("AC", "ID", "NA") and tag in tags)
        if tag in ("//", "") or (starts_motif and matrix is not None):
            label = next((tags[key][0] for key in ("AC", "ID", "NA", "DE") if key in tags), "")
            if matrix is not None:
                yield _build_motif(lines, header_index, matrix, label, tags, is_rna(bases))
            elif label:
                yield label
            tags, matrix = {}, None
        if tag in ("P0", "PO"):
            header_index, bases = index, _LETTER.findall(text)
            block = read_rows(lines, index + 1, value_count=max(len(bases), 1))
            matrix = sort_bases(lines, index, block.values, bases) if block else None
            index = block.end
            continue
        if not tag.isalpha() and is_numeric(line) and (tags or index > header_index > 0):
            raise lines.make_error(index, "a row of numbers must follow a P0 line or another row")
        if text:
            tags.setdefault(tag, []).append(text)
        index += 1


def _build_motif(
    lines: Lines, index: int, matrix: Floats, label: str, tags: _Tags, single_strand: bool
) -> Parsed:
    name = tags.get("NA", [""])[0] if "AC" in tags or "ID" in tags else ""
    name = name or (tags.get("ID", [""])[0] if "AC" in tags else "")
    texts = (text.split(";")[0].strip().upper().replace("U", "T") for text in tags.get("BS", []))
    sites = tuple(filter(None, texts))
    comments = dict(text.partition(":")[::2] for text in tags.get("CC", []))
    tag_by_key = {"family": "tf_family", "class": "tf_class", "taxon": "tax_group"}
    metadata = {key: comments[tag].strip() for key, tag in tag_by_key.items() if tag in comments}
    return make_motif(
        lines,
        index,
        matrix,
        label,
        name,
        sites=sites,
        single_strand=single_strand,
        metadata=metadata,
    )
