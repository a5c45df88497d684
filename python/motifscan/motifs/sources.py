"""Resolution of motif sources: files, directories, bundled collections and objects."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ..constants import Layout
from ..errors import EmptyMotifsError, InputError, NoMotifError, check_choice, format_list, warn
from ..runtime.docstrings import PARAMETERS
from ..runtime.public_api import is_nested_call, public_api
from . import bundled
from .collection import Motifs
from .formats import iupac, read_motif_file
from .formats.cisbp_directory import BulkDownload
from .motif import Motif

type MotifSource = str | os.PathLike[str] | Motif | Iterable[MotifSource]
type Selection = str | Iterable[str] | None

_SCHEMES: dict[str, Callable[[list[str]], Iterable[Motif]]] = {
    "jaspar": bundled.load_jaspar,
    "hocomoco": bundled.load_hocomoco,
    "iupac": iupac.parse_motifs,
}
_DOCUMENTATION = re.compile(r"(?i)readme|licen[cs]e|.*\.(md|html|pdf|png|svg|eps|jpe?g)$")


@public_api(provenance=True, source=PARAMETERS["motifs"] + " Biopython's motifs work too.")
def read_motifs(
    source: MotifSource, *, select: Selection = None, layout: Layout | None = None
) -> Motifs:
    """Read motifs from files of any format, or from the bundled collections.

    Parameters
    ----------

    Returns
    -------
    Motifs

    Examples
    --------
    >>> ms.read_motifs("jaspar:vertebrates", select="GATA1")[0]
    <Motif MA0035.5 GATA1: CTAATCT (counts)>
    """
    motifs = collect_motifs(source, select, layout)
    # An analysis needs a motif, unless it declares a result `without_motifs`.
    if not motifs and is_nested_call():
        raise create_empty_error(source)
    return motifs


def collect_motifs(source: MotifSource, select: Selection, layout: Layout | None) -> Motifs:
    """Read as `read_motifs` does, and always return the empty result of an earlier step."""
    check_choice("layout", layout or "rows", ("rows", "columns"))
    motifs = source if isinstance(source, Motifs) else Motifs(_iter_motifs(source, layout))
    if not motifs and not _is_empty_result(source):
        raise InputError("no motifs were provided; expected at least one")
    keys = [select] if isinstance(select, str) else list(select or ())
    return motifs.select(*keys) if keys and motifs else motifs


def create_empty_error(source: object) -> InputError:
    if not _is_empty_result(source):
        return InputError("no motifs or models were provided")
    label = source if isinstance(source, str | os.PathLike) else "the motif source"
    return EmptyMotifsError(f"{label} has no motifs; expected at least one")


def _is_empty_result(source: object) -> bool:
    """Return whether a `source` without motifs is a result or its file, not an empty list."""
    if isinstance(source, list | tuple):
        return bool(source) and all(map(_is_empty_result, source))
    return isinstance(source, Motifs | str | os.PathLike)


def _iter_motifs(source: MotifSource, layout: Layout | None) -> Iterator[Motif]:
    if isinstance(source, Motif):
        yield source
    elif isinstance(source, str | os.PathLike):
        scheme, _, keys = os.fspath(source).partition(":")
        if keys and scheme.lower() in _SCHEMES:
            # Commas within brackets belong to a spacer or a family's name.
            yield from _SCHEMES[scheme.lower()](re.split(r",(?![^{(]*[})])", keys))
        elif Path(source).is_dir() and (download := BulkDownload.find(Path(source))):
            yield from download.label_motifs(
                list(_read_directory(download.matrix_directory, layout))
            )
        elif Path(source).is_dir():
            yield from _read_directory(Path(source), layout)
        else:
            yield from read_motif_file(Path(source), layout)
    elif hasattr(source, "counts") and hasattr(source, "alphabet"):
        yield Motif.from_biopython(source)
    elif isinstance(source, Iterable) and not _is_array_like(source):
        for part in source:
            yield from _iter_motifs(part, layout)
    else:
        raise TypeError(
            f"{type(source).__name__} is not a motif; expected a file, a collection such as "
            "'jaspar:CTCF', a Motif (see Motif.from_counts), a Biopython motif, or a list of these"
        )


def _is_array_like(source: object) -> bool:
    return isinstance(source, bytes | Mapping) or hasattr(source, "shape")


def _read_directory(directory: Path, layout: Layout | None) -> Iterator[Motif]:
    """Yield the motifs of all files in name order, skipping documentation files."""
    skipped, has_motif_file = [], False
    for path in sorted(directory.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
        if is_hidden or not path.is_file():
            continue
        try:
            yield from read_motif_file(path, layout)
            has_motif_file = True
        except InputError as error:
            if not isinstance(error, NoMotifError) and not _DOCUMENTATION.match(path.name):
                raise
            skipped.append(path.name)
    if not has_motif_file:
        suffix = f"; skipped {format_list(skipped)}" if skipped else ""
        raise InputError(f"{directory}: no motifs were provided in this directory{suffix}")
    if skipped:
        warn(f"{directory}: skipped files without a motif: {format_list(skipped)}")
