"""Annotation and output of discovered motifs."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from ..curation import similarity
from ..curation.conversion import FORMATS, convert
from ..errors import log
from ..files.output import Destination, choose_format
from ..motifs.collection import Motifs
from ..motifs.formats import writers
from ..motifs.motif import Motif
from ..runtime.transaction import open_transaction
from ..stats.significance import MIN_PVALUE
from .search import DiscoveredMotif

_COLUMNS: dict[str, type[pl.DataType]] = {
    "pvalue": pl.Float64,
    "sites": pl.Int64,
    "nearest": pl.String,
    "nearest_name": pl.String,
    "similarity": pl.Float64,
    "nearest_qvalue": pl.Float64,
    "log10_pvalue": pl.Float64,
}
COMPOSITION_CAVEAT = "may reflect composition: dinucleotide content, repeats or codons explain it"
LEGEND = {
    "motif": "its rank and consensus",
    "pvalue": "of its most enriched k-mer, corrected for composition and for all k-mers tested",
    "sites": "the number of positives that have a site",
    "nearest": "the most similar known motif",
    "similarity": "their cosine, as `compare` has it",
    "nearest_qvalue": "of that match; above 0.05 it may well be chance",
    "is_composition": "whether dinucleotide content, repeats or codons may explain the enrichment",
    "log10_pvalue": "log10 p of its most enriched k-mer, corrected for composition and all k-mers tested",
}


def summary(motifs: Motifs) -> pl.DataFrame:
    """Summarize the result of `discover` in a table.

    Parameters
    ----------
    motifs : Motifs
        The result of `discover`.

    Returns
    -------
    polars.DataFrame
        A row for each motif: motif, width, consensus, pvalue, sites, nearest, nearest_name,
        similarity, nearest_qvalue, log10_pvalue and is_composition.
    """
    metadata = (
        pl.Series(column, [motif.metadata.get(column) for motif in motifs], pl.String).cast(dtype)
        for column, dtype in _COLUMNS.items()
    )
    flags = [motif.metadata.get("is_composition") == "true" for motif in motifs]
    table = motifs.table().select("motif", "width", "consensus")
    return table.with_columns(*metadata, is_composition=pl.Series(flags, dtype=pl.Boolean))


def build_motif(result: DiscoveredMotif, rank: int, as_sites: bool, known: Motifs | None) -> Motif:
    """Build a motif named by rank and consensus, with the `summary` columns as metadata."""
    site_count = int(result.counts[0].sum())
    # The prior already smooths the fit; a minimum site count limits further pseudocounts.
    fitted = Motif.from_probabilities(result.fit.probabilities, site_count=max(site_count, 20))
    motif = Motif.from_counts(result.counts) if as_sites and site_count else fitted
    metadata = {
        "pvalue": f"{max(10**result.log10_pvalue, MIN_PVALUE):.3g}",
        "log10_pvalue": f"{result.log10_pvalue:.2f}",
        "sites": str(site_count),
    }
    id = f"{rank}-{motif.consensus}"
    log.info(f"Found {id}: p = {metadata['pvalue']}, with {site_count} sites")
    if result.is_composition:
        metadata["is_composition"] = "true"
        log.info(f"{id} {COMPOSITION_CAVEAT}")
    return motif.replace(id=id, metadata=metadata | _find_nearest(fitted, known))


def _find_nearest(motif: Motif, known: Motifs | None) -> dict[str, str]:
    """Return metadata on the most similar motif in `known`."""
    if known is None or not motif.information:
        return {}
    best = similarity.find_nearest_motifs([motif], known).row(0, named=True)
    best |= {key: f"{best[key]:.3g}" for key in ("similarity", "nearest_qvalue")}
    return {key: value for key, value in best.items() if value}


def make_writer(
    output: Destination, dinucleotide: bool
) -> Callable[[Sequence[Motif], Sequence[Motif]], None]:
    """Validate `output`. Return a callback that takes the motifs and their mononucleotide forms."""
    format = choose_format(output, None, FORMATS, "meme")
    if dinucleotide and str(output) == "-":
        format = "hocomoco"

    has_dpwm_file = output is not None and dinucleotide and format != "hocomoco"
    dpwm_path = Path(str(output).removesuffix(".gz")).with_suffix(".dpwm")
    if has_dpwm_file:
        with open_transaction() as transaction:
            transaction.declare_derived_outputs([dpwm_path], _is_discovered_file)

    def write_motifs(motifs: Sequence[Motif], mono: Sequence[Motif]) -> None:
        if output is None:
            return
        if has_dpwm_file:
            log.info(f"{output} cannot store dinucleotide motifs; they are in {dpwm_path}")
            convert(Motifs(motifs), dpwm_path)
            motifs = mono
        convert(Motifs(motifs), output, format=format)

    return write_motifs


def _is_discovered_file(path: Path) -> bool:
    """Recognize discovered motifs by their identifiers: the rank and the consensus."""
    content = path.read_text(errors="replace")
    return content in ("", writers.EMPTY_COMMENT) or re.match(r">1-[A-Z]+\s", content) is not None
