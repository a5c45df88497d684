"""Aligned sites, as FASTA or one to a line."""

import re
from collections.abc import Iterator

from ...errors import InputError
from ...files.text import Lines
from ..motif import Motif
from .matrix import get_file_stem

# A line of DNA, and no row of numbers.
SIGNATURE = re.compile(r"(?ims)\A(?!.*^[-+.\d\[]).*^[ACGTURYSWKMBDHVNX]+$")


def parse_motifs(lines: Lines) -> Iterator[Motif]:
    is_fasta = any(line[0] == ">" for line in lines.lines)
    records: list[tuple[int, list[str], list[str]]] = []
    for index, line in enumerate(lines.lines):
        if line[0] == ">":
            records.append((index, line[1:].split(), []))
        elif line[0] in "#;" or (not records and (is_fasta or " " in line)):
            continue  # a comment or a title
        elif is_fasta:
            records[-1][2].append(line)
        else:
            records.append((index, [], [line]))
    sites = ["".join(parts) for _, _, parts in records]
    # JASPAR writes the site in upper case and its flanks in lower case.
    if all(site != site.lower() for site in sites) and any(site != site.upper() for site in sites):
        cores = [re.sub(r"^[a-z]+|[a-z]+$", "", site) for site in sites]
        if len(set(map(len, cores))) == 1 or len(set(map(len, sites))) > 1:
            sites = cores
    # JASPAR's headers are an identifier, a name and the site's number.
    has_names = all(len(header) == 3 and header[2].isdigit() for _, header, _ in records)
    motifs: dict[tuple[str, ...], list[str]] = {}
    for (index, header, _), site in zip(records, sites, strict=True):
        key = tuple(header[:2]) if has_names else (get_file_stem(lines.path),)
        group = motifs.setdefault(key, [])
        if group and len(site) != len(group[0]):
            raise lines.make_error(
                index,
                f"a site of {len(site)} bases after ones of {len(group[0])}; aligned sites have "
                "one length (is this a sequence file, passed instead of the motifs?)",
            )
        group.append(site)
    for labels, group in motifs.items():
        try:
            yield Motif.from_sites(group, *labels)
        except InputError as error:
            raise lines.make_error(records[0][0], f"read as aligned sites, {error}") from None
