"""Alternative names of contigs."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..files.text import Lines, read_lines, read_text
from .partition import normalize_contig

# Maps a normalized contig name to the canonical name of its contig.
type Aliases = dict[str, str]

_DEFAULT_ALIASES: Aliases = {"MT": "M", "Mt": "M", "mitochondrion_genome": "M"}

_HEADER = re.compile(r"^>(\S+) (.*)$", re.MULTILINE)
_CHROMOSOME = re.compile(r"\bchromosome:? (\w+)(?:,|$)|\b(mitochondri)on\b")
_PARTIAL_CONTIG = re.compile(r"(?i)unlocali[sz]ed|unplaced|patch|alternate|scaffold|contig")
ACCESSION = re.compile(r"[A-Z]{1,2}_?\d{5,}\.\d+")


def merge_aliases(existing: Aliases, groups: Iterable[Sequence[str]]) -> Aliases:
    """Add groups of synonymous names. The shortest name of a group is its canonical name."""
    aliases = dict(existing)
    for names in groups:
        keys = [existing.get(normalize_contig(name), normalize_contig(name)) for name in names]
        shortest = min(keys, key=lambda key: (key.startswith("N") and "_" in key, len(key)))
        aliases |= dict.fromkeys(map(normalize_contig, names), "M" if "M" in keys else shortest)
    return aliases


def read_aliases(source: str | os.PathLike[str] | Mapping[str, str] | None) -> Aliases:
    """Read a mapping, or a table with one contig's names per row, such as UCSC's chromAlias."""
    if source is None or isinstance(source, Mapping):
        return merge_aliases(_DEFAULT_ALIASES, (source or {}).items())
    lines = Lines(Path(source), read_text(Path(source)))
    rows = {
        index: re.split(r'[\s,;"]+', line.strip('"'))
        for index, line in enumerate(lines.lines)
        if line[0] != "#"
    }
    # The older chromAlias format has the source of each alias in a third column.
    sources = {row[-1] for row in rows.values() if len(row) == 3}
    groups = [[name for name in row if name not in ("", "na", "NA")] for row in rows.values()]
    if sources and sources <= {"ensembl", "refseq", "genbank", "assembly", "ucsc", "ncbi"}:
        groups = [row[:2] for row in groups]
        by_target: dict[str, list[str]] = {}
        for alias, target in groups:
            by_target.setdefault(target, [target]).append(alias)
        groups = list(by_target.values())
    if not any(len(row) > 1 for row in groups):
        raise lines.make_error(0, "expected two or more names of one contig per row, got only one")
    return merge_aliases(_DEFAULT_ALIASES, filter(None, groups))


def read_header_aliases(path: Path) -> list[tuple[str, str]]:
    """Return (chromosome, accession) pairs from NCBI-style FASTA header descriptions."""
    by_chromosome: dict[str, list[str]] = {}
    for text in read_lines(path, math.inf, line_limit=1 << 32):
        for accession, description in _HEADER.findall(text) if ">" in text else ():
            if (match := _CHROMOSOME.search(description)) and not _PARTIAL_CONTIG.search(
                description
            ):
                by_chromosome.setdefault(match[1] or "M", []).append(accession)
    return [(name, ids[0]) for name, ids in by_chromosome.items() if len(ids) == 1]
