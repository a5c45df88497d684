"""Protein-binding microarrays: probe sequences with their linker, and intensities."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from .._typing import Floats
from ..constants import LINKER_LENGTH
from ..errors import InputError, UsageError, check_range, format_list, log, warn
from ..files.table import TableSource
from ..runtime.options import Options
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.sources import get_dataset_names
from .spots import read_spots

type ArraySource = TableSource | Iterable[TableSource]

# A suffix of at least this length that all probes share is the linker.
_MIN_COMMON_SUFFIX = 8


@dataclass(frozen=True, kw_only=True)
class LinkerOptions(Options):
    """The constant bases adjacent to the probes of an array."""

    linker: str | None = None
    linker_length: int = LINKER_LENGTH
    linker_before: bool = False

    def __post_init__(self) -> None:
        check_range("linker_length", self.linker_length, 0, 1000)


@dataclass(frozen=True)
class Array:
    """The usable spots of one array, in the file's order."""

    name: str
    sequences: Sequences
    intensities: Floats


def read_all_spots(source: ArraySource) -> list[pl.DataFrame]:
    """Read one frame of spots per array from one or more tables."""
    tables: list[Any] = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if not tables:
        raise InputError("the list of arrays is empty; expected at least one table")
    named_tables = zip(tables, get_dataset_names(tables, "array"), strict=True)
    arrays = [a for pair in named_tables for a in read_spots(*pair).partition_by("dataset")]
    names = pl.Series([array["dataset"][0] for array in arrays])
    if names.is_duplicated().any():
        raise InputError(f"several arrays are named {names.filter(names.is_duplicated())[0]}")
    return arrays


def read_arrays(source: ArraySource, options: LinkerOptions = LinkerOptions()) -> list[Array]:
    """Read every array in one or more tables; see `read_array`."""
    return [_build_array(spots, options) for spots in read_all_spots(source)]


@public_api()
def read_array(
    source: TableSource,
    *,
    linker: str | None = None,
    linker_length: int = LinkerOptions.linker_length,
    linker_before: bool = False,
) -> Array:
    """Read a protein-binding microarray, without its flagged and empty spots.

    Parameters
    ----------
    source
        A Codebook, UniPROBE, DREAM5 or plain table of probes and intensities.

    Returns
    -------
    Array
        Its `name`, its `sequences` with their linker, and their `intensities`.

    Examples
    --------
    >>> spots = pl.DataFrame({"sequence": ["ACGTACGT", "TTGACAGG"], "signal": [120, 4500]})
    >>> list(ms.read_array(spots, linker="CCTGTG").sequences)
    ['ACGTACGTCCTGTG', 'TTGACAGGCCTGTG']
    """
    options = LinkerOptions.from_arguments(locals())
    arrays = read_arrays(source, options)
    if len(arrays) > 1:
        raise InputError(
            f"expected one array, but found {format_list(array.name for array in arrays)}"
        )
    return arrays[0]


def validate_dna(option: str, bases: str) -> str:
    if not re.fullmatch("[ACGT]*", bases.upper()):
        raise UsageError(f"`{option}` must consist of A, C, G and T, got {bases[:40]!r}")
    return bases.upper()


def _build_array(spots: pl.DataFrame, options: LinkerOptions) -> Array:
    name = spots["dataset"][0]
    probes = spots.filter(~pl.col("flag"), pl.col("sequence").is_not_null())
    if len(probes) < len(spots):
        log.info(f"{name}: left out {len(spots) - len(probes):,} flagged or empty spots")
    if (missing_count := probes["signal"].null_count()) == len(probes):
        raise InputError(f"{name}: no unflagged probe has an intensity")
    if missing_count:
        warn(f"{name}: left out {missing_count:,} of {len(probes):,} probes that have no intensity")
    probes = probes.drop_nulls("signal")
    reversed_probes = probes["sequence"].str.reverse()
    suffix = os.path.commonprefix([str(reversed_probes.min()), str(reversed_probes.max())])[::-1]
    probe, linker = pl.col("sequence"), pl.col("linker").fill_null("")
    if len(suffix) >= _MIN_COMMON_SUFFIX and reversed_probes.n_unique() > 20:
        log.info(f"{name}: all probes end in {suffix}, which is used as the linker")
        probe, linker = probe.str.head(-len(suffix)), pl.lit(suffix)
    if options.linker is not None:
        linker = pl.lit(validate_dna("linker", options.linker))
    if options.linker_before:
        sequence = linker.str.tail(options.linker_length) + probe
    else:
        sequence = probe + linker.str.head(options.linker_length)
    sequences = Sequences(probes.select(sequence).to_series())
    return Array(name, sequences, np.asarray(probes["signal"].to_numpy()))
