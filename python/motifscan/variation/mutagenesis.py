"""`mutagenesis` and `importance`: the contribution of each base to a model's score."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import polars as pl

from .. import constants
from ..constants import Layout, Split, Strand
from ..errors import InputError, UsageError, check_choice
from ..models.per_base import IMPORTANCE_COLUMNS, build_base_table, build_importance_table
from ..models.sources import ModelSource, read_models
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget, Result, format_motif_label
from ..report.sections import Section
from ..report.tracks import mutagenesis_map
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.public_api import public_api
from ..scanning.weights import WeightOptions
from ..scoring.engine import Engine, Scoring
from ..sequences.background import BackgroundSource
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import (
    SequenceSource,
    get_source_name,
    load_sequences,
    validate_region_lengths,
)
from .substitutions import compute_score_changes

COLUMNS = {
    "sequence": "the name of the sequence or region",
    "position": "0-based; in a region, a genome coordinate",
    "ref": "the original base",
    "alt": "the substituted base",
    "motif": "the identifier of the motif or model",
    "change": "the mutant's score minus the original sequence's score; for an occupancy, the log2 of their ratio",
    "name": "the factor's name",
    "contig": "for regions: the contig",
}
MAX_ROWS = 50_000_000
_MAX_PLOTS = 20
_METHOD_DOC = "Whether a motif's score is its best hit, or the log2 of its occupancy."


@public_api(
    COLUMNS,
    models=MODELS_DESCRIPTION,
    method=_METHOD_DOC,
    without_motifs=make_empty_factory(COLUMNS),
)
def mutagenesis(
    models: ModelSource,
    sequences: SequenceSource,
    *,
    method: Literal["best", "occupancy"] = constants.METHOD,
    combine: bool = False,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Score every single substitution of the sequences (in silico saturation mutagenesis).

    Letters other than bases get no rows. The limit is 50 million rows.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each model, base and substitution.

        {columns}

    Examples
    --------
    >>> table = ms.mutagenesis("jaspar:MA0035.5", "TTCTAATCTGG")
    >>> table.sort("change").select("position", "ref", "alt").row(0)
    (3, 'T', 'C')
    """
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    check_choice("method", method, ("best", "occupancy"))
    scoring = Scoring(method=method, weighting=weighting)
    engine = Engine.from_options(read_models(models, select, layout, combine), scoring)
    loaded = _load_sequences(engine, sequences, regions)
    deltas, bases = compute_score_changes(engine, loaded), build_base_table(loaded)
    refs = bases["base"].replace_strict(list("ACGT"), range(4), default=-1).to_numpy()
    offsets, alts = np.nonzero((refs[:, None] >= 0) & (refs[:, None] != np.arange(4)))
    edits = bases[offsets].rename({"base": "ref"}).with_columns(alt=pl.Series(list("ACGT"))[alts])
    labels = engine.models.labels[np.repeat(np.arange(len(deltas)), len(edits))]
    change = pl.Series("change", deltas[:, offsets, alts].ravel(), nan_to_null=True)
    table: pl.DataFrame = pl.concat([edits] * len(deltas), rechunk=False)
    table = table.hstack(labels).with_columns(change)
    table = table.select(column for column in COLUMNS if column in table)
    if report is None:
        return table
    return _build_result(table, get_source_name(sequences, "the sequences")).write_report(report)


def _load_sequences(engine: Engine, source: SequenceSource, regions: RegionOptions) -> Sequences:
    sequences = load_sequences(source, regions)
    validate_region_lengths(sequences, engine.models.min_width)
    model_count = max(len(engine.models), len(engine.models.matrices))
    if (row_count := 3 * sequences.core.total_length() * model_count) > MAX_ROWS:
        problem = f"{row_count:,} substitutions exceed the limit of {MAX_ROWS:,}"
        raise InputError(f"{problem}; pass fewer models or sequences")
    return sequences


def _build_result(table: pl.DataFrame, name: str) -> Result:
    groups = table.group_by("sequence", "motif", maintain_order=True)
    strongest = groups.agg(pl.col("change").abs().max()).drop_nulls()
    plotted = strongest.sort("change", descending=True, maintain_order=True).head(_MAX_PLOTS)
    conclusion = "No sequence has a score."
    if len(plotted):
        best = table.row(table["change"].abs().arg_max() or 0, named=True)
        conclusion = (
            f"The largest change, {best['change']:+.3g} for {format_motif_label(best['motif'], best['name'])}, is from "
            f"{best['ref']} to {best['alt']} at {best['position']:,} of {best['sequence']}."
        )

    def build_sections() -> Iterator[Section]:
        yield Section(
            "",
            "A letter is as tall as the score that is lost, on average, when it changes. "
            "The cells give the change for each new base.",
        )
        for sequence, motif, _ in plotted.rows():
            rows = table.filter(sequence=sequence, motif=motif)
            rows = rows.unique(["position", "alt"], keep="first", maintain_order=True)
            section = Section(f"{format_motif_label(motif, rows['name'][0])} on {sequence}")
            yield section.add_figures([mutagenesis_map(rows)])

    return Result(f"Substitutions in {name}", conclusion, table, build_sections)


@public_api(IMPORTANCE_COLUMNS, model="One motif, trained model or function.", method=_METHOD_DOC)
def importance(
    model: ModelSource,
    sequences: SequenceSource,
    *,
    method: Literal["best", "occupancy"] = constants.METHOD,
    combine: bool = False,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Attribute a model's score to the bases of each sequence.

    For an SVM this is GkmExplain, and for a residual or additive network integrated gradients. For any
    other model, a base's importance is the score with it, minus the mean over the four bases there.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each base.

        {columns}

    Examples
    --------
    >>> ms.importance("jaspar:MA0035.5", "TTCTAATCTGG")["importance"].arg_max()
    3
    """
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    check_choice("method", method, ("best", "occupancy"))
    scoring = Scoring(method=method, weighting=weighting)
    engine = Engine.from_options(read_models(model, select, layout, combine), scoring)
    if len(engine.models) != 1:
        problem = f"expected one model, got {len(engine.models):,}"
        raise UsageError(f"{problem}; use `select` or `combine=True`")
    loaded = _load_sequences(engine, sequences, regions)
    if (attributions := engine.models[0].explain(loaded)) is None:
        attributions = compute_score_changes(engine, loaded)[0]
        attributions -= attributions.mean(axis=1, keepdims=True)
    return build_importance_table(loaded, attributions)
