"""The JSON of JASPAR's API: one matrix, a list of them, or a page of results."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...alphabet import is_rna
from ...errors import InputError
from ...files.text import Lines
from .matrix import Parsed, make_motif, sort_bases

SIGNATURE = re.compile(r'(?s)\A[\[{].*"(?:pfm|matrix_id)"\s*:')

_METADATA_KEYS = {"family": "family", "class": "class", "taxon": "tax_group"}


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    try:
        content = json.loads(lines.text)
    except json.JSONDecodeError as error:
        raise InputError(f"{lines.path}, line {error.lineno}: invalid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{lines.path}: the JSON is nested too deeply") from None
    records = content.get("results", [content]) if isinstance(content, dict) else content
    for number, record in enumerate(records if isinstance(records, list) else [records], 1):
        try:
            bases = list(record["pfm"])
            counts = np.array([record["pfm"][base] for base in bases], float, ndmin=2).T
        except KeyError, IndexError, TypeError, ValueError, OverflowError:
            raise InputError(
                f'{lines.path}, record {number}: expected "pfm" with equally long lists of counts '
                "for A, C, G and T; JASPAR's search results have none, so download each matrix"
            ) from None
        metadata = {key: _join_values(record.get(tag)) for key, tag in _METADATA_KEYS.items()}
        yield make_motif(
            lines,
            0,
            sort_bases(lines, 0, counts, bases),
            _join_values(record.get("matrix_id")),
            _join_values(record.get("name")),
            single_strand=is_rna(bases),
            metadata={key: value for key, value in metadata.items() if value},
        )


def _join_values(value: Any) -> str:
    """Format a field, which is a list for the factors of a dimer."""
    return "::".join(map(str, value)) if isinstance(value, list) else str(value or "")
