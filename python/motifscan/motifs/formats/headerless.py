"""Matrices without row labels: HOCOMOCO, HOMER, Cluster-Buster, gimmemotifs and raw JASPAR."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from ...alphabet import is_rna
from ...constants import Layout
from ...files.text import Lines
from .jaspar import split_header
from .matrix import Block, Parsed, is_numeric, make_motif, read_rows, sort_bases

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_HOMER = re.compile(rf">([ACGTURYSWKMBDHVN]+)\s+(\S.*?)\s+({_NUMBER})(?:\s+[-+.\d].*)?")
_HOMER_TABS = re.compile(rf">([ACGTURYSWKMBDHVNacgtun]*)\t([^\t]+)\t({_NUMBER}) *(?:\t.*)?")
_COLUMN_NAMES = re.compile(r"""(?i)(?:[\s,;"]*\b[ACGTU]{1,2}\b"?){4,16}""")
# As in CTCF(Zf)/CD4+-CTCF-ChIP-Seq(Barski_et_al.)/Homer.
_HOMER_FACTOR = re.compile(r"([^(/,]+)[(/]")
_ATTRACT_ID = re.compile(r"s?\d+|M\d+_[\d.]+")


class _Header(NamedTuple):
    id: str = ""
    name: str = ""
    homer_threshold: str | None = None


def parse_motifs(lines: Lines, layout: Layout | None) -> Iterator[Parsed]:
    blocks = list(_iter_blocks(lines))
    layouts = {_infer_from_shape(block) for _, _, block in blocks if block} - {None}
    # In ATtRACT, a database of RNA motifs, each header ends in the width instead of a name.
    has_widths = all(header.name == str(len(block)) for header, _, block in blocks)
    is_attract = has_widths and all(_ATTRACT_ID.fullmatch(header.id) for header, _, _ in blocks)
    for header, bases, block in blocks:
        if not block:
            yield header.id
            continue
        values, threshold = block.values, header.homer_threshold
        axis = "rows" if bases or threshold or is_attract else _infer_from_shape(block) or layout
        axis = axis or (next(iter(layouts)) if len(layouts) == 1 else _infer_from_totals(values))
        if axis is None:
            raise lines.make_error(
                block.start,
                "cannot tell whether positions are the rows or the columns of this square matrix; "
                "set `layout`, here or in convert",
            )
        matrix = values if axis == "rows" else values.T
        if axis == "columns" and layout is None and _has_other_alphabet(values):
            message = (
                f"each row has {values.shape[1]} letters with a constant total; expected 4, for DNA "
                "or RNA. If the positions are the columns, set `layout=columns`"
            )
            raise lines.make_error(block.start, message)
        if matrix.shape[1] not in (4, 16):
            message = f"expected 4 (or 16) rows or columns for DNA, found {values.shape}"
            raise lines.make_error(block.start, message)
        matrix = sort_bases(lines, block.start - 1, matrix, bases) if bases else matrix
        metadata = {"homer_threshold": threshold} if threshold else {}
        if threshold and (factor := _HOMER_FACTOR.match(header.id)):
            metadata["factor"] = factor[1]
        # HOMER's header starts with the consensus.
        single_strand = is_attract or is_rna(header.name if threshold else bases)
        name = "" if has_widths else header.name
        yield make_motif(
            lines,
            block.start,
            matrix,
            header.id,
            name,
            single_strand=single_strand,
            metadata=metadata,
        )


def _parse_header(line: str) -> _Header:
    if homer := _HOMER_TABS.fullmatch(line) or _HOMER.fullmatch(line):
        consensus, label, threshold = homer.groups()
        return _Header(label, consensus, threshold)
    return _Header(*split_header(line))


def _iter_blocks(lines: Lines) -> Iterator[tuple[_Header, list[str], Block]]:
    """Yield each matrix with its header and its column names, if any."""
    has_headers = any(line.startswith((">", '">')) for line in lines.lines)
    header: _Header | None = None
    bases: list[str] = []
    index, has_block = 0, False
    while index < len(lines):
        line = lines[index]
        if is_numeric(line) and not (header is None and _is_name(line)):
            if header is None and has_block and lines[index - 1] != "//":
                raise lines.make_error(
                    index, "these rows belong to no motif; expected a name above"
                )
            block = read_rows(lines, index)
            if header is None:
                _reject_gaps(lines, block)
            yield header or _Header(), bases, block
            header, bases, index, has_block = None, [], block.end, True
            continue
        if line.startswith((">", '">')):
            if header:
                yield header, [], Block(index, index, np.empty((0, 4)))
            header = _parse_header(line)
        elif _COLUMN_NAMES.fullmatch(line):
            bases = lines.split_fields(index)
        elif line.startswith(("#", ";", "//")):
            pass
        elif has_block and (has_headers or sum(map(is_numeric, lines.split_fields(index))) > 2):
            raise lines.make_error(
                index, f"expected numbers or a motif's name, found {line[:40]!r}"
            )
        elif sum(map(is_numeric, lines.split_fields(index))) > 2 and (header or not has_headers):
            raise lines.make_error(index, f"expected numbers, found {line[:40]!r}")
        elif not has_headers:
            header = _Header(*split_header(line))
        index += 1
    if header and has_headers:
        yield header, [], Block(index, index, np.empty((0, 4)))


def _is_name(line: str) -> bool:
    """Return whether a line that starts with a digit is a name, such as 1-CACGTG."""
    return re.fullmatch(r"\d\S*[A-DF-Za-df-z_][^\s,;]*", line) is not None


def _reject_gaps(lines: Lines, block: Block) -> None:
    gaps = np.flatnonzero(np.diff(lines.numbers[block.start : block.end]) > 1) + 1
    if len(gaps) and np.diff([0, *gaps, len(block)]).min() >= 4:
        message = "is this a new motif? Add a line '>name', or remove the empty line above"
        raise lines.make_error(block.start + int(gaps[0]), message)


def _infer_from_shape(block: Block) -> Layout | None:
    rows, columns = len(block) in (4, 16), block.values.shape[1] in (4, 16)
    return None if rows and columns else "columns" if rows else "rows"


def _has_other_alphabet(values: Floats) -> bool:
    """Return whether the rows, and not the columns, have the constant totals of positions."""
    row_totals = values.sum(axis=1)
    if values.min() < 0 or not _is_constant(row_totals) or _is_constant(values.sum(axis=0)):
        return False
    # A count matrix can have equal totals for its 4 bases by chance, but hardly for 16 pairs.
    return len(values) == 16 or abs(row_totals[0] - 1) <= 0.02


def _is_constant(totals: Floats) -> bool:
    return bool(np.ptp(totals) <= 0.02 * totals.max())


def _infer_from_totals(values: Floats) -> Layout | None:
    """Infer an ambiguous layout: prefer mononucleotides, else the axis with constant totals."""
    if len(values) != len(values.T):
        return "columns" if len(values) == 4 else "rows"
    # Log-odds have constant totals after exponentiation.
    for odds in [values] if values.min() >= 0 else [np.exp(values), np.exp2(values)]:
        rows, columns = _is_constant(odds.sum(axis=1)), _is_constant(odds.sum(axis=0))
        if rows != columns:
            return "rows" if rows else "columns"
    return "rows" if np.array_equal(values, values.T) else None
