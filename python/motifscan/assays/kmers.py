"""K-mer counts, k-mer scores in an assay, and the agreement between two assays."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Floats, Integers
from ..alphabet import reverse_complement
from ..constants import Split
from ..datasets.arrays import ArraySource, LinkerOptions, read_arrays
from ..errors import InputError, check_choice, check_range
from ..report.page import ReportTarget, Result
from ..report.sections import Section
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..sequences.background import count_kmers
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import (
    SequenceSets,
    SequenceSource,
    contains_sequences,
    get_dataset_names,
    list_sets,
    open_sequences,
)
from ..stats.significance import compute_pearson, compute_spearman

__all__ = ["compare", "count", "score"]

type Statistic = Literal["mean", "median"]

MAX_K = 12


@public_api(
    {
        "kmer": "the k-mer",
        "count": "the windows that match it",
        "frequency": "their fraction of all",
    }
)
def count(
    sequences: SequenceSource,
    *,
    k: int = constants.K,
    single_strand: bool = False,
    skip_masked: bool = False,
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
    """Count every k-mer.

    Unless `single_strand`, a k-mer is merged with its reverse complement, and only the
    alphabetically first of the two is listed.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each k-mer, in alphabetical order.

        {columns}

    Examples
    --------
    >>> ms.kmers.count("AACGTT", k=4).filter(pl.col("count") > 0).select("kmer", "count").rows()
    [('AACG', 2), ('ACGT', 1)]
    """
    check_range("k", k, 1, MAX_K)
    regions = RegionOptions.from_arguments(locals())
    counts = count_kmers(open_sequences(sequences, regions), k, skip_masked)
    total, codes = counts.sum(), list_kmer_codes(k, single_strand)
    if not single_strand:
        counts = counts + reverse_complement(counts) * ~find_palindromes(k)
    counts = counts[codes]
    table = pl.DataFrame({"kmer": decode_kmers(codes, k), "count": counts.astype(np.int64)})
    return table.with_columns(frequency=pl.Series(counts / max(total, 1)))


_SCORE_COLUMNS = {
    "kmer": "the k-mer",
    "dataset": "the array or cycle",
    "method": "for an array, the 'mean' or 'median' intensity of the probes that contain it; for a "
    "cycle, its 'frequency' and its 'ratio' to the cycle before",
    "score": "that value; null if no probe contains it, or the cycle before lacks it",
}
_AGREEMENT_COLUMNS = {
    "dataset_a": "an array or cycle of the first assay",
    "method_a": "how its k-mers are scored",
    "dataset_b": "an array or cycle of the second",
    "method_b": "how its k-mers are scored",
    "top_of": "whose top k-mers are used: a or b",
    "kmers": "how many those are",
    "pearson": "the correlation of their two scores",
    "spearman": "that of their ranks",
}


@public_api(_SCORE_COLUMNS)
def score(
    assays: ArraySource | SequenceSets,
    *,
    k: int = constants.K,
    statistic: Statistic = constants.STATISTIC,
    single_strand: bool = False,
    linker: str | None = None,
    linker_length: int = LinkerOptions.linker_length,
    linker_before: bool = False,
    threads: int | None = None,
) -> pl.DataFrame:
    """Score k-mers by their intensity on arrays, or by their frequency and growth in SELEX.

    Parameters
    ----------
    assays
        Arrays, or SELEX cycles in order.

    Returns
    -------
    polars.DataFrame
        A row for each k-mer, dataset and method, best first in each.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> ms.kmers.score("demo/GATA3.array.tsv", k=6)["kmer"][0]
    'AGATAA'
    """
    linker_options = LinkerOptions.from_arguments(locals())
    score_sets = _score_assays(assays, k, statistic, single_strand, linker_options)
    kmers = pl.DataFrame({"kmer": decode_kmers(list_kmer_codes(k, single_strand), k)})
    return pl.concat(
        kmers.with_columns(
            dataset=pl.lit(scores.dataset),
            method=pl.lit(scores.method),
            score=pl.Series(scores.values, nan_to_null=True),
        ).sort("score", descending=True, nulls_last=True, maintain_order=True)
        for scores in score_sets
    )


@public_api(_AGREEMENT_COLUMNS)
def compare(
    first: ArraySource | SequenceSets,
    second: ArraySource | SequenceSets,
    *,
    top: int = constants.TOP_KMERS,
    k: int = constants.K,
    statistic: Statistic = constants.STATISTIC,
    linker: str | None = None,
    linker_length: int = LinkerOptions.linker_length,
    linker_before: bool = False,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Correlate the scores of each assay's top k-mers with their scores in the other.

    Parameters
    ----------
    first
        Arrays, or SELEX cycles in order.
    second
        The same, for the other assay.
    top
        The number of top k-mers to correlate, among those scored in both assays.

    Returns
    -------
    polars.DataFrame
        A row for each pair of scores and direction.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> ms.kmers.compare("demo/GATA3.array.tsv", "demo/GATA3.cycle2.fa.gz")["top_of"].to_list()
    ['a', 'b']
    """
    check_range("top", top, 3)
    options = LinkerOptions.from_arguments(locals())
    score_sets = [list(_score_assays(s, k, statistic, False, options)) for s in (first, second)]
    rows, scatters = [], []
    for a, b in itertools.product(*score_sets):
        shared = np.flatnonzero(~np.isnan(a.values + b.values))
        x, y = a.values[shared], b.values[shared]
        tops = {"a": np.argsort(-x, stable=True)[:top], "b": np.argsort(-y, stable=True)[:top]}
        for label, indices in tops.items():
            agreement = (
                float(r(x[None, indices], y[indices])[0])
                for r in (compute_pearson, compute_spearman)
            )
            rows.append((a.dataset, a.method, b.dataset, b.method, label, len(indices), *agreement))
        scatters.append((f"{a.method} in {a.dataset}", f"{b.method} in {b.dataset}", x, y, tops))
    table = pl.DataFrame(rows, schema=list(_AGREEMENT_COLUMNS), orient="row").fill_nan(None)

    def build_sections() -> Iterator[Section]:
        from .report import build_kmer_sections

        return build_kmer_sections(table, scatters, _AGREEMENT_COLUMNS)

    best_row = table.sort("pearson", descending=True, nulls_last=True).row(0, named=True)
    title = f"{k}-mers of {score_sets[0][0].dataset} against {score_sets[1][-1].dataset}"
    conclusion = "The scores do not vary, so they cannot be correlated."
    if best_row["pearson"] is not None:
        conclusion = (
            "The best agreement, r = {pearson:.2f}, is between the {method_a} in {dataset_a} and "
            "the {method_b} in {dataset_b}.".format_map(best_row)
        )
    return Result(title, conclusion, table, build_sections).write_report(report)


@dataclass(frozen=True)
class _KmerScores:
    dataset: str
    method: str
    values: Floats


def _score_assays(
    assays: Any, k: int, statistic: Statistic, single_strand: bool, linker: LinkerOptions
) -> Iterator[_KmerScores]:
    check_range("k", k, 1, MAX_K)
    check_choice("statistic", statistic, ("mean", "median"))
    sources, codes, previous = list_sets(assays), list_kmer_codes(k, single_strand), None
    for source, name in zip(sources, get_dataset_names(sources, "cycle"), strict=True):
        is_path = isinstance(source, str | os.PathLike)
        is_parquet = is_path and str(source).endswith(".parquet")
        has_signal = isinstance(source, pl.DataFrame) and any(t.is_numeric() for t in source.dtypes)
        if is_parquet or has_signal or not contains_sequences(source):
            for array in read_arrays(source, linker):
                use_median = statistic == "median"
                values = _core.compute_kmer_intensities(
                    array.sequences.core,
                    array.intensities,
                    k,
                    use_median,
                    single_strand,
                    create_job(),
                )
                yield _KmerScores(array.name, statistic, values[codes])
            continue
        counts = count_kmers(open_sequences(source), k)
        if not counts.any():
            raise InputError(f"{name}: expected a read with at least {k} consecutive bases")
        counts = counts if single_strand else counts + reverse_complement(counts)
        frequencies = counts[codes] / counts.sum()
        yield _KmerScores(name, "frequency", frequencies)
        if previous is not None:
            yield _KmerScores(name, "ratio", frequencies / np.where(previous > 0, previous, np.nan))
        previous = frequencies


def find_palindromes(k: int) -> np.ndarray:
    """Return a mask of the k-mers that equal their reverse complement."""
    codes = np.arange(4**k, dtype=np.uint32)
    return np.asarray(codes == reverse_complement(codes))


def list_kmer_codes(k: int, single_strand: bool) -> Integers:
    """List the codes of all k-mers if `single_strand`, or else of the canonical ones."""
    codes = np.arange(4**k, dtype=np.uint32)
    return codes if single_strand else codes[codes <= reverse_complement(codes)]


def decode_kmers(codes: Integers, k: int) -> pl.Series:
    bases = np.frombuffer(b"ACGT", np.uint8)
    characters = np.column_stack([bases[codes >> shift & 3] for shift in range(2 * k - 2, -1, -2)])
    return pl.Series(characters.view(f"S{k}").ravel(), dtype=pl.Binary).cast(pl.String)
