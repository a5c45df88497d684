"""The HTML reports of MEME, STREME and DREME, which embed their motifs as JSON."""

import json
import re
from collections.abc import Iterator

import numpy as np

from ...errors import NoMotifError
from ...files.text import Lines
from .matrix import Parsed, make_motif

SIGNATURE = re.compile(r"(?i)\A\s*<(!doctype html|html)")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    try:
        data, _ = json.JSONDecoder().raw_decode(lines.text.split("var data =", 1)[1].lstrip())
        options = data.get("options", {})
        is_stranded = options.get("strands") in ("given", "none") or options.get("revcomp") is False
        records = [
            (
                np.array(motif["pwm"], float),
                str(motif["id"]),
                str(motif.get("alt", "")),
                float(motif.get("nsites") or motif.get("total_sites") or 0),
            )
            for motif in data["motifs"]
        ]
    except AttributeError, LookupError, TypeError, ValueError, RecursionError:
        message = "an HTML page without motifs; for MEME's output, use meme.txt or meme.xml"
        raise NoMotifError(f"{lines.path}: {message}") from None
    for matrix, label, name, site_count in records:
        fields = {"site_count": site_count or None, "single_strand": is_stranded}
        yield make_motif(lines, 0, matrix, label, name, kind="probabilities", **fields)
