"""`score`: the scores of sequences, as a table or a matrix."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .. import constants
from .._typing import Floats, Integers
from ..constants import CombineMethod, Layout, Method, Split, Strand
from ..errors import InputError, UsageError
from ..files.columns import STRANDS, stack_frames
from ..models.sources import ModelSource, read_models
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.jobs import use_threads
from ..runtime.public_api import public_api
from ..scanning.calibration import CalibrationSource
from ..scanning.thresholds import Cutoff
from ..scanning.weights import WeightOptions
from ..sequences.background import BackgroundSource
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource, load_file
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.regions import select_windows
from ..sequences.sources import SequenceSource, open_sequences, validate_region_lengths
from .engine import Batch, Engine, Scoring, decode_site_positions
from .matrices import build_count_matrix, build_empty_matrix, validate_matrix_path, write_matrix

COLUMNS = {
    "sequence": "the name of the sequence or region",
    "motif": "the identifier of the motif or model",
    "score": "its score; null if the sequence has no valid window",
    "start": "for the best hit of a motif: where it starts, in a region as a genome coordinate",
    "strand": "its strand",
    "pvalue": "its p-value",
    "name": "the factor's name",
    "contig": "for regions: the contig",
    "region": "for regions: the name again, as `scan` has it",
}
_COMMON_COLUMNS = ("sequence", "motif", "score", "start", "strand", "pvalue", "name")
_WIDE_DOC = "Give a row for each sequence, and after `sequence` a column of scores for each model."
_CELLS_PER_FRAME, _CELLS_PER_WIDE_FRAME = 1 << 18, 1 << 22


class Scorer:
    """Motifs and other models, prepared to score many sets of sequences."""

    @public_api(fork_safe=True, models=MODELS_DESCRIPTION)
    def __init__(
        self,
        models: ModelSource,
        *,
        method: Method = constants.METHOD,
        combine: bool = False,
        combine_method: CombineMethod = "sum",
        skip_masked: bool = False,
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
        threads: int | None = None,
    ) -> None:
        """Prepare models.

        Parameters
        ----------

        Examples
        --------
        >>> ms.Scorer("jaspar:TP73,TP63").rows("example:tp73").shape
        (2, 1000)
        """
        scoring = _build_scoring(locals())
        self._engine = Engine.from_options(
            read_models(models, select, layout, combine, combine_method), scoring
        )
        self._threads = threads

    @property
    def labels(self) -> pl.DataFrame:
        """The `motif` and `name` of each model."""
        return self._engine.models.labels

    def rows(self, sequences: SequenceSource) -> Floats:
        """Compute one row of scores per model; NaN where a sequence has no valid window."""
        with use_threads(self._threads):
            return self._engine.compute_scores(open_sequences(sequences))


@public_api(
    COLUMNS,
    fork_safe=True,
    motifs=MODELS_DESCRIPTION,
    wide=_WIDE_DOC,
    without_motifs=make_empty_factory(_COMMON_COLUMNS),
)
def score(
    motifs: ModelSource,
    sequences: SequenceSource,
    *,
    method: Method = constants.METHOD,
    wide: bool = False,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    skip_masked: bool = False,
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
    """Compute one score per sequence for each motif or model.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each sequence and model.

        {columns}

    Examples
    --------
    >>> scores = ms.score("jaspar:MA0139.2", {"site": "TTGCCACCAGGGGGCGCTA"})
    >>> scores.select("sequence", "start", "strand").row(0)
    ('site', 2, '+')
    """
    regions = RegionOptions.from_arguments(locals())
    scoring = _build_scoring(locals())
    engine = Engine.from_options(
        read_models(motifs, select, layout, combine, combine_method), scoring
    )
    source = _open_source(engine, sequences, regions, wide)
    return stack_frames((_iter_wide_frames if wide else _iter_long_frames)(engine, source))


@public_api(
    COLUMNS,
    fork_safe=True,
    motifs=MODELS_DESCRIPTION,
    wide=_WIDE_DOC,
    without_motifs=make_empty_factory(_COMMON_COLUMNS, batched=True),
)
def score_batches(
    motifs: ModelSource,
    sequences: SequenceSource,
    *,
    method: Method = constants.METHOD,
    wide: bool = False,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    skip_masked: bool = False,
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
) -> Iterator[pl.DataFrame]:
    """Yield the rows of `score` in frames of bounded size.

    Parameters
    ----------

    Returns
    -------
    iterator of polars.DataFrame
        The rows in order. There is at least one frame, possibly empty.

        {columns}

    Examples
    --------
    >>> sum(len(batch) for batch in ms.score_batches("jaspar:TP73,TP63", "example:tp73"))
    2000
    """
    regions = RegionOptions.from_arguments(locals())
    scoring = _build_scoring(locals())
    engine = Engine.from_options(
        read_models(motifs, select, layout, combine, combine_method), scoring
    )
    source = _open_source(engine, sequences, regions, wide)
    return (_iter_wide_frames if wide else _iter_long_frames)(engine, source)


@public_api(COLUMNS, fork_safe=True, motifs=MODELS_DESCRIPTION, without_motifs=build_empty_matrix)
def score_matrix(
    motifs: ModelSource,
    sequences: SequenceSource,
    *,
    method: Method | None = None,
    sparse: bool = False,
    output: str | os.PathLike[str] | None = None,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    skip_masked: bool = False,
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
) -> Any:
    """Compute `score` as a matrix. A region that `skip_missing` skips keeps an empty row.

    Parameters
    ----------
    method
        As in `score`. By default "count" if `sparse`, and else "best".
    sparse
        Return hit counts, as a scipy matrix. Other methods give a value for every cell.
    output
        Also write the matrix with its labels: as .h5ad (with the extra `anndata`), or as .mtx with
        a .rows.tsv and a .columns.tsv. Counts are then sparse, and other scores are float32.

    Returns
    -------
    numpy.ndarray or scipy.sparse.csr_matrix
        Sequences by models, both in input order. A missing score is NaN, or 0 if sparse.

    Examples
    --------
    >>> ms.score_matrix("jaspar:TP73,TP63", "example:tp73", sparse=True).shape
    (1000, 2)
    """
    method = method or ("count" if sparse else constants.METHOD)
    if sparse and method != "count":
        raise UsageError(f"`sparse=True` requires `method='count'`, got `method={method!r}`")
    if output is not None:
        validate_matrix_path(output)
    regions = RegionOptions.from_arguments(locals())
    scoring = _build_scoring(locals())
    engine = Engine.from_options(
        read_models(motifs, select, layout, combine, combine_method), scoring
    )
    source = _open_source(engine, sequences, regions, keep_skipped=True)
    if not sparse and output is None:
        return engine.compute_scores(source).T
    loaded = load_file(source)
    if engine.has_integer_scores:
        matrix = build_count_matrix(engine, loaded)
    elif sparse:
        raise UsageError("`sparse=True` requires motifs; other models have no hits to count")
    else:
        matrix, offset = np.empty((len(loaded), len(engine.models)), np.float32), 0
        for batch in engine.iter_batches(loaded):
            end = offset + batch.values.shape[1]
            matrix[offset:end] = batch.values.T
            offset = end
    if output is not None:
        write_matrix(matrix, loaded, engine.models.labels, output)
    return matrix


def _build_scoring(arguments: Mapping[str, Any]) -> Scoring:
    return Scoring(
        method=arguments["method"],
        skip_masked=arguments["skip_masked"],
        weighting=WeightOptions.from_arguments(arguments),
        cutoff=Cutoff.from_arguments(arguments),
    )


def _open_source(
    engine: Engine, sequences: SequenceSource, regions: RegionOptions, keep_skipped: bool
) -> Sequences | Path:
    source = open_sequences(sequences, regions)
    validate_region_lengths(source, engine.models.min_width)
    if keep_skipped and regions.skip_missing and isinstance(source, Sequences):
        return _restore_skipped_regions(source, regions)
    return source


def _restore_skipped_regions(sequences: Sequences, options: RegionOptions) -> Sequences:
    """Insert an empty sequence for each region on a contig that the genome lacks."""
    if sequences.regions is None or sequences.origin is None or sequences.origin.peaks is None:
        return sequences
    requested = select_windows(sequences.origin.peaks, options, sequences.origin.partition)
    is_present = requested["sequence"].is_in(sequences.regions["sequence"].implode()).to_numpy()
    records = (is_present.cumsum() - 1).clip(0)
    ends = sequences.lengths[records] * is_present
    padded = Sequences(sequences.core).extract_subsequences(records, np.zeros_like(records), ends)
    return Sequences(padded.core, regions=requested)


def _iter_wide_frames(engine: Engine, source: Sequences | Path) -> Iterator[pl.DataFrame]:
    if "sequence" in engine.models.ids:
        raise InputError("the motif ID 'sequence' collides with the first column of `wide=True`")
    offset = 0
    batches = engine.iter_batches(source)
    for batch in _coalesce_batches(batches, len(engine.models), False, _CELLS_PER_WIDE_FRAME):
        records = np.arange(offset, offset + batch.values.shape[1])
        offset += len(records)
        names = source.get_names(records) if isinstance(source, Sequences) else batch.names
        assert names is not None
        scores = pl.DataFrame(batch.values.T, engine.models.ids, orient="row", nan_to_null=True)
        scores = scores.cast(pl.Int64) if engine.has_integer_scores else scores
        yield scores.insert_column(0, names.alias("sequence"))


def _iter_long_frames(engine: Engine, source: Sequences | Path) -> Iterator[pl.DataFrame]:
    models, offset = engine.models, 0
    has_positions = engine.scoring.method == "best" and any(model.has_sites for model in models)
    sequences = source if isinstance(source, Sequences) else None
    batches = engine.iter_batches(source, has_positions)
    for batch in _coalesce_batches(batches, len(models), has_positions):
        records = np.arange(offset, offset + batch.values.shape[1])
        offset += len(records)
        names = batch.names if sequences is None else sequences.get_names(records)
        assert names is not None
        cells = np.arange(batch.values.size, dtype=np.uint32)
        rows, columns = np.divmod(cells, np.uint32(len(models)))
        motif, name = (column[columns] for column in models.labels)
        score = pl.Series("score", batch.values.T.ravel(), nan_to_null=True)
        if engine.has_integer_scores:
            score = score.cast(pl.Int64)
        sequence = names[rows].alias("sequence")
        table = [sequence, motif, score, name]
        if has_positions:
            table[3:3] = _build_site_columns(engine, batch, sequences, records).get_columns()
        if sequences is not None and sequences.regions is not None:
            table.append(sequences.regions["sequence"][records][rows].alias("contig"))
            table.append(sequence.alias("region"))
        yield pl.DataFrame(table)


def _build_site_columns(
    engine: Engine, batch: Batch, sequences: Sequences | None, records: Integers
) -> pl.DataFrame:
    """Build the start, strand and p-value of each best hit; null for models without sites."""
    assert batch.positions is not None
    has_sites = np.array([model.has_sites for model in engine.models])
    matrix_rows = engine.matrix_offsets[:-1][has_sites]
    start, is_minus_strand = decode_site_positions(batch.positions)
    if sequences is not None and sequences.regions is not None:
        if engine.weights.is_strand_specific:
            # Minus-strand regions were scored as reverse complements.
            is_reverse = sequences.is_minus_strand[records]
            widths = [[m.weight_matrices[0].width if m.has_sites else 0] for m in engine.models]
            mirrored = sequences.lengths[records] - np.array(widths) - start
            start = np.where(is_reverse, mirrored, start)
            is_minus_strand ^= is_reverse
        start += sequences.regions["start"].to_numpy()[records]
    if engine.has_only_motifs:
        pvalues = engine.weights.compute_pvalues(batch.values)
    else:
        scores = np.full((len(engine.models.matrices), len(records)), np.nan)
        scores[matrix_rows] = batch.values[has_sites]
        pvalues = np.ones_like(batch.values)
        pvalues[has_sites] = engine.weights.compute_pvalues(scores)[matrix_rows]
    strand = STRANDS[pl.Series(is_minus_strand.T.astype(np.uint8).ravel())]
    sites = pl.DataFrame({"start": start.T.ravel(), "strand": strand, "pvalue": pvalues.T.ravel()})
    is_valid = (has_sites[:, None] & ~np.isnan(batch.values)).T.ravel()
    return sites if is_valid.all() else sites.select(pl.when(pl.Series(is_valid)).then(pl.all()))


def _coalesce_batches(
    batches: Iterator[Batch],
    model_count: int,
    has_positions: bool,
    min_cells: int = _CELLS_PER_FRAME,
) -> Iterator[Batch]:
    """Yield at least one batch, merged to `min_cells` scores to amortize building a frame."""

    def concatenate(parts: Sequence[Batch]) -> Batch:
        positions = [b.positions for b in parts if b.positions is not None]
        return Batch(
            pl.concat([b.names for b in parts if b.names is not None]),
            np.concatenate([b.values for b in parts], axis=1),
            np.concatenate(positions, axis=1) if has_positions else None,
        )

    no_values = np.empty((model_count, 0), np.int64)
    empty = Batch(pl.Series("sequence", dtype=pl.String), no_values.astype(float), no_values)
    pending, cell_count, is_first = [empty], 0, True
    for batch in batches:
        pending.append(batch)
        cell_count += batch.values.size
        if cell_count >= min_cells:
            yield concatenate(pending)
            pending, cell_count, is_first = [empty], 0, False
    if cell_count or is_first:
        yield concatenate(pending)
