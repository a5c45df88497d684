"""The XML of MEME, STREME and DREME."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np

from ...errors import InputError
from ...files.text import Lines
from .matrix import Parsed, make_motif, sort_bases

SIGNATURE = re.compile(r"\A\s*<")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    root = _parse_xml(lines)
    symbols = {
        letter.get("id", ""): letter.get("symbol", "")
        for letter in root.iterfind(".//alphabet/letter")
        if "equals" not in letter.attrib
    }
    if sorted(symbols.values()) not in (list("ACGT"), list("ACGU")):
        kind = "protein" if len(symbols) >= 20 else "custom or modified-base"
        raise InputError(f"{lines.path}: {kind} alphabet; expected DNA or RNA")
    is_stranded = root.findtext(".//model/strands") in ("forward", "none", "given")
    starts = [index for index, line in enumerate(lines.lines) if line.startswith("<motif ")]
    for number, motif in enumerate(root.iter("motif")):
        index = starts[number] if number < len(starts) else 0
        label = motif.get("name") or motif.get("seq") or motif.get("id", "")
        rows = [position.attrib for position in motif.iterfind("pos")] or [
            {value.get("letter_id", ""): value.text or "" for value in row}
            for row in motif.iterfind("probabilities/alphabet_matrix/alphabet_array")
        ]
        if not rows:
            yield label
            continue
        try:
            values = np.array([[float(row[letter]) for letter in symbols] for row in rows])
            site_count = float(
                motif.get("sites") or motif.get("nsites") or motif.get("npassing") or 0
            )
        except (KeyError, ValueError) as error:
            raise lines.make_error(index, f"motif {label} lacks a number ({error})") from None
        matrix = sort_bases(lines, index, values, list(symbols.values()))
        fields = {
            "kind": "probabilities",
            "site_count": site_count or None,
            "single_strand": is_stranded,
        }
        yield make_motif(lines, index, matrix, label, motif.get("alt", ""), **fields)


def _parse_xml(lines: Lines) -> ElementTree.Element:
    # These programs declare no entities, and nested entities can exhaust memory.
    if "<!ENTITY" in lines.text:
        index = next(index for index, line in enumerate(lines.lines) if "<!ENTITY" in line)
        raise lines.make_error(index, "XML entities are not allowed in a motif file")
    try:
        root = ElementTree.fromstring(lines.text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{lines.path}: malformed XML ({error})") from None
    if root.tag.upper() not in ("MEME", "STREME", "DREME"):
        raise lines.make_error(
            0, f"expected the XML of MEME, STREME or DREME, found <{root.tag[:30]}>"
        )
    return root
