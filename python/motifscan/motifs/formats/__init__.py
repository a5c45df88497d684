"""Parsers of motif file formats, and format detection by content."""

import re
from pathlib import Path

import numpy as np

from ...constants import Layout
from ...errors import NoMotifError, format_list, warn
from ...files.arrays import is_hdf5_file
from ...files.text import Lines, read_text
from ..motif import Motif
from . import (
    chipmunk,
    cisbp,
    encode,
    headerless,
    jaspar,
    jaspar_json,
    meme,
    meme_html,
    meme_xml,
    modisco,
    sitega,
    sites,
    transfac,
    universalmotif,
    writers,
)
from .matrix import InvalidMotif

# In the order in which signatures are tested. Each module's `parse_motifs` yields a `Motif`, the
# identifier of a motif without a matrix, or an `InvalidMotif`.
_DIALECTS = (
    jaspar_json,
    meme_html,
    meme_xml,
    meme,
    universalmotif,
    chipmunk,
    sitega,
    transfac,
    cisbp,
    encode,
    jaspar,
    sites,
)
_HEAD_LINES = 2000
_STRUCTURED = re.compile(r"""(?m)^---$|^[{}]$|"\w+"\s*:|^(?:- )?[a-z_]{3,}:(?: \S+)?$""")


def read_motif_file(path: Path, layout: Layout | None = None) -> list[Motif]:
    """Read a file's motifs. Only a file that motifscan wrote for an empty result may have none."""
    if is_hdf5_file(path):
        return modisco.read_motifs(path)
    text = read_text(path)
    return [] if writers.EMPTY_FILE.fullmatch(text) else parse_motifs(Lines(path, text), layout)


def parse_motifs(lines: Lines, layout: Layout | None = None) -> list[Motif]:
    # Search only the first lines: searching all would take as long as parsing them.
    head = "\n".join(lines.lines[:_HEAD_LINES])
    dialect = next((dialect for dialect in _DIALECTS if dialect.SIGNATURE.search(head)), None)
    if dialect in (None, jaspar) and len(_STRUCTURED.findall(head)) > 2:
        raise NoMotifError(f"{lines.path}: this looks like JSON or YAML, in no known motif format")
    # `Motif` rejects values that overflow.
    with np.errstate(all="ignore"):
        parsed = list(
            dialect.parse_motifs(lines) if dialect else headerless.parse_motifs(lines, layout)
        )
    motifs = [motif for motif in parsed if isinstance(motif, Motif)]
    errors = [item.error for item in parsed if isinstance(item, InvalidMotif)]
    if len(errors) > len(motifs):
        raise errors[0]
    if errors:
        warn(f"skipped {len(errors):,} of {len(parsed):,} motifs: {format_list(errors, 3)}")
    if not motifs and re.match(r"\W*(MEME version|$)", head):
        raise NoMotifError(f"{lines.path}: this motif file is empty")
    if not motifs:
        raise NoMotifError(f"{lines.path}: found no motif in any known format")
    if empty_ids := [label for label in parsed if isinstance(label, str)]:
        warn(f"{lines.path}: skipped motifs without a matrix: {format_list(empty_ids)}")
    return motifs
