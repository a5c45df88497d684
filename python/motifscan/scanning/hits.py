"""Finding the windows that pass a cut-off, and returning them as frames or writing them."""

import itertools
import logging
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._lazy import pl
from ..errors import log, warn
from ..files import columns as shared
from ..files.table import TableSource
from ..files.writer import Fields, TableFormat, to_core_column, write_chunks
from ..motifs.collection import Motifs
from ..runtime.options import Options
from ..sequences.background import fit_background
from ..sequences.collection import (
    LazyRegions,
    Sequences,
    create_read_job,
    get_core_source,
    split_lines,
)
from ..sequences.genome import buffer_pipe
from ..sequences.options import AliasSource
from ..sequences.sources import validate_region_lengths
from .filters import Batch, add_qvalues, remove_overlaps
from .thresholds import Cutoff, Thresholds
from .weights import WeightOptions

if TYPE_CHECKING:
    from .._core import HitStream, _Column
    from ..sequences.genes import GeneStarts

# A lazy alias, because evaluating `pl.DataFrame` in a base class would import polars.
type _Frame = pl.DataFrame

_COLUMN_TYPES = {
    "sequence": "String",
    "start": "Int64",
    "end": "Int64",
    "motif": "String",
    "name": "String",
    "strand": "String",
    "score": "Float32",
    "pvalue": "Float64",
    "qvalue": "Float64",
    "region": "String",
    "matched": "String",
    "index": "Int64",
}
_OPTIONAL_COLUMNS = ("qvalue", "region", "matched", "index")


@dataclass(frozen=True, kw_only=True)
class HitOptions(Options):
    """Filters and optional columns of a scan."""

    skip_masked: bool = False
    matched: bool = False
    index: bool = False
    qvalues: bool = False
    no_overlaps: bool = False
    warn_unreachable: bool = True
    annotation: TableSource | None = None
    aliases: AliasSource = None


def _list_fields(*optional: str) -> Fields:
    omitted = set(_OPTIONAL_COLUMNS) - set(optional)
    return [(name, dtype) for name, dtype in _COLUMN_TYPES.items() if name not in omitted]


def build_empty_hits(*optional: str) -> pl.DataFrame:
    """Build an empty frame with the standard hit columns and the `optional` ones."""
    labels = {"motif": shared.LABEL, "name": shared.LABEL, "strand": shared.STRAND}
    schema = {name: labels.get(name, getattr(pl, dtype)) for name, dtype in _list_fields(*optional)}
    return pl.DataFrame(schema=schema)


class HitFinder:
    """Thresholds and hit options, reusable across scans."""

    def __init__(
        self, motifs: Motifs, weighting: WeightOptions, cutoff: Cutoff, options: HitOptions
    ) -> None:
        self.motifs, self.weighting, self.cutoff, self.options = motifs, weighting, cutoff, options
        # Q-values control the false discovery rate only if the background fits the sequences.
        self._fits_background = options.qvalues and weighting.background is None
        if self._fits_background:
            weighting = replace(weighting, background="uniform", order=None)
        self.thresholds = Thresholds(motifs, weighting, cutoff)
        # For short sequences, building an empty frame would cost more than the scan.
        self._empty: dict[bool, pl.DataFrame] = {}
        if options.warn_unreachable and not self._fits_background:
            self.thresholds.warn_unreachable()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_empty": {}}

    @cached_property
    def labels(self) -> list[pl.Series]:
        """The columns `motif`, `name` and `strand`, indexed by `2 * motif + strand`."""
        motifs, strands = np.divmod(np.arange(2 * len(self.motifs), dtype=np.uint32), 2)
        return [*self.thresholds.gather_labels(motifs), shared.STRANDS[pl.Series(strands)]]

    @cached_property
    def genes(self) -> GeneStarts | None:
        if self.options.annotation is None:
            return None
        # Imported lazily because it imports polars, which a scan to text does not need.
        from ..sequences.genes import GeneStarts

        return GeneStarts(self.options.annotation, self.options.aliases)

    def list_optional_columns(self, has_regions: bool) -> list[str]:
        enabled = self.options.qvalues, has_regions, self.options.matched, self.options.index
        return list(itertools.compress(_OPTIONAL_COLUMNS, enabled))

    def get_empty_frame(self, has_regions: bool) -> pl.DataFrame:
        if has_regions not in self._empty:
            self._empty[has_regions] = build_empty_hits(*self.list_optional_columns(has_regions))
        return self._empty[has_regions].clone()

    def find_hits(self, source: Sequences | Path) -> HitBatches:
        """Scan `source`. The result yields at least one frame, possibly empty, in order."""
        options = self.options
        if self._fits_background:
            source = buffer_pipe(source)
            background = fit_background(source, self.weighting.order or 0, options.skip_masked)
            weighting = replace(self.weighting, background=background, order=None)
            return HitFinder(self.motifs, weighting, self.cutoff, options).find_hits(source)
        validate_region_lengths(source, self.thresholds.weights.min_width)
        sequences = source if isinstance(source, Sequences) else None
        return HitBatches(_Scan(self, sequences, self._open_stream(source)))

    def _open_stream(self, source: Sequences | Path) -> HitStream:
        options, weights = self.options, self.thresholds.weights
        scanner, coordinates = self.thresholds.core, None
        if isinstance(source, Sequences) and source.regions is not None:
            is_minus_strand = np.empty(0, bool)
            # A single-strand motif is read relative to each region's strand.
            if weights.is_strand_specific and source.is_minus_strand.any():
                scanner, is_minus_strand = self.thresholds.both_strands_core, source.is_minus_strand
            coordinates = source.regions["start"].to_numpy(), is_minus_strand, weights.strands
        flags = options.skip_masked, options.matched, options.qvalues
        records = source.intervals if isinstance(source, LazyRegions) else get_core_source(source)
        return scanner.scan(records, *flags, create_read_job(source, "Scanning"), coordinates)


class HitBatches(Iterator[_Frame]):
    """The frames of a scan. Until the first is consumed, `write` can bypass them."""

    def __init__(self, scan: _Scan) -> None:
        self._unstarted: _Scan | None = scan
        self._frames = scan.iter_frames()

    def __next__(self) -> pl.DataFrame:
        self._unstarted = None
        return next(self._frames)

    def close(self) -> None:
        """Stop the scan."""
        self._unstarted = None
        self._frames.close()

    @property
    def can_write_directly(self) -> bool:
        return self._unstarted is not None and not self._unstarted.needs_frames

    def write(self, file: BinaryIO, format: TableFormat) -> None:
        scan = self._unstarted
        assert scan is not None
        self.close()
        scan.write(file, format)


class _Scan:
    """One scan in progress. `sequences` is None if a file is streamed."""

    def __init__(self, finder: HitFinder, sequences: Sequences | None, stream: HitStream) -> None:
        self._finder, self._options = finder, finder.options
        self._sequences, self._stream = sequences, stream
        self._regions = None if sequences is None else sequences.regions
        self.needs_frames = self._options.qvalues or self._options.no_overlaps or bool(finder.genes)

    def write(self, file: BinaryIO, format: TableFormat) -> None:
        finder, has_regions = self._finder, self._regions is not None
        fields = _list_fields(*finder.list_optional_columns(has_regions))
        writer = format.create_writer(fields)
        labels = finder.motifs.ids, [motif.name or None for motif in finder.motifs]
        chunks = self._stream.encode(writer, labels, *self._get_record_names())
        # This may import polars, so call it after the workers have started.
        format.add_arrow_schema(writer, lambda: finder.get_empty_frame(has_regions))
        write_chunks(file, writer, chunks)
        self._log_statistics()

    def _get_record_names(self) -> tuple[_Column | bool, _Column | None]:
        """Return the per-record `sequence` column (or whether to number records) and `region`."""
        if self._sequences is None or not self._sequences.is_named:
            return self._sequences is not None, None
        names = to_core_column(self._sequences.names)
        if self._regions is None:
            return names, None
        return to_core_column(self._regions["sequence"]), names

    def iter_frames(self) -> Generator[pl.DataFrame]:
        batches: Iterator[Batch] = self._stream
        if self._options.qvalues:
            batches = add_qvalues(batches, self._count_tests)
        name_cache = _NameColumnCache()
        frames = (self._build_frame(batch, name_cache) for batch in batches if len(batch["start"]))
        if self._options.no_overlaps:
            frames = (self._drop_internal_columns(frame) for frame in remove_overlaps(frames))
        if (first := next(frames, None)) is None:
            first = self._finder.get_empty_frame(self._regions is not None)
        yield from map(self._add_nearest_genes, itertools.chain([first], frames))
        self._log_statistics()

    def _add_nearest_genes(self, hits: pl.DataFrame) -> pl.DataFrame:
        if (genes := self._finder.genes) is None:
            return hits
        return hits.hstack(genes.find_nearest(hits["sequence"], (hits["start"] + hits["end"]) // 2))

    def _count_tests(self) -> NDArray[np.float64]:
        """Count the windows tested for each motif."""
        weights = self._finder.thresholds.weights
        strand_counts = np.where(np.array(weights.strands) == "both", 2, 1)
        window_counts = self._stream.get_window_counts()[
            [motif.width - 1 for motif in weights.motifs]
        ]
        return np.asarray(strand_counts * window_counts)

    def _log_statistics(self) -> None:
        record_count, empty_count, base_count, skipped_count, hit_count = (
            self._stream.get_statistics()
        )
        if empty_count and self._sequences is None:
            counts = f"{empty_count:,} of {record_count:,}"
            warn(f"skipped {counts} records: empty, or 'Sequence unavailable'")
        if log.isEnabledFor(logging.INFO):
            log.info(
                f"Sequences: {record_count:,}; letters: {base_count:,} "
                f"({skipped_count:,} N, masked or other, whose windows were skipped); "
                f"motifs: {len(self._finder.motifs):,}; hits: {hit_count:,}"
            )

    def _build_frame(self, batch: Batch, name_cache: _NameColumnCache) -> pl.DataFrame:
        options, sequences = self._options, self._sequences
        records, counts = batch["records"].view(np.int64), batch["counts"]
        names = split_lines(batch["names"]) if sequences is None else sequences.get_names(records)
        rows = pl.Series(2 * batch["motif"] + batch["strand"])
        columns = [
            pl.Series("start", batch["start"]),
            pl.Series("end", batch["end"]),
            *(column[rows] for column in self._finder.labels),
            pl.Series("score", batch["score"]),
            pl.Series("pvalue", batch["pvalue"]),
        ]
        if options.qvalues:
            columns.append(pl.Series("qvalue", batch["qvalue"]))
        if self._regions is not None:
            columns.append(_NameColumnCache().expand(names, counts).alias("region"))
            names = self._regions["sequence"][records]
        if options.matched:
            columns.append(split_lines(batch["matched"]).alias("matched"))
        if options.index or options.no_overlaps:
            columns.append(pl.Series("index", np.repeat(records, counts)))
        if options.no_overlaps:
            columns.append(pl.Series("motif_index", batch["motif"]))
        sequence = name_cache.expand(names, counts).alias("sequence")
        return sequence.to_frame().hstack(columns, in_place=True)

    def _drop_internal_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame.drop_in_place("motif_index")
        if not self._options.index:
            frame.drop_in_place("index")
        return frame


class _NameColumnCache:
    """Builds name columns. The batches of one chromosome share one buffer."""

    _column: pl.Series | None = None

    def expand(self, names: pl.Series, counts: NDArray[np.uint32]) -> pl.Series:
        if len(names) != 1:
            return names[np.repeat(np.arange(len(names), dtype=np.uint32), counts)]
        count = int(counts[0])
        if self._column is None or len(self._column) < count or self._column[0] != names[0]:
            self._column = names.new_from_index(0, count + count // 4)
        return self._column.slice(0, count)
