"""The text formats of MEME, STREME and DREME."""

import re
from collections.abc import Iterator

from ...files.text import Lines
from ..motif import infer_kind
from .matrix import Parsed, make_motif, read_rows
from .writers import SINGLE_STRAND_COMMENT

SIGNATURE = re.compile(r"(?im)^\W*(MEME version|letter-probability matrix)")

_MOTIF = re.compile(r"MOTIF\s+(\S+)(?:\s+(?!width\s*=)(\S.*?))?(?:\s+width\s*=.*)?")
_TITLES = ("letter-probability matrix", "log-odds matrix")
_ATTRIBUTE = re.compile(r"\b(w|nsites|e)\s*=\s*(\S+)")
_BACKGROUND = re.compile(
    r"Background letter frequencies.*\n"
    + r"\s+".join(rf"{base}\s+(\d*\.\d+)" for base in ("A", "C", "G", "[TU]"))
)
_NONZERO = re.compile(r"[0.]*[1-9][\d.]*(e[-+]?\d+)?")
_SYMBOLS = re.compile(r"""(?:^|~\s*)(\S)(?=\s|$)""")


def parse_motifs(lines: Lines) -> Iterator[Parsed]:
    """Yield each motif, or the identifier of one that has no matrix."""
    candidates = [index for index, line in enumerate(lines.lines) if line[0] in "Mm"]
    starts = [index for index in candidates if lines[index][:6].rstrip().upper() == "MOTIF"]
    # In full output, the headings within a motif's section start with "Motif".
    starts = [index for index in starts if lines[index].startswith("MOTIF")] or starts
    single_strand = _read_header(lines, starts[0] if starts else len(lines))
    background = _read_background(lines, starts[0] if starts else 0)
    comments = (line.rpartition(" ") for line in lines.lines[: starts[0] if starts else 0])
    single_strand_ids = {id for prefix, _, id in comments if prefix == SINGLE_STRAND_COMMENT}
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        header = _MOTIF.fullmatch("MOTIF" + lines[start][5:])
        if header is None:
            raise lines.make_error(start, "MOTIF needs an identifier")
        section = enumerate(lines.lines[start:end], start)
        titles = [(line.lower(), index) for index, line in section if line[0] in "Ll"]
        title_indices = [
            index for prefix in _TITLES for title, index in titles if title.startswith(prefix)
        ]
        is_single_strand = single_strand or header[1] in single_strand_ids
        yield _read_matrix(lines, title_indices, header, is_single_strand, background) or header[1]


def _read_header(lines: Lines, end: int) -> bool:
    """Reject alphabets other than DNA and RNA, and return whether the file is single-stranded."""
    strands, alphabet = None, "ACGT"
    for index, line in enumerate(lines.lines[:end]):
        if line.lower().startswith("strands:"):
            strands = line.partition(":")[2]
        elif line.upper().startswith("ALPHABET"):
            if simple := re.fullmatch(r"(?i)ALPHABET\s*=\s*(\S+)", line):
                alphabet = simple[1].upper()
            else:
                definitions = []
                for definition in lines.lines[index + 1 : end]:
                    if definition.startswith(("END ALPHABET", "*")):
                        break
                    definitions.append(re.sub(r'"[^"]*"', "", definition))
                core = (_SYMBOLS.findall(text) for text in definitions if "=" not in text)
                alphabet = "".join(sorted(symbol for symbols in core for symbol in symbols))
            if alphabet not in ("ACGT", "ACGU"):
                kind = "protein" if len(alphabet) >= 20 else "custom or modified-base"
                raise lines.make_error(
                    index, f"{kind} alphabet ({alphabet[:30]}); expected DNA or RNA"
                )
    return alphabet == "ACGU" if strands is None else "-" not in strands


def _read_background(lines: Lines, end: int) -> dict[str, str]:
    """Return the file's base frequencies as metadata, unless they are uniform."""
    match = _BACKGROUND.search("\n".join(lines.lines[:end]))
    uniform = match is None or all(abs(float(value) - 0.25) < 0.002 for value in match.groups())
    return {} if uniform or match is None else {"background": " ".join(match.groups())}


def _read_matrix(
    lines: Lines,
    title_indices: list[int],
    header: re.Match[str],
    single_strand: bool,
    metadata: dict[str, str],
) -> Parsed | None:
    if not title_indices:
        return None
    title_index = title_indices[0]
    prefixes = [lines[index][:3].lower() for index in title_indices[:2]]
    if len(prefixes) > 1 and prefixes[0] == prefixes[1]:
        raise lines.make_error(title_indices[1], "a second matrix without a MOTIF line of its own")
    attributes = dict(_ATTRIBUTE.findall(lines[title_index].lower()))
    try:
        width, site_count = int(attributes.get("w", -1)), float(attributes.get("nsites", 0))
    except ValueError:
        raise lines.make_error(title_index, "w= and nsites= must be numbers") from None
    block = read_rows(lines, title_index + 1)
    if width not in (-1, len(block)):
        raise lines.make_error(title_index, f"w= {width}, but {len(block)} rows follow")
    if not block:
        return None
    if (column_count := block.values.shape[1]) != 4:
        raise lines.make_error(
            block.start, f"rows of {column_count} letters; expected 4, for DNA or RNA"
        )
    is_log_odds = lines[title_index].lower().startswith("log-odds")
    kind = "log-odds" if is_log_odds else infer_kind(block.values)
    if kind == "log-odds" and not is_log_odds:
        raise lines.make_error(
            block.start + int(block.values.min(axis=1).argmin()),
            "a negative probability; if these are contribution scores, as in TF-MoDISco's CWM, export the PFM instead",
        )
    if _NONZERO.fullmatch(attributes.get("e", "")):
        metadata = metadata | {"evalue": attributes["e"]}
    return make_motif(
        lines,
        title_index,
        # MEME writes hundredths of a bit.
        block.values / 100 if is_log_odds else block.values,
        header[1],
        header[2] or "",
        kind=kind,
        site_count=site_count or None,
        single_strand=single_strand,
        metadata=metadata,
    )
