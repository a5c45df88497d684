"""The conclusion of `analyze`. Each sentence reports a test, with the numbers of the tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ..analysis.enrichment.conclusion import format_conclusion
from ..analysis.enrichment.forward_selection import ALPHA
from ..analysis.enrichment.repeats import MAJORITY
from ..analysis.enrichment.score_test import Enrichment
from ..analysis.enrichment.small_sets import describe_small_set
from ..discovery.results import COMPOSITION_CAVEAT, summary
from ..errors import format_list
from ..motifs.collection import Motifs
from .signals import CENTER_RADIUS, Match, Signal, Signals

# The binomial z and the fold that the sentence on central sites requires.
_MIN_CENTRAL_Z, _MIN_CENTRAL_FOLD = 3.5, 1.25
_MAX_NAMES = 6


def describe_signals(
    signals: Signals, enrichment: Enrichment, discovered: Motifs, input_count: int
) -> Iterator[str]:
    """Yield the paragraphs on the signals in `input_count` positives."""
    distinct_count = enrichment.summary["sequences"][0]
    sequences = f"the {distinct_count:,} sequences"
    if distinct_count < input_count:
        sequences = f"the {distinct_count:,} distinct sequences (of {input_count:,})"
    pairs = list(zip(signals.items, signals.table.to_dicts(), strict=True))
    if pairs and not pairs[0][1]["repeat"]:
        yield from _describe_top_signal(*pairs[0], sequences, enrichment.sets.template.center_name)
    elif pairs:
        yield (
            "Copies of a repeat are enriched, but no motif outside them. The sites of "
            f"{_format_label(pairs[0][0])} only mark the repeat: {_describe_fractions(pairs[0][1], sequences)}."
        )
    names: dict[bool, list[str]] = {False: [], True: []}
    for signal, row in pairs[1:]:
        names[row["repeat"] or row["repeat_fraction"] > MAJORITY].append(_format_label(signal))
    if names[False]:
        prefix = "Independently of it, these motifs or their relatives are enriched too"
        yield f"{prefix}: {format_list(names[False], _MAX_NAMES)}."
    if names[True]:
        yield f"Also enriched, as part of a repeat: {format_list(names[True], _MAX_NAMES)}."
    if discovered and len(ids := summary(discovered).filter("is_composition")["motif"]):
        yield f"Discovery found {format_list(ids, _MAX_NAMES)}, which {COMPOSITION_CAVEAT}."
    elif not pairs:
        yield _describe_no_signal(enrichment, sequences, distinct_count)


def _format_label(signal: Signal) -> str:
    """Return the short name of a signal."""
    if signal.factors.label:
        return signal.factors.label
    if signal.homolog:
        return f"a motif like {signal.homolog.motif.factor} ({signal.motif.id})"
    return f"a new motif ({signal.motif.id})"


def _describe_top_signal(
    signal: Signal, row: Mapping[str, Any], sequences: str, center: str
) -> Iterator[str]:
    subject = signal.factors.describe() if signal.factors.label else _format_label(signal)
    sentences = [f"The strongest signal is {subject}: {_describe_fractions(row, sequences)}."]
    observed, expected, z = signal.sites.test_distances(0, CENTER_RADIUS)
    if z >= _MIN_CENTRAL_Z and observed >= _MIN_CENTRAL_FOLD * expected:
        sentences.append(
            f"{observed:.0%} of those sites lie within {CENTER_RADIUS} bases of the {center}, "
            f"where uniform positions give {expected:.0%}."
        )
    if row["repeat_fraction"] > MAJORITY:
        sentences.append(
            f"{row['repeat_fraction']:.0%} of the sites lie in copies of a repeat or of a repeated "
            f"gene family; their preferred distance from the {center} indicates binding there."
        )
    yield " ".join(sentences)
    if factors := signal.factors.describe_factors():
        yield factors
    if signal.nearest:
        sentences = [f"The nearest tested motif is {describe_match(signal.nearest)}."]
        if signal.homolog and signal.homolog.motif.id != signal.nearest.motif.id:
            taxon = signal.homolog.motif.metadata["taxon"]
            sentences.append(f"JASPAR's {taxon} have {describe_match(signal.homolog)}.")
        yield " ".join(sentences)


def _describe_fractions(row: Mapping[str, Any], sequences: str) -> str:
    positives = _format_percent(row["tested_positives_fraction"])
    negatives = _format_percent(row["tested_negatives_fraction"])
    return f"{positives} of {sequences} have a site, against {negatives} of the negatives"


def _format_percent(fraction: float) -> str:
    return f"{fraction:.1%}" if 0 < fraction < 0.1 else f"{fraction:.0%}"


def describe_match(match: Match) -> str:
    caveat = "" if match.qvalue < ALPHA else ", which may be chance"
    return f"{match.motif.factor} (cosine {match.cosine:.2f}, q = {match.qvalue:.1g}{caveat})"


def _describe_no_signal(enrichment: Enrichment, sequences: str, distinct_count: int) -> str:
    table = enrichment.table
    # "Nothing" would be read as evidence, which a small set cannot give.
    small_set = describe_small_set(table, distinct_count)
    if table.filter(
        pl.col("qvalue") < ALPHA, (pl.col("z") > 0) | pl.col("independent").is_not_null()
    ).is_empty():
        return small_set or f"Nothing was found: no known or new motif stands out in {sequences}."
    return f"{format_conclusion(table, enrichment.sets.template)} {small_set}".strip()
