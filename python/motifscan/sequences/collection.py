"""Named sequences in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Protocol, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._lazy import pl
from .._typing import Integers
from ..errors import InputError, UsageError
from ..files.output import (
    Destination,
    check_not_input,
    choose_format,
    is_compressed,
    open_file,
    open_output,
    write_table,
)
from ..files.writer import TableFormat, write_frames
from ..runtime.fork_safety import require_polars_threads
from ..runtime.jobs import create_job
from .partition import GenomePartition

# An alias is evaluated lazily, so a dataclass field of this type does not import polars.
type Frame = pl.DataFrame

_BATCH_SIZE = 1 << 14
_FORMATS = dict.fromkeys((".fa", ".fasta", ".fna"), "fasta") | {
    ".bed": "bed",
    ".tsv": "tsv",
    ".csv": "csv",
    ".parquet": "parquet",
}


class GenomeReader(Protocol):
    """The interface of `Genome`, whose module imports this one."""

    @property
    def source(self) -> _core.Sequences | Path: ...
    @property
    def contigs(self) -> pl.DataFrame: ...
    def fetch(self, intervals: pl.DataFrame) -> tuple[_core.Sequences, pl.Series]: ...
    def match_contig_names(self, names: pl.Series) -> pl.Series: ...
    def validate_assembly(self, regions: pl.DataFrame) -> None: ...


@dataclass(frozen=True)
class Origin:
    """The source of regions, which restricts where their negatives may be drawn."""

    genome: GenomeReader
    partition: GenomePartition = field(default_factory=GenomePartition)
    peaks: Frame | None = None
    """All untrimmed regions of the file, including those that `top` or a slice excludes."""


class Sequences(Sequence[str]):
    """DNA in memory, ready for any number of analyses. Its items are strings.

    `read_sequences` makes one from a file or from regions.

    Parameters
    ----------
    texts : list of str, mapping or polars.Series
        The sequences. In a Series, null is empty.
    names : polars.Series, default None
        By default a mapping's keys, or else the positions "0", "1" and so on.
    regions : polars.DataFrame, default None
        Where in a genome each sequence lies, as `read_regions` gives it.
    stranded : bool, default False
        Whether the items of minus-strand regions are reverse complements. Coordinates always refer
        to the genome's plus strand.
    origin : Origin, default None
        The genome, its partition and the peaks to avoid. Every slice keeps it.

    Examples
    --------
    >>> ms.Sequences({"first": "ACGT", "second": "TTGACA"})[1]
    'TTGACA'
    """

    def __init__(
        self,
        texts: Iterable[str] | Mapping[str, str] | pl.Series | _core.Sequences,
        names: pl.Series | None = None,
        *,
        regions: pl.DataFrame | None = None,
        stranded: bool = False,
        origin: Origin | None = None,
    ) -> None:
        if isinstance(texts, Mapping):
            names = pl.Series([str(name) for name in texts], dtype=pl.String)
            texts = texts.values()
        if not isinstance(texts, _core.Sequences):
            texts = _core.Sequences(_to_strings(texts))
        self.core = texts
        self.regions, self.stranded, self.origin = regions, stranded, origin
        if regions is not None:
            names = _get_region_names(regions)
        if names is not None and len(names) != len(self):
            raise UsageError(f"`names` has {len(names):,} items; expected {len(self):,}")
        self._names = None if names is None else pl.Series(names, dtype=pl.String)

    @classmethod
    def from_strings(cls, texts: Iterable[str] | Mapping[str, str] | pl.Series) -> Self:
        """Return `Sequences(texts)`."""
        return cls(texts)

    def get_names(self, indices: Integers) -> pl.Series:
        if self._names is None and len(indices) == 1:
            return _format_index(int(indices[0])).clone()
        if self._names is None:
            return pl.Series("sequence", indices).cast(pl.String)
        return self._names[indices].alias("sequence")

    @property
    def is_named(self) -> bool:
        """Whether the sequences have explicit names instead of indices."""
        return self._names is not None

    @property
    def names(self) -> pl.Series:
        return self.get_names(np.arange(len(self)))

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return self.core.lengths()

    def take(self, indices: ArrayLike) -> Self:
        """Return the sequences at these indices."""
        rows = np.arange(len(self))[np.asarray(indices, dtype=np.int64)]
        return self.extract_subsequences(rows, np.zeros_like(rows), self.lengths[rows])

    def extract_subsequences(self, indices: ArrayLike, starts: ArrayLike, ends: ArrayLike) -> Self:
        """Return the subsequence from each start to each end, in the sequences at `indices`."""
        spans = np.column_stack([indices, starts, ends]).astype(np.int64)
        indices, starts, ends = spans.T
        if len(invalid := indices[(indices < 0) | (indices >= len(self))]):
            raise UsageError(f"index {invalid[0]} is out of range for {len(self):,} sequences")
        is_valid = (starts >= 0) & (starts <= ends) & (ends <= self.lengths[indices])
        if not is_valid.all():
            index, start, end = spans[is_valid.argmin()]
            length = self.lengths[index]
            raise UsageError(f"{start}-{end} is outside sequence {index} of length {length}")
        core = self.core.extract_subsequences(spans, "", "")
        if self.regions is None:
            return type(self)(core, self.get_names(indices), origin=self.origin)
        start, end = pl.col("start") + starts, pl.col("start") + ends
        is_inside = pl.col("summit").is_between(start, end)
        summit = pl.when(is_inside).then("summit").otherwise((start + end) // 2)
        regions = self.regions[indices].with_columns(start=start, end=end, summit=summit)
        return type(self)(core, regions=regions, stranded=self.stranded, origin=self.origin)

    @cached_property
    def summits(self) -> NDArray[np.int64]:
        """The offset of each region's summit, or of each sequence's center."""
        if self.regions is None:
            return self.lengths // 2
        return np.asarray(self.regions["summit"] - self.regions["start"])

    def crop_around_summits(self, start: int, end: int) -> Self:
        """Crop each sequence to the offsets `start` to `end` from its summit."""
        starts, ends = (np.clip(self.summits + edge, 0, self.lengths) for edge in (start, end))
        return self.extract_subsequences(np.arange(len(self)), starts, ends)

    @cached_property
    def is_minus_strand(self) -> NDArray[np.bool_]:
        """Whether each sequence is a minus-strand region."""
        if self.regions is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.regions["strand"].eq_missing("-"))

    def orient_strands(self) -> Sequences:
        """Reverse-complement the minus-strand regions, and drop the coordinates."""
        core = (
            self.core.orient_strands(self.is_minus_strand.tolist())
            if self.is_minus_strand.any()
            else self.core
        )
        return Sequences(core, self._names)

    def hard_mask(self) -> Self:
        """Replace lower-case bases with N."""
        core, regions = self.core.hard_mask(), self.regions
        return type(self)(
            core, self._names, regions=regions, stranded=self.stranded, origin=self.origin
        )

    def __add__(self, other: Sequences) -> Sequences:
        """Concatenate. Regions are kept only if both operands have them."""
        core = self.core.concatenate(other.core)
        if self.regions is not None and other.regions is not None:
            return Sequences(core, regions=self.regions.vstack(other.regions), origin=self.origin)
        is_named = self._names is not None or other._names is not None
        names = pl.concat([self.names, other.names]) if is_named else None
        return Sequences(core, names, origin=self.origin)

    def to_frame(self) -> pl.DataFrame:
        """Return one row per sequence: its region or name, and `bases`."""
        metadata = self.names.to_frame() if self.regions is None else self.regions
        return metadata.with_columns(pl.Series("bases", list(self), pl.String))

    def write(self, output: Destination = None, *, format: str | None = None) -> None:
        """Save as FASTA, as BED (the regions), or as a table; the suffix picks the format."""
        require_polars_threads("`Sequences.write`")
        check_not_input(self, output)
        format = choose_format(output, format, _FORMATS, "fasta")
        if format not in ("fasta", "bed"):
            return write_table(self.to_frame(), output, format=format)
        if format == "bed":
            return self._write_bed(output)
        with open_output(output) as write:
            headers = ">" + self._format_headers()
            for start in range(0, len(self), _BATCH_SIZE):
                strings = self._get_strings(start, _BATCH_SIZE)
                lines = [""] * (2 * len(strings) + 1)
                lines[:-1:2], lines[1::2] = headers.slice(start, _BATCH_SIZE).to_list(), strings
                write("\n".join(lines).encode())
        return None

    def _write_bed(self, output: Destination) -> None:
        if self.regions is None:
            raise UsageError("BED output needs regions, but these sequences have no coordinates")
        name = pl.coalesce("name", _format_locus())
        strand = pl.col("strand").cast(pl.String).fill_null(".")
        rows = self.regions.select("sequence", "start", "end", name, pl.lit(0), strand)
        with open_file(output) as file:
            write_frames(rows, file, TableFormat("rows", is_compressed(output)))

    def _format_headers(self) -> pl.Series:
        names = self.names.str.replace_all(r"\s", "_")
        if self.regions is None:
            return names
        sign = pl.format("({})", "strand").fill_null("") if self.stranded else pl.lit("")
        locus = pl.when(pl.col("name").is_null()).then(pl.lit("")).otherwise(" " + _format_locus())
        return names + self.regions.select(locus + sign).to_series()

    def _get_strings(self, start: int, count: int) -> list[str]:
        return self._item_core.to_strings(start, start + count)

    @cached_property
    def _item_core(self) -> _core.Sequences:
        return self.orient_strands().core if self.stranded else self.core

    def __len__(self) -> int:
        return len(self.core)

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | slice) -> str | Self:
        rows = range(len(self))[key]
        return self.take(rows) if isinstance(rows, range) else self._get_strings(rows, 1)[0]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BATCH_SIZE):
            yield from self._get_strings(start, _BATCH_SIZE)

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key != "_item_core"}
        return state | {"core": self.core.to_strings(0, len(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, core=_core.Sequences(state["core"]))

    def __repr__(self) -> str:
        return f"<{len(self):,} Sequences of {self.core.total_length():,} letters in all>"


@lru_cache(1)
def _format_index(index: int) -> pl.Series:
    """Return `index` as a name. Cached: creating a Series is slower than a short scan."""
    return pl.Series("sequence", [str(index)], pl.String)


def _get_region_names(regions: pl.DataFrame) -> pl.Series:
    return regions.select(pl.coalesce("name", _format_locus())).to_series()


def _format_locus() -> pl.Expr:
    return pl.format("{}:{}-{}", "sequence", "start", "end")


def _to_strings(strings: Iterable[str] | pl.Series) -> list[str]:
    if isinstance(strings, str):
        return [strings]
    if not isinstance(strings, pl.Series):
        return strings if isinstance(strings, list) else list(strings)
    if strings.dtype != pl.String:
        raise InputError(f"a Series of sequences must have dtype String, got {strings.dtype}")
    return (strings.fill_null("") if strings.has_nulls() else strings).to_list()


class LazyRegions(Sequences):
    """Regions that a scan fetches in batches. Any other use loads all their bases."""

    def __init__(
        self, regions: pl.DataFrame, genome: GenomeReader, intervals: _core.Intervals
    ) -> None:
        self.regions, self.stranded, self.origin = regions, False, None
        self.lengths = np.asarray(regions["end"] - regions["start"])
        self._names, self._genome, self.intervals = _get_region_names(regions), genome, intervals

    @cached_property
    def core(self) -> _core.Sequences:  # type: ignore[override]
        assert self.regions is not None
        return self._genome.fetch(self.regions)[0]

    def __len__(self) -> int:
        return len(self.lengths)


def get_core_source(source: Sequences | Path) -> _core.Sequences | Path:
    return source.core if isinstance(source, Sequences) else source


def create_read_job(source: Sequences | Path, label: str) -> _core.Job:
    """Create a job whose progress is the fraction of `source` that has been read."""
    if isinstance(source, LazyRegions):
        return create_job(label, int(source.lengths.sum()))
    if isinstance(source, Sequences):
        return create_job(label, source.core.total_length())
    return create_job(label, source.stat().st_size if source.is_file() else None)


def split_lines(text: str) -> pl.Series:
    """Split a string from Rust in which every line ends with a line feed."""
    return pl.Series(text.split("\n")[:-1], dtype=pl.String)
