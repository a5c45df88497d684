"""`variants`: how variants change the scores of motifs and models."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .. import _core, constants
from ..constants import Layout, Strand
from ..curation.clusters import add_cluster_column
from ..errors import UsageError, format_list
from ..files.columns import LABEL, STRAND, STRANDS, number_duplicates, stack_frames
from ..files.table import TableSource
from ..models.base import Model
from ..models.collection import Models
from ..models.matrices import MotifModel
from ..models.sources import ModelSource, read_models
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.jobs import create_job
from ..runtime.options import Options
from ..runtime.public_api import public_api
from ..scanning.calibration import CalibrationSource
from ..scanning.thresholds import Cutoff, Thresholds
from ..scanning.weights import WeightOptions, resolve_background
from ..scoring.engine import Engine, Scoring
from ..sequences.background import BackgroundSource
from ..sequences.collection import Sequences
from ..sequences.genes import GeneStarts
from ..sequences.genome import Genome, GenomeSource, open_genome
from ..sequences.options import AliasSource
from ..sequences.sources import get_source_name
from .alleles import VariantSource, build_allele_sequences, load_alleles
from .effects import EffectClassifier, select_strongest_effects
from .qvalues import QvalueTable, spool_frames
from .report import TopVariants

COLUMNS = {
    "sequence": "the contig",
    "position": "the start of REF, counted from 0, so POS - 1",
    "ref": "the genome's allele",
    "alt": "the other allele",
    "motif": "the identifier of the motif or model",
    "ref_score": "the score of the best window over REF",
    "alt_score": "likewise over ALT",
    "ref_pvalue": "the p-value of `ref_score`, for motifs",
    "alt_pvalue": "that of `alt_score`",
    "change": "`alt_score` - `ref_score`",
    "name": "the factor's name",
    "id": "the variant's identifier",
    "ref_start": "where the best window over REF starts, for motifs",
    "ref_strand": "its strand",
    "alt_start": "likewise over ALT, counted along the changed sequence",
    "alt_strand": "its strand",
    "swapped": "for a table of effect alleles: whether the effect allele is `ref`",
    "variant": "chrom:POS:REF:ALT, with POS counted from 1 as in a VCF",
    "log10_pvalue_ratio": "log10 of `alt_pvalue` / `ref_pvalue`: positive for a lost site, and "
    "comparable between motifs, as `change` is not",
    "effect": "loss or gain if the p-value changes tenfold, or twofold across the cut-off; else neither",
    "change_pvalue": "the chance of as large a ratio for a random substitution, in DNA with "
    "the GC content round all the variants",
    "effect_size": "log10((1/`ref_pvalue` + 1000) / (1/`alt_pvalue` + 1000)): positive for a lost "
    "site, and near 0 if neither allele has a site",
    "qvalue": "`change_pvalue`, adjusted by Benjamini-Hochberg over all alleles and motifs",
    "effect_size_sum": "with `per_variant`: the sum of `effect_size` over all motifs",
    "cluster": "with `per_variant`: the strongest motif's group of like ones",
    "lost": "with `per_variant`: up to five clusters that lose a site, strongest first",
    "gained": "likewise, those that gain one",
    "gene": "with an `annotation`: the gene whose start is nearest",
    "distance": "the bases from that start, negative upstream of the gene",
}
_VCF_DOC = (
    "A VCF, summary statistics, BED with alleles, or a frame with such columns. With the columns "
    "sequence, position, ref and alt, positions count from 0."
)
_PER_VARIANT_DOC = (
    "Give one row for each allele, with the motif of the largest absolute `effect_size`, the sum "
    "over all motifs, and the clusters that it loses and gains."
)

# The flank around each variant that determines the null's base composition, for any model.
_NULL_FLANK = 20
# With few motifs the default cut-off admits weak sites; with a database they would be most rows.
_MAX_NAMED_MOTIF_COUNT, _NAMED_MOTIF_PVALUE = 10, 1e-3
_BASES_PER_BATCH = 4_000_000
_HITS_PER_BATCH = 2_000_000
_ALLELE_COLUMNS = pl.col("^(context|sequence|position|ref|alt|id|swapped|variant|gene|distance)$")
_VARIANT_LABEL = pl.format("{}:{}:{}:{}", "sequence", pl.col("position") + 1, "ref", "alt")
# Columns that are null for models without sites.
_SITE_DTYPES = {"pvalue": pl.Float64(), "start": pl.Int64(), "strand": STRAND}


@public_api(
    COLUMNS,
    motifs=MODELS_DESCRIPTION,
    vcf=_VCF_DOC,
    per_variant=_PER_VARIANT_DOC,
    without_motifs=make_empty_factory(COLUMNS),
)
def variants(
    motifs: ModelSource,
    vcf: VariantSource,
    *,
    genome: GenomeSource,
    aliases: AliasSource = None,
    skip_missing: bool = False,
    per_variant: bool = False,
    annotation: TableSource | None = None,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Score both alleles of each variant.

    A motif has a row where either allele has a hit that covers a changed base or spans a deletion.
    For up to 10 motifs the default cut-off is a p-value of 1e-3, otherwise 1e-4. The input table's
    other columns follow those below. Any other model has a row for every allele. For an SVM,
    `change` is deltaSVM; others score each allele with 100 bases on both sides.
    Variants that cannot be scored are counted in a warning.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each allele and model.

        {columns}

    Examples
    --------
    >>> snv = pl.DataFrame({"sequence": ["chr20_piece"], "position": [199743], "ref": ["T"], "alt": ["A"]})
    >>> round(ms.variants("jaspar:MA0139.2", snv, genome="example:chr20")["change"].item(), 1)
    -1.6
    """
    weighting = WeightOptions.from_arguments(locals())
    cutoff = Cutoff.from_arguments(locals())
    models = read_models(motifs, select, layout)
    reference = open_genome(genome, aliases)
    options = _OutputOptions.from_arguments(locals())
    return stack_frames(_score_variants(models, vcf, reference, weighting, cutoff, options))


@public_api(
    COLUMNS,
    motifs=MODELS_DESCRIPTION,
    vcf=_VCF_DOC,
    per_variant=_PER_VARIANT_DOC,
    without_motifs=make_empty_factory(COLUMNS, batched=True),
)
def variant_batches(
    motifs: ModelSource,
    vcf: VariantSource,
    *,
    genome: GenomeSource,
    aliases: AliasSource = None,
    skip_missing: bool = False,
    per_variant: bool = False,
    annotation: TableSource | None = None,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the rows of `variants` in frames of bounded size.

    Parameters
    ----------

    Returns
    -------
    iterator of polars.DataFrame
        The rows in order. There is at least one frame, possibly empty.

        {columns}

    Examples
    --------
    >>> snv = pl.DataFrame({"sequence": ["chr20_piece"], "position": [199743], "ref": ["T"], "alt": ["A"]})
    >>> [len(batch) for batch in ms.variant_batches("jaspar:MA0139.2", snv, genome="example:chr20")]
    [1]
    """
    weighting = WeightOptions.from_arguments(locals())
    cutoff = Cutoff.from_arguments(locals())
    models = read_models(motifs, select, layout)
    reference = open_genome(genome, aliases)
    options = _OutputOptions.from_arguments(locals())
    return _score_variants(models, vcf, reference, weighting, cutoff, options)


@dataclass(frozen=True, kw_only=True)
class _OutputOptions(Options):
    per_variant: bool
    annotation: TableSource | None
    aliases: AliasSource
    skip_missing: bool
    report: ReportTarget


def _score_variants(
    models: Models,
    vcf: VariantSource,
    genome: Genome,
    weighting: WeightOptions,
    cutoff: Cutoff,
    options: _OutputOptions,
) -> Iterator[pl.DataFrame]:
    models.reject_unused(weighting.get_explicit_names())
    other_models = [model for model in models if not model.has_sites]
    if cutoff.get_explicit_names() and not models.motifs:
        raise UsageError(f"a cut-off requires single motifs, got only {format_list(models.ids)}")
    weighting = resolve_background(weighting, models.matrices)
    is_database = len(models.motifs) > _MAX_NAMED_MOTIF_COUNT
    pvalue = constants.PVALUE if is_database else _NAMED_MOTIF_PVALUE
    thresholds = Thresholds(models.motifs, weighting, cutoff, pvalue) if models.motifs else None
    flanks = [m.width - 1 for m in models.matrices]
    flanks += [model.allele_flank for model in other_models if not model.weight_matrices]
    flank = max(flanks)
    genes = None if options.annotation is None else GeneStarts(options.annotation, options.aliases)
    alleles, contexts = load_alleles(
        vcf, genome, max(flank, _NULL_FLANK), options.skip_missing, keep_columns=True
    )
    if genes is not None:
        alleles = alleles.hstack(genes.find_nearest(alleles["sequence"], alleles["position"]))
    hit_rate = 0.0
    classifier = None
    if thresholds:
        thresholds.warn_unreachable()
        flanked_refs = build_allele_sequences(alleles, contexts, False, _NULL_FLANK)
        classifier = EffectClassifier.from_contexts(thresholds, flanked_refs)
        hit_rate = 2 * sum(thresholds.core.get_thresholds()[1])
    base_count = min(_BASES_PER_BATCH, _HITS_PER_BATCH / max(hit_rate, 1e-9))
    batch_size = max(int(base_count / (4 * flank + 2)), 1)
    clusters = None
    if options.per_variant:
        clusters = add_cluster_column(models.labels.select("motif"), models.motifs)

    top_variants = TopVariants(alleles, contexts)
    qvalues = QvalueTable(len(alleles) * len(models.motifs))

    def iter_batches() -> Iterator[pl.DataFrame]:
        for start in range(0, max(len(alleles), 1), batch_size):
            batch = alleles.slice(start, batch_size).with_columns(variant=_VARIANT_LABEL)
            parts = []
            if thresholds and classifier:
                parts.append(_score_motif_sites(thresholds, classifier, batch, contexts))
            parts += [_score_model(model, batch, contexts, weighting) for model in other_models]
            rows = pl.concat(parts, how="diagonal")
            rows = rows.sort("context", maintain_order=True) if other_models else rows
            rows = rows.with_columns(change=pl.col("alt_score") - pl.col("ref_score"))
            qvalues.add_rows(rows)
            if options.report is not None:
                top_variants.add_rows(rows)
            if clusters is not None:
                rows = rows.join(clusters, on="motif", maintain_order="left")
                rows = select_strongest_effects(rows, batch.select(_ALLELE_COLUMNS))
            yield rows.select("context", *(column for column in COLUMNS if column in rows))

    def iter_frames() -> Iterator[pl.DataFrame]:
        qvalue = None
        for rows in spool_frames(iter_batches()):
            qvalue = qvalues.build_expression() if qvalue is None else qvalue
            yield _select_output_columns(rows.with_columns(qvalue), alleles)
        if options.report is not None and qvalue is not None:
            name = get_source_name(vcf, "the table")
            result = top_variants.build_result(name, models.motifs, COLUMNS, qvalue)
            result.write_report(options.report)

    return iter_frames()


def _select_output_columns(rows: pl.DataFrame, alleles: pl.DataFrame) -> pl.DataFrame:
    """Order the columns, and append those of the input. A repeated name gets a number."""
    table = rows.select(column for column in COLUMNS if column in rows)
    if "other_columns" not in alleles:
        return table
    indices = alleles["context"].search_sorted(rows["context"])
    others = alleles["other_columns"][indices].struct.unnest()
    others.columns = number_duplicates([*table.columns, *others.columns])[table.width :]
    return table.hstack(others)


def _score_motif_sites(
    thresholds: Thresholds, classifier: EffectClassifier, alleles: pl.DataFrame, contexts: Sequences
) -> pl.DataFrame:
    spans = alleles.select("context", "first", "last").to_numpy()
    ref_spans = np.ascontiguousarray(spans, np.uint64)
    inserted = Sequences(alleles["inserted"]).core
    result = _core.score_variants(
        thresholds.core, thresholds.weights.core, contexts.core, ref_spans, inserted, create_job()
    )
    changed_at = pl.col("origin") + pl.col("first")
    rows: pl.DataFrame = alleles.select(_ALLELE_COLUMNS, at=changed_at)[result["variant"]]
    scores, pvalues = ([result[allele][i] for allele in ("ref", "alt")] for i in (0, 1))
    effect_columns = classifier.classify_effects(result["motif"], scores, pvalues)
    rows = rows.with_columns(*thresholds.gather_labels(result["motif"]), *effect_columns)
    for allele in ("ref", "alt"):
        score, pvalue, offset, strand = map(pl.Series, result[allele])
        start = rows["at"] + offset
        site = {"score": score, "pvalue": pvalue, "start": start, "strand": STRANDS[strand]}
        rows = rows.with_columns(
            pl.when(score.is_not_nan()).then(v).alias(f"{allele}_{k}") for k, v in site.items()
        )
    return rows


def _score_model(
    model: Model, alleles: pl.DataFrame, contexts: Sequences, weighting: WeightOptions
) -> pl.DataFrame:
    columns: dict[str, Any] = {
        "motif": pl.lit(model.id, LABEL),
        "name": pl.lit(model.name or None, LABEL),
        "log10_pvalue_ratio": pl.lit(None, pl.Float32),
        "effect": pl.lit(None, LABEL),
        "change_pvalue": pl.lit(None, pl.Float32),
        "effect_size": pl.lit(None, pl.Float32),
    }
    scoring = Scoring(weighting=weighting)
    for allele in ("ref", "alt"):
        build_sequences = partial(build_allele_sequences, alleles, contexts, allele == "alt")
        # Each matrix of a set scores only the windows that overlap the variant.
        rows = [
            Engine(Models([MotifModel(matrix)]), scoring).compute_scores(
                build_sequences(matrix.width - 1)
            )[0]
            for matrix in model.weight_matrices
        ]
        scores = np.fmax.reduce(rows) if rows else model.score_alleles(build_sequences)
        columns[f"{allele}_score"] = pl.Series(scores, dtype=pl.Float32).fill_nan(None)
        columns |= {
            f"{allele}_{column}": pl.lit(None, dtype) for column, dtype in _SITE_DTYPES.items()
        }
    return alleles.select(_ALLELE_COLUMNS).with_columns(**columns)
