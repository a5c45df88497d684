"""Formatting of motifs as MEME, JASPAR, TRANSFAC, HOMER and HOCOMOCO text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..._typing import Floats
from ...alphabet import enumerate_kmers
from ...runtime import provenance
from ..motif import Motif

FORMATS = {
    ".meme": "meme",
    ".jaspar": "jaspar",
    **dict.fromkeys((".transfac", ".tf"), "transfac"),
    **dict.fromkeys((".homer", ".motif", ".motifs"), "homer"),
    **dict.fromkeys((".hocomoco", ".pcm", ".pwm", ".dpcm", ".dpwm"), "hocomoco"),
}
_UNIFORM = "0.25 0.25 0.25 0.25"
EMPTY_COMMENT = "# motifscan: no motifs\n"
"""The content of a file without motifs in a format that has no header."""
EMPTY_FILE = re.compile(
    rf"{EMPTY_COMMENT}\s*|MEME version 5\s+# motifscan .*\s+ALPHABET.*\s+strands.*\s+Back.*\nA .*\s*"
)
SINGLE_STRAND_COMMENT = "# motifscan single-strand:"


def format_empty_file(path: Path) -> str | None:
    """Return the content of a file without motifs, or None if `path` is no motif file."""
    format = FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    return format and ("".join(format_meme([])) if format == "meme" else EMPTY_COMMENT)


def format_meme(motifs: Sequence[Motif]) -> Iterator[str]:
    strands = "+" if all(motif.single_strand for motif in motifs) else "+ -"
    yield f"MEME version 5\n\n# {provenance.METADATA_KEY} {provenance.format_record()}\n\n"
    # MEME's format has one setting for the whole file.
    if strands != "+" and (ids := [_to_token(m.id) for m in motifs if m.single_strand]):
        yield "".join(f"{SINGLE_STRAND_COMMENT} {id}\n" for id in ids) + "\n"
    yield f"ALPHABET= ACGT\n\nstrands: {strands}\n\n"
    backgrounds = {motif.metadata.get("background", _UNIFORM) for motif in motifs}
    frequencies = (backgrounds.pop() if len(backgrounds) == 1 else _UNIFORM).split()
    yield "Background letter frequencies\nA {} C {} G {} T {}\n".format(*frequencies)
    for motif in motifs:
        # MEME's and Biopython's readers accept only integer site counts.
        site_count = max(round(float(motif.counts.sum(axis=1).mean())), 1)
        yield f"\nMOTIF {_to_token(motif.id)} {_to_token(motif.name)}".rstrip() + "\n"
        sizes = f"alength= 4 w= {motif.width} nsites= {site_count}"
        evalue = motif.metadata.get("evalue") or motif.metadata.get("pvalue", "0")
        yield f"letter-probability matrix: {sizes} E= {evalue}\n"
        yield _format_matrix(motif.probabilities, " ")


def format_jaspar(motifs: Sequence[Motif]) -> Iterator[str]:
    for motif in motifs:
        yield _format_header(motif)
        rows = _format_matrix(_get_values(motif).T, " ").splitlines()
        for base, row in zip("ACGT", rows, strict=True):
            yield f"{base}  [ {row} ]\n"


def format_transfac(motifs: Sequence[Motif]) -> Iterator[str]:
    for motif in motifs:
        yield f"AC  {motif.id}\nXX\n" + (f"ID  {motif.name}\nXX\n" if motif.name else "")
        yield "P0      A      C      G      T\n"
        rows = _format_matrix(motif.counts, "      ").splitlines()
        for position, (row, base) in enumerate(zip(rows, motif.consensus, strict=True), 1):
            yield f"{position:02}      {row}      {base}\n"
        yield "XX\n"
        for number, site in enumerate(motif.sites):
            yield f"BS  {site}; site_{number}; 1; {len(site)}; 0; p\n"
        for key, tag in (("taxon", "tax_group"), ("family", "tf_family"), ("class", "tf_class")):
            yield f"CC  {tag}:{motif.metadata[key]}\n" if key in motif.metadata else ""
        yield "//\n"


def format_homer(motifs: Sequence[Motif], default_thresholds: Iterable[float]) -> Iterator[str]:
    for motif, default in zip(motifs, default_thresholds, strict=True):
        threshold = float(motif.metadata.get("homer_threshold", default))
        yield f">{motif.consensus}\t{motif.id}\t{threshold:.6f}\n"
        yield _format_matrix(motif.probabilities, "\t")


def format_hocomoco(motifs: Sequence[Motif]) -> Iterator[str]:
    for motif in motifs:
        # A square matrix is ambiguous without column names.
        rows, columns = motif.matrix.shape
        is_ambiguous = rows == 4 or rows == columns
        names = "\t".join(enumerate_kmers(1 + motif.dinucleotide)) + "\n" if is_ambiguous else ""
        yield _format_header(motif) + names + _format_matrix(_get_values(motif), "\t")


def _get_values(motif: Motif) -> Floats:
    """Return counts or log-odds. Log-odds without a negative value would be read back as counts."""
    return motif.matrix if motif.kind == "log-odds" and motif.matrix.min() < 0 else motif.counts


def _format_header(motif: Motif) -> str:
    return f">{_to_token(motif.id)}\t{motif.name}".rstrip() + "\n"


def _to_token(text: str) -> str:
    return "_".join(text.split())


def _format_matrix(matrix: Floats, separator: str) -> str:
    row = separator.join(["%.12g"] * matrix.shape[1]) + "\n"
    return row * len(matrix) % tuple(matrix.ravel().tolist())
