"""Conversion of motifs to other programs' formats."""

from collections.abc import Callable, Iterator

from .. import constants
from ..constants import Layout
from ..errors import InputError, format_list, warn
from ..files.output import Destination, choose_format, write_bytes
from ..motifs.collection import Motifs
from ..motifs.formats import writers
from ..motifs.formats.writers import FORMATS as FORMATS
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, collect_motifs
from ..runtime.public_api import public_api
from ..scanning.log_odds import compute_homer_weights
from ..scanning.thresholds import Cutoff, Thresholds
from ..scanning.weights import WeightOptions


@public_api(provenance=True)
def convert(
    motifs: MotifSource,
    output: Destination = None,
    *,
    format: str | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    reverse_complement: bool = False,
    trim: float | None = None,
    trim_to: int | None = None,
) -> Motifs:
    """Trim or reverse-complement motifs, and write them in another program's format.

    Parameters
    ----------
    output
        The file, or "-" for standard output, which is the default if `format` is set.
    format
        "meme", "jaspar", "transfac", "homer" or "hocomoco". Inferred from the suffix by default.

    Returns
    -------
    Motifs
        The edited motifs. A notebook displays their logos.

    Examples
    --------
    >>> ms.convert("jaspar:MA0139.2", "ctcf.meme", trim_to=8)[0].consensus
    'AGGGGGCG'
    """
    edited = collect_motifs(motifs, select, layout)
    edited = edited.edit(reverse_complement, trim, trim_to)
    if output is None and format is None:
        return edited
    format = choose_format(output, format, FORMATS, "meme")
    if format != "hocomoco" and (ids := [motif.id for motif in edited if motif.dinucleotide]):
        raise InputError(f"dinucleotide motifs require `format=hocomoco`: {format_list(ids)}")
    keeps_weights = format in ("jaspar", "hocomoco")
    log_odds = [motif for motif in edited if motif.kind == "log-odds"]
    if converted := [m.id for m in log_odds if not (keeps_weights and m.matrix.min() < 0)]:
        warn(
            f"log-odds became probabilities, assuming a uniform background: {format_list(converted)}"
        )
    stranded = [motif.id for motif in edited if motif.single_strand]
    if stranded and format != "meme":
        warn(f"{format} cannot mark as single-strand: {format_list(stranded)}; use `strand=+`")
    has_content = edited or format == "meme"
    text = "".join(_FORMATTERS[format](edited)) if has_content else writers.EMPTY_COMMENT
    write_bytes(text.encode(), output)
    return edited


def _format_homer(motifs: Motifs) -> Iterator[str]:
    """Format with the stored threshold, else the default p-value's, else just below the maximum."""
    weights = [Motif.from_weights(compute_homer_weights(motif), motif.id) for motif in motifs]
    table = Thresholds(weights, WeightOptions(), Cutoff(pvalue=constants.PVALUE)).to_frame()
    scores = table["score"].fill_null(table["max_score"] - 1e-3)
    return writers.format_homer(motifs, scores)


_FORMATTERS: dict[str, Callable[[Motifs], Iterator[str]]] = {
    "meme": writers.format_meme,
    "jaspar": writers.format_jaspar,
    "transfac": writers.format_transfac,
    "homer": _format_homer,
    "hocomoco": writers.format_hocomoco,
}
