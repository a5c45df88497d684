"""Genome access: fetching the bases of regions."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from .. import _core
from .._lazy import pl
from ..errors import InputError, format_list, log, warn
from ..runtime.fork_safety import require_polars_threads
from .adapters import convert_sequences
from .aliases import ACCESSION, merge_aliases, read_aliases, read_header_aliases
from .collection import LazyRegions, Sequences, create_read_job, get_core_source, split_lines
from .partition import normalize_contig

_DATA_DIRECTORY = Path(__file__).parents[1] / "data"
EXAMPLES = {
    "example:chr20": _DATA_DIRECTORY / "chr20_piece.fa.gz",
    "example:cells": _DATA_DIRECTORY / "cells.h5ad",
    "example:counts": _DATA_DIRECTORY / "counts.tsv.gz",
    "example:samples": _DATA_DIRECTORY / "samples.tsv",
    "example:genome": _DATA_DIRECTORY / "chr20_2mb.fa.gz",
    "example:tp73": _DATA_DIRECTORY / "tp73_peaks.fa.gz",
    "example:atac_treated": _DATA_DIRECTORY / "atac_treated.tsv.gz",
    "example:atac_control": _DATA_DIRECTORY / "atac_control.tsv.gz",
    "example:atac_peaks": _DATA_DIRECTORY / "atac_peaks.bed.gz",
}

BATCH_BASES = 1 << 26
"""The maximum number of region bases that a scan keeps in memory."""

# One or two regions may be typing errors.
_MIN_OUTSIDE_COUNT = 3

type GenomeSource = str | os.PathLike[str] | Mapping[str, str] | Sequences | Genome


def resolve_path(source: str | os.PathLike[str]) -> Path:
    return EXAMPLES.get(os.fspath(source), Path(source))


def is_pipe(path: Path) -> bool:
    """Return whether `path` can be read only once."""
    return str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def load_file(source: Sequences | Path) -> Sequences:
    """Load a sequence file into memory."""
    if isinstance(source, Sequences):
        return source
    core, names = _core.Sequences.read(source, create_read_job(source, "Reading"))
    return Sequences(core, split_lines(names))


def buffer_pipe(source: Sequences | Path) -> Sequences | Path:
    return load_file(source) if isinstance(source, Path) and is_pipe(source) else source


class Genome:
    """A file or in-memory sequences from which regions can be fetched repeatedly."""

    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, str] | Sequences,
        aliases: str | os.PathLike[str] | Mapping[str, str] | None = None,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            self._source = buffer_pipe(resolve_path(source))
        else:
            self._source = convert_sequences(source)
        self._aliases = read_aliases(aliases)
        self._has_logged_aliases = self._has_read_headers = False

    @property
    def source(self) -> _core.Sequences | Path:
        return get_core_source(self._source)

    @property
    def aliases(self) -> dict[str, str]:
        return self._aliases

    @cached_property
    def contigs(self) -> pl.DataFrame:
        """The `sequence` and `length` of every contig, in file order."""
        return self._fetch([], np.empty((0, 3), np.uint64))[1]

    def _fetch(
        self, names: list[str], intervals: np.ndarray
    ) -> tuple[_core.Sequences, pl.DataFrame, pl.Series]:
        require_polars_threads("a genome")
        contig_names = self._source.names.to_list() if isinstance(self._source, Sequences) else []
        job = create_read_job(self._source, "Reading the genome")
        core, contigs, lengths, matches = _core.fetch_intervals(
            self.source, contig_names, names, self._aliases, intervals, job
        )
        columns = {"sequence": split_lines(contigs), "length": pl.Series(lengths, dtype=pl.Int64)}
        return core, pl.DataFrame(columns), pl.Series(matches, dtype=pl.UInt32)

    def fetch(self, intervals: pl.DataFrame) -> tuple[_core.Sequences, pl.Series]:
        """Return the bases of `intervals`, clipped to their contigs, and each contig's length.

        The length is null for a missing contig. Raise `InputError` if all contigs are missing.
        """
        names, table = _encode_intervals(intervals)
        core, self.contigs, matches = self._fetch(names.to_list(), table)
        if matches.has_nulls() and self._load_header_aliases():
            return self.fetch(intervals)
        if len(names) and not matches.count():
            raise InputError(self._format_missing(names))
        matched = self.contigs.select(pl.all().gather(matches)).with_columns(requested=names)
        renamed = matched.filter(pl.col("requested") != pl.col("sequence"))
        if len(renamed) and not self._has_logged_aliases:
            pairs = renamed.select(pl.format("{} as {}", "requested", "sequence")).to_series()
            log.info(f"Contig names differ from the genome's; reading {format_list(pairs, 3)}")
            self._has_logged_aliases = True
        return core, matched["length"][table[:, 0]]

    def _open_intervals(self, regions: pl.DataFrame) -> _core.Intervals:
        """Return a reader from which a job fetches `regions` in batches."""
        assert isinstance(self._source, Path)
        names, table = _encode_intervals(regions)
        return _core.Intervals(self._source, names.to_list(), self._aliases, table, BATCH_BASES)

    def _get_contig_lengths(self, regions: pl.DataFrame) -> pl.Series:
        """Return the contig lengths of `fetch` without reading bases."""
        names, table = _encode_intervals(regions)
        empty_intervals = pl.DataFrame({"sequence": names, "start": 0, "end": 0})
        return self.fetch(empty_intervals)[1][table[:, 0]]

    def _should_stream(self, regions: pl.DataFrame) -> bool:
        """Require an uncompressed, indexed file, because each batch traverses the genome."""
        path = self._source
        if (
            not isinstance(path, Path)
            or path.is_dir()
            or (regions["end"] - regions["start"]).sum() <= BATCH_BASES
        ):
            return False
        with path.open("rb") as file:
            is_plain_fasta = file.read(1) == b">"
        return path.suffix == ".2bit" or (is_plain_fasta and Path(f"{path}.fai").is_file())

    def _load_header_aliases(self) -> bool:
        """Read chromosome names from the FASTA headers, once. Return whether any were found."""
        if (
            self._has_read_headers
            or not isinstance(self._source, Path)
            or self._source.suffix == ".2bit"
            or self._source.is_dir()
        ):
            return False
        self._has_read_headers = True
        if not any(map(ACCESSION.fullmatch, self.contigs["sequence"])):
            return False
        groups = read_header_aliases(self._source)
        self._aliases = merge_aliases(self._aliases, groups)
        return bool(groups)

    def match_contig_names(self, names: pl.Series) -> pl.Series:
        """Return the genome's contig names in the naming convention of `names`."""
        contigs, queries = self.contigs["sequence"], names.unique(maintain_order=True)
        if queries.is_in(contigs.implode()).all():
            return contigs

        def get_key(name: str) -> str:
            return self._aliases.get(normalize_contig(name), normalize_contig(name))

        by_key = {get_key(name): name for name in queries}
        prefix = "chr" if queries[0].lower().startswith("chr") else ""
        return pl.Series([by_key.get(get_key(name), prefix + get_key(name)) for name in contigs])

    def has_any_contig(self, names: Sequence[str]) -> bool:
        self._load_header_aliases()
        return bool(self.match_contig_names(pl.Series(names)).is_in(names).any())

    def fetch_sets(self, sets: Sequence[pl.DataFrame]) -> list[tuple[_core.Sequences, pl.Series]]:
        """Fetch several sets of regions in one pass over the genome."""
        core, lengths = self.fetch(pl.concat(sets))
        bases, ends = Sequences(core), np.cumsum([len(regions) for regions in sets]).tolist()
        parts = (slice(end - len(regions), end) for regions, end in zip(sets, ends, strict=True))
        return [(bases[part].core, lengths[part]) for part in parts]

    def extract(
        self,
        regions: pl.DataFrame,
        strict: bool,
        skip_missing: bool,
        stream: bool = False,
        evidence: pl.DataFrame | None = None,
    ) -> Sequences:
        """Return the sequences of `regions`, in order, subject to `strict` and `skip_missing`.

        With `stream`, a large set may stay in the file for a scan to read in batches. `evidence`
        is the regions that must fit the assembly, of which `regions` may be a selection.
        """
        if stream and self._should_stream(regions):
            core, lengths = None, self._get_contig_lengths(regions)
        else:
            core, lengths = self.fetch(regions)
        if evidence is not None:
            self.validate_assembly(evidence)
        is_known = lengths.is_not_null()
        if not is_known.all():
            missing = regions["sequence"].filter(~is_known).unique(maintain_order=True)
            message = self._format_missing(missing)
            if strict or not skip_missing:
                raise InputError(f"{message}; map names with `aliases`, or use `skip_missing`")
            warn(f"left out {lengths.null_count():,} regions: {message}")
            if core is not None:
                core = Sequences(core).take(np.flatnonzero(is_known)).core
            regions, lengths = regions.filter(is_known), lengths.filter(is_known)
        out_of_bounds = regions.filter((pl.col("start") < 0) | (pl.col("end") > lengths))
        if len(out_of_bounds):
            message = f"{len(out_of_bounds):,} of {len(regions):,} regions extend past an end of their contig"
            message += ", such as {}:{}-{}".format(*out_of_bounds.row(0)[:3])
            if outside_count := int((regions["start"] >= lengths).sum()):
                message += f", and {outside_count:,} lie wholly outside; check the assembly"
            if strict:
                raise InputError(message)
            warn(f"clipped: {message}")
        regions = clip_regions(regions, lengths)
        if core is None:
            return LazyRegions(regions, self, self._open_intervals(regions))
        return Sequences(core, regions=regions)

    def validate_assembly(self, regions: pl.DataFrame) -> None:
        """Raise if several regions start past their contig's end, as none can in its own assembly."""
        if regions.is_empty():
            return
        contigs = self.contigs.with_columns(sequence=self.match_contig_names(regions["sequence"]))
        lengths = contigs.group_by("sequence").agg(pl.max("length"))
        located = regions.select("sequence", "start", "end", "summit")
        located = located.join(lengths, on="sequence", maintain_order="left")
        # The promoter of a gene at a contig's end lies outside, but its summit does not.
        is_outside = pl.min_horizontal("start", "summit", pl.col("end") - 1) >= pl.col("length")
        outside = located.filter(is_outside).drop("summit")
        if outside.n_unique() >= _MIN_OUTSIDE_COUNT or 2 * len(outside) > len(located):
            contig, start, end, length = outside.row(0)
            raise InputError(
                f"{len(outside):,} of {len(regions):,} regions lie wholly outside their contig, such "
                f"as {contig}:{start}-{end} (it has {length:,} bases), so `genome` is probably "
                "another assembly; use the right one, or `skip_missing` to continue"
            )

    def _format_missing(self, names: pl.Series) -> str:
        contigs = format_list(self.contigs["sequence"], 4)
        return f"the genome has no {format_list(names, 4)}; its sequences are {contigs}"


def open_genome(
    source: GenomeSource, aliases: str | os.PathLike[str] | Mapping[str, str] | None = None
) -> Genome:
    return source if isinstance(source, Genome) else Genome(source, aliases)


def _encode_intervals(intervals: pl.DataFrame) -> tuple[pl.Series, np.ndarray]:
    """Return the distinct contigs, and a (contig index, start, end) row per interval."""
    names = intervals["sequence"].unique(maintain_order=True)
    indices = intervals["sequence"].cast(pl.Enum(names)).to_physical()
    table = np.column_stack([indices, intervals["start"], intervals["end"]])
    return names, table.clip(0).astype(np.uint64)


def clip_regions(regions: pl.DataFrame, lengths: pl.Series) -> pl.DataFrame:
    """Clip each region to its contig's length."""
    return regions.with_columns(pl.col("start", "end").clip(0, lengths))
