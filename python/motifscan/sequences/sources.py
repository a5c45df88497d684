"""Classification and loading of sequence inputs."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from .. import _core
from .._lazy import pl
from ..constants import Split
from ..errors import InputError, UsageError, format_list
from ..files.arrays import is_array_file
from ..files.frames import to_polars_frame
from ..files.table import Table
from ..runtime.docstrings import PARAMETERS
from ..runtime.fork_safety import require_polars_threads
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from .adapters import convert_sequences, extract_frame_sequences, is_biopython, to_list
from .collection import Frame, Origin, Sequences
from .formats.layouts import START_KEYS
from .formats.one_hot import read_one_hot
from .formats.sequence_tables import is_table_file, read_sequence_table
from .genome import GenomeSource, load_file, open_genome, resolve_path
from .options import AliasSource, PromoterOptions, RegionOptions
from .partition import GenomePartition
from .regions import RegionSource, are_region_strings, read_untrimmed_regions, select_windows

type SequenceSource = (
    str | os.PathLike[str] | Sequence[str] | Mapping[str, str] | pl.Series | pl.DataFrame
)
type SequenceSets = SequenceSource | Iterable[SequenceSource]
type ResolvedSource = Sequences | SequenceFile | SequenceTable | RegionTable
type AnySource = SequenceSource | ResolvedSource

_NO_OPTIONS = RegionOptions()
# These are allowed with sequence input, because other sets or the negatives may use them.
_SHARED_OPTIONS = {"genome", "aliases", "strict", "skip_missing"}
_MAX_PATH_LENGTH = 4096
_IUPAC_PATTERN = re.compile(r"[ACGTURYSWKMBDHVNX]*", re.IGNORECASE)


@dataclass(frozen=True)
class SequenceFile:
    source: str | os.PathLike[str]


@dataclass(frozen=True)
class SequenceTable:
    source: Frame
    sequences: Sequences
    path: Path | None = None


@dataclass(frozen=True)
class RegionTable:
    source: RegionSource


@public_api(provenance=True, source=PARAMETERS["sequences"])
def read_sequences(
    source: SequenceSource,
    *,
    feature: str | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    stop_at_gene: bool = False,
    stranded: bool | None = None,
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
) -> Sequences:
    """Load sequences into memory, for any number of analyses.

    Parameters
    ----------
    stranded
        Give minus-strand regions as reverse complements. By default, only for promoters.

    Returns
    -------
    Sequences
        Those of regions remember their genome, and the peaks that negatives must avoid.

    Examples
    --------
    >>> ms.read_sequences("example:tp73")
    <1,000 Sequences of 200,000 letters in all>
    """
    regions = RegionOptions.from_arguments(locals())
    promoters = PromoterOptions.from_arguments(locals())
    if not promoters.get_explicit_names():
        sequences = load_sequences(source, regions)
    elif genome is None:
        raise UsageError("`feature`, `upstream` and `downstream` need `genome`")
    else:
        features = read_untrimmed_regions(source, regions, promoters)
        sequences = fetch_windows(features, regions, regions.partition)
    if sequences.regions is None or not (promoters.is_requested if stranded is None else stranded):
        return sequences
    core, origin = sequences.core, sequences.origin
    return Sequences(core, regions=sequences.regions, stranded=True, origin=origin)


def validate_region_lengths(source: Sequences | Path, width: int) -> None:
    """Raise if all regions are shorter than `width`: zero hits would look like a valid result."""
    if isinstance(source, Path) or source.regions is None or not len(source):
        return
    if (max_length := source.lengths.max()) < width:
        raise InputError(
            f"all {len(source):,} regions are too short: the longest has {max_length} bases, "
            f"expected at least {width}; use `width=100` for a window around each summit"
        )


def load_sequences(source: AnySource, options: RegionOptions = _NO_OPTIONS) -> Sequences:
    return load_file(open_sequences(source, options))


def load_controls(source: SequenceSource, options: RegionOptions) -> Sequences:
    """Load a control set. Regions use the positives' `width` and partition, but not `top`."""
    resolved = resolve_source(source)
    if isinstance(resolved, RegionTable):
        return load_sequences(resolved, replace(options, top=None, signal=None))
    return load_sequences(resolved)


def resolve_source(source: AnySource, assume_sequences: bool = False) -> ResolvedSource:
    """Classify an input. A resolved source is returned unchanged.

    A pipe cannot be inspected, so it is a `RegionTable`. With `assume_sequences`, only a file
    named like a table is inspected, and a DNA column takes precedence over coordinates.
    """
    if isinstance(source, Sequences | SequenceFile | SequenceTable | RegionTable):
        return source
    converted = _convert_source(source)
    if isinstance(converted, Sequences):
        return converted
    if isinstance(converted, str | os.PathLike):
        path = resolve_path(converted)
        if table := _read_table_file(path, assume_sequences):
            return table
        if assume_sequences or (path.is_file() and _core.is_sequence_file(path, create_job())):
            return SequenceFile(converted)
        return RegionTable(converted)
    require_polars_threads("a table of regions or sequences")
    has_coordinates = (
        not assume_sequences and Table("", converted).find_column(*START_KEYS) is not None
    )
    sequences = None if has_coordinates else extract_frame_sequences(converted)
    return RegionTable(converted) if sequences is None else SequenceTable(converted, sequences)


def _read_table_file(path: Path, ignore_coordinates: bool) -> SequenceTable | None:
    """Return the sequences of a table file with a column of them, or None for any other file."""
    if not is_table_file(path) or (path.is_file() and _core.is_sequence_file(path, create_job())):
        return None
    frame = read_sequence_table(path, () if ignore_coordinates else START_KEYS)
    if frame is None or (sequences := extract_frame_sequences(frame)) is None:
        return None
    return SequenceTable(frame, sequences, path)


def _convert_source(source: Any) -> Sequences | RegionSource:
    """Convert any supported object to `Sequences`, a path or a polars frame."""
    if isinstance(source, str | os.PathLike):
        if not is_file_name(source):
            return Sequences([os.fspath(source)])
        return read_one_hot(Path(source)) if is_array_file(Path(source)) else source
    if getattr(source, "ndim", 1) == 3:
        return read_one_hot(np.asarray(source))
    if isinstance(source, Sequences):
        return source
    if (frame := to_polars_frame(source)) is not None:
        return frame
    items = source.head(1).to_list() if isinstance(source, pl.Series) else None
    if items is None and (items := to_list(source)) is not None:
        source = items
    if items and isinstance(items[0], str) and are_region_strings(items):
        return pl.DataFrame({"region": source})
    return convert_sequences(source)


def open_sequences(
    source: AnySource, options: RegionOptions = _NO_OPTIONS, stream: bool = False
) -> Sequences | Path:
    """Return in-memory sequences or a file to stream. With `stream`, regions may load lazily."""
    resolved = resolve_source(source, assume_sequences=options.genome is None)
    if isinstance(resolved, RegionTable):
        if options.genome is not None:
            peaks = read_untrimmed_regions(resolved.source, options)
            return fetch_windows(peaks, options, options.partition, stream)
        resolved = resolve_source(resolved.source, assume_sequences=True)
    if names := set(options.get_explicit_names()) - _SHARED_OPTIONS:
        raise UsageError(f"`{min(names)}` needs regions and `genome`")
    if isinstance(resolved, RegionTable):
        columns = format_list(getattr(resolved.source, "columns", ()))
        raise UsageError(f"regions need `genome`, and none of the columns {columns} contains DNA")
    if isinstance(resolved, SequenceFile):
        return resolve_path(resolved.source)
    return resolved if isinstance(resolved, Sequences) else resolved.sequences


def fetch_windows(
    peaks: pl.DataFrame, options: RegionOptions, partition: GenomePartition, stream: bool = False
) -> Sequences:
    """Fetch the windows of `peaks`, and record their origin."""
    assert options.genome is not None
    genome = open_genome(options.genome, options.aliases)
    regions = select_windows(peaks, options, partition)
    evidence = None if options.skip_missing else peaks
    sequences = genome.extract(regions, options.strict, options.skip_missing, stream, evidence)
    sequences.origin = Origin(genome, partition, peaks)
    return sequences


def with_open_genome(options: RegionOptions) -> RegionOptions:
    """Open the genome once for several sets, because it may be a pipe."""
    if options.genome is None:
        return options
    return replace(options, genome=open_genome(options.genome, options.aliases))


def is_file_name(source: object) -> TypeGuard[str | os.PathLike[str]]:
    """Return whether `source` is a path rather than DNA. An existing file takes precedence."""
    if not isinstance(source, str) or len(source) > _MAX_PATH_LENGTH:
        return isinstance(source, os.PathLike)
    # Names such as "human" and "data" also consist of IUPAC codes.
    if source.islower() and 4 * len(re.findall("[acgtun]", source)) <= 3 * len(source):
        return True
    return _IUPAC_PATTERN.fullmatch(source) is None or os.path.isfile(source)  # noqa: PTH113 (any length)


def contains_sequences(source: SequenceSource) -> bool:
    """Return False for a file that is not FASTA, FASTQ or 2bit, and for a frame of regions."""
    if is_file_name(source):
        path = resolve_path(source)
        return path.is_file() and _core.is_sequence_file(path, create_job())
    return not (
        isinstance(source, pl.DataFrame) and isinstance(resolve_source(source), RegionTable)
    )


def list_sets(sets: SequenceSets) -> list[SequenceSource]:
    """Return one source per set, such as a SELEX cycle. A list of DNA strings is one set."""
    is_single = isinstance(sets, str | os.PathLike | Sequences | pl.Series)
    if is_single or getattr(sets, "ndim", 1) == 3 or (items := to_list(sets)) is None:
        return [_convert_source(sets)]
    if not items:
        raise InputError("the list contains no sequences; expected at least one")
    first = items[0]
    is_string = isinstance(first, str) and (not is_file_name(first) or are_region_strings(items))
    if is_string or is_biopython(first):
        return [_convert_source(items)]
    return list(map(_convert_source, items))


def resolve_sets(sets: Any) -> tuple[list[str], list[ResolvedSource]]:
    """Return the name and source of each set. A mapping with DNA values is one set."""
    if isinstance(sets, Mapping) and all(
        is_file_name(value) for value in sets.values() if isinstance(value, str)
    ):
        return list(map(str, sets)), list(map(resolve_source, sets.values()))
    sources = list_sets(sets)
    return get_dataset_names(sources, "set"), list(map(resolve_source, sources))


def get_dataset_names(sources: Sequence[object], default: str) -> list[str]:
    """Return the file stems if they are distinct, else the paths. Other sources are numbered."""
    paths = [os.fspath(s) if isinstance(s, str | os.PathLike) else None for s in sources]
    stems = [
        path and Path(Path(path[-200:]).name.removesuffix(".gz").removesuffix(".zst")).stem
        for path in paths
    ]
    names = stems if len(set(stems) - {None}) == len(stems) - stems.count(None) else paths
    if len(set(names) - {None}) < len(names) - names.count(None):
        raise UsageError(f"the same file is given twice in {format_list(filter(None, paths))}")
    return [name or default + str(i) * (len(names) > 1) for i, name in enumerate(names, 1)]


def get_source_name(source: object, default: str) -> str:
    """Return a file's base name, or `default` for any other source."""
    source = source.path if isinstance(source, SequenceTable) else source
    source = source.source if isinstance(source, SequenceFile | RegionTable) else source
    return os.path.basename(source)[:200] if isinstance(source, str | os.PathLike) else default  # noqa: PTH119 (any length)
