"""Gene lists that are not tables: free text, and GMT files."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import polars as pl

from ...files.table import Table

type GeneLookup = Callable[[Iterable[str]], tuple[set[str], set[str]]]
"""Returns the names that are genes, and the subset that matches exactly."""

SET_COLUMN = "set"
SUMMARY_ROW = (
    r"(?i)^((grand )?total\b.*|sum\b.*|__\w+|N_(unmapped|multimapping|noFeature|ambiguous))$"
)
HEADER_PATTERN = re.compile(
    r"(?i)(?=\w)(.*(gene|symbol|entrez|ensembl).*s|.*(gene|symbol|entrez|ensembl)[-_ .a-z]*|x|v1|0"
    r"|(locus|feature|target|tracking|transcript)?[-_ .]?(id|name|tag)?s?|orf|row.names)"
)
"""Matches the title of a column of genes."""

# List bullets, item numbers and the indices that R prints.
_BULLET = re.compile(r"^\s*([-*\u2022]|\d+[.)]|\[\d+\])\s+")
# Parentheses without a preceding space are part of fly and yeast names, such as l(2)gl.
_NOTE = re.compile(r"(^|\s)#.*|\s\([^)]*\)")
_HEADING = re.compile(r"^(?:>\s*(.+)$|([^:,;\t]+):(?:[\s,;]|$))")
_TOKEN = re.compile(r'[^\s,;"]+')
_FIELD_SEPARATOR = re.compile("[,;]")
# The syntax of Python's and R's lists. A trailing apostrophe alone is part of a name, as in IMP2'.
_QUOTED = re.compile(r"""^\[?'(.*)'\]?$|^c\($|^[\[\])]$""")


class _Line(NamedTuple):
    number: int
    heading: str | None
    text: str
    tokens: list[str]


def is_numeric(name: str) -> bool:
    return name.removesuffix(".0").isdecimal()


def parse_free_text(lines: Mapping[int, str], lookup: GeneLookup, label: str) -> tuple[str, Table]:
    """Return the layout and the entries of `lines`, which maps line numbers to text.

    A line has one gene and a note, or several genes. Headings such as "up:" start named sets.
    """
    parsed = [_split_line(number, text) for number, text in lines.items()]
    known, exact = lookup(name for line in parsed for name in (line.text, *line.tokens))
    # A number is an Entrez ID only in a list without other genes.
    if 5 * sum(not is_numeric(name) for name in known) > len(parsed):
        known = {name for name in known if not is_numeric(name)}
    parsed = _drop_titles(parsed, known, exact)
    trailing = [token for line in parsed for token in line.tokens[1:]]
    # Words such as "was" and "set" are genes in another letter case.
    has_exact_case = _is_majority([token for line in parsed for token in line.tokens[:1]], exact)
    confirmed = exact & known if has_exact_case else known
    is_wrapped = _is_majority(set(trailing), confirmed) and len(trailing) > 1
    rows: list[tuple[int, str | None, str]] = []
    heading = None
    for line in parsed:
        heading = line.heading or heading
        genes = _select_genes(line, known, known if is_wrapped else exact & known)
        rows += ((line.number, heading, gene) for gene in genes)
    headings = {heading for _, heading, gene in rows if gene in known}
    has_sets = len(headings) > 1 and None not in headings
    layout = "sections" if has_sets else "wrapped" if is_wrapped else "list"
    return layout, _build_table(rows, label, has_sets)


def _split_line(number: int, text: str) -> _Line:
    text = _NOTE.sub("", _BULLET.sub("", text)).strip(' \t,;"\xa0')
    heading = None
    if match := _HEADING.match(text):
        heading, text = (match[1] or match[2]).strip(), text[match.end() :].strip()
    tokens = [_QUOTED.sub(r"\1", token) for token in _TOKEN.findall(text)]
    if re.match(SUMMARY_ROW, text):
        tokens = [text]
    return _Line(number, heading, text, [*filter(None, tokens)] or [text] * bool(text))


def _drop_titles(lines: list[_Line], known: set[str], exact: set[str]) -> list[_Line]:
    """Drop the header and title lines above the first gene."""
    for index, line in enumerate(lines):
        is_header = HEADER_PATTERN.fullmatch(line.text) and line.text not in exact
        is_title = len(line.tokens) > 1 and not _is_majority(line.tokens, known)
        is_title = is_title and line.tokens[0] not in exact and " " in line.text
        is_title = is_title and sum(token in exact for token in line.tokens) < 2
        if not (is_header or is_title) and (line.tokens or line.heading):
            return lines[index:]
    return lines


def _is_majority(tokens: Collection[str], genes: set[str]) -> bool:
    return 2 * sum(token in genes for token in tokens) > len(tokens)


def _select_genes(line: _Line, known: set[str], confirmed: set[str]) -> list[str]:
    """Return the entries of `line`. Only `confirmed` genes count after the first token."""
    if line.text in known:
        return [line.text]
    if _is_majority(line.tokens[1:], confirmed):
        return line.tokens
    fields = [field.strip(' "') for field in _FIELD_SEPARATOR.split(line.text)[1:]]
    if confirmed is known and not any(" " in field for field in fields):
        return line.tokens
    return line.tokens[:1] + [field for field in fields if field in confirmed]


def parse_gmt(lines: Mapping[int, str], label: str) -> Table:
    """Parse lines of a set name, a description and genes. Enrichr appends ",weight" to a gene."""
    rows: list[tuple[int, str | None, str]] = []
    for number, text in lines.items():
        name, *cells = (cell.strip(' "') for cell in text.split("\t"))
        genes = (re.sub(r",\d+\.\d+$", "", cell) for cell in cells[1:])
        rows += ((number, name, gene) for gene in genes if gene)
    return _build_table(rows, label, has_sets=True)


def _build_table(rows: list[tuple[int, str | None, str]], label: str, has_sets: bool) -> Table:
    schema = {"line": pl.UInt32, SET_COLUMN: pl.String, "gene": pl.String}
    cells = pl.DataFrame(rows, schema, orient="row")
    return Table(label, cells.select("gene", *[SET_COLUMN] * has_sets), cells["line"])
