"""SELEX quality control, for the biases that Orenstein and Shamir (2014) describe."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Floats
from ..alphabet import COMPLEMENT, IUPAC, reverse_complement
from ..datasets.reads import warn_of_mixed_lengths
from ..errors import InputError, UsageError, check_range, format_list, log
from ..files.output import Destination, write_table
from ..report.page import ReportTarget, Result
from ..report.sections import Section
from ..runtime.public_api import public_api
from ..sequences.background import count_kmers
from ..sequences.collection import Sequences, create_read_job, get_core_source
from ..sequences.genome import is_pipe
from ..sequences.sources import SequenceSets, get_dataset_names, list_sets, open_sequences
from .kmers import decode_kmers, find_palindromes

__all__ = ["checks", "qc"]

K = 8
_SEED_LENGTH = 6
# The maximum number of distinct reads counted at a time.
_COUNTER_CAPACITY = 1 << 21
_CLASSES = ("poly_a", "poly_c", "palindrome", "other")


@dataclass(frozen=True)
class Checks:
    """The tables behind `qc`, as plain frames."""

    cycles: pl.DataFrame
    """A row per cycle: what `qc` returns."""
    composition: pl.DataFrame
    """cycle, position and the fractions of A, C, G and T."""
    kmers: pl.DataFrame
    """cycle, kmer, class, frequency and growth, on the sequenced strand."""
    oligos: pl.DataFrame
    """The most frequent reads: cycle, read, count, false, skew, previous_count and enrichment."""


COLUMNS = {
    "cycle": "the cycle's name",
    "reads": "its reads that hold only bases",
    "unclear_reads": "those with other letters",
    "A": "the fraction of A; likewise `C`, `G` and `T`",
    "top_kmer": "the most frequent 8-mer",
    "top_frequency": "its frequency",
    "matches": "whether it is `expect`, within 2 mismatches and a shift of 2",
    "top_kmers_share": "the fraction of all 8-mers that the top 100 make up",
    "top_reads_share": "the fraction of all reads that the top repeated ones make up",
    "poly_a_frequency": "the mean frequency of 8-mers with seven A; likewise for `poly_c`, "
    "`palindrome` and `other`",
    "poly_a_growth": "that over its value in the cycle before; likewise for the others",
    "frequent_oligos": "the top reads that occur more than once",
    "false_oligos": "those of them without a seed word",
    "false_skewed": "the fraction of false oligos that are half one base; likewise `true_skewed`",
    "false_unseen": "the fraction absent from the cycle before; likewise `true_unseen`",
    "false_enrichment": "their median enrichment; likewise `true_enrichment`",
    "over_selection": "the signs that selection has gone too far, if any",
}
_DESCRIPTIONS = {
    "reads": "The cycles of one experiment, earliest first.",
    "expect": "The 8-mer that should come first, such as the best on an array.",
    "seed_words": "IUPAC words. A frequent read that has none of them, within one mismatch, is a "
    "false oligo. By default the most frequent six bases of `expect`, or else of the last cycle's "
    "top 8-mer that is not poly(A) or poly(C).",
    "top": "How many of the most frequent reads to look at.",
}


@public_api(COLUMNS, descriptions=_DESCRIPTIONS)
def qc(
    reads: SequenceSets,
    *,
    expect: str | None = None,
    seed_words: Iterable[str] | None = None,
    top: int = constants.TOP_READS,
    oligos: Destination = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Check a SELEX experiment for biased k-mers, false oligos and over-selection.

    Parameters
    ----------
    oligos
        Also write the most frequent reads to this table.

    Returns
    -------
    polars.DataFrame
        A row for each cycle.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> ms.selex.qc("demo/GATA3.cycle2.fa.gz", expect="AGATAAGA")["matches"].item()
    True
    """
    data = checks(reads, expect=expect, seed_words=seed_words, top=top)
    if oligos is not None:
        write_table(data.oligos, oligos)

    def build_sections() -> Iterator[Section]:
        from .report import build_selex_sections

        return build_selex_sections(data.cycles, data.composition, data.kmers, data.oligos, COLUMNS)

    signs = data.cycles.select("cycle", "over_selection").drop_nulls().iter_rows()
    conclusion = " ".join(f"In {cycle}, {sign}." for cycle, sign in signs)
    title = f"SELEX quality of {format_list(data.cycles['cycle'], 2)}"
    conclusion = conclusion or "No cycle shows a sign of over-selection."
    result = Result(title, conclusion, data.cycles, build_sections, lambda: vars(data))
    return result.write_report(report)


@public_api(descriptions=_DESCRIPTIONS)
def checks(
    reads: SequenceSets,
    *,
    expect: str | None = None,
    seed_words: Iterable[str] | None = None,
    top: int = constants.TOP_READS,
    threads: int | None = None,
) -> Checks:
    """Compute all the tables behind `qc`.

    Parameters
    ----------

    Returns
    -------
    Checks
        With the frames `cycles`, `composition`, `kmers` and `oligos`.

    Examples
    --------
    >>> ms.study.example("demo")
    >>> ms.selex.checks("demo/GATA3.cycle2.fa.gz").composition.columns
    ['cycle', 'position', 'A', 'C', 'G', 'T']
    """
    check_range("top", top, 1, 100_000)
    seeds = [seed_words] if isinstance(seed_words, str) else list(seed_words or ())
    if expect is not None and len(expect) != K:
        raise UsageError(f"`expect` must have {K} bases, got {expect[:40]!r}")
    for pattern in filter(None, [*seeds, expect]):
        if not re.fullmatch(f"[{''.join(IUPAC)}]{{4,100}}", pattern.upper()):
            name = "expect" if pattern == expect else "seed_words"
            raise UsageError(f"`{name}` must have 4 to 100 IUPAC letters, got {pattern[:40]!r}")
    sources = list_sets(reads)
    names, inputs = get_dataset_names(sources, "cycle"), list(map(open_sequences, sources))
    if pipes := [cycle for cycle in inputs if isinstance(cycle, Path) and is_pipe(cycle)]:
        raise UsageError(f"{pipes[0]}: expected a file, not a pipe: cycles are read more than once")
    statistics = _compute_read_statistics(inputs, names, top)
    counts = [count_kmers(cycle, K) for cycle in inputs]
    if empty := [name for name, values in zip(names, counts, strict=True) if not values.any()]:
        raise InputError(f"{empty[0]}: expected a read with at least {K} consecutive bases")
    kmers = _build_kmer_table(names, counts)
    if not seeds:
        seeds = [_choose_seed(kmers.filter(cycle=names[-1]), expect)]
        log.info(f"`seed_words` is not set, so reads without {seeds[0]} are false oligos")
    oligos = _build_oligo_table(names, statistics, seeds)
    composition = pl.concat(map(_build_composition_table, names, statistics, strict=True))
    rows = [
        _summarize_cycle(*cycle, expect) for cycle in zip(names, statistics, counts, strict=True)
    ]
    cycles = pl.DataFrame(rows, schema_overrides={"matches": pl.Boolean})
    for part in (_summarize_classes(kmers), _summarize_oligos(oligos)):
        cycles = cycles.join(part, on="cycle", how="left", maintain_order="left")
    cycles = cycles.with_columns(over_selection=_describe_over_selection())
    return Checks(cycles, composition, kmers, oligos)


@dataclass
class _ReadStatistics:
    base_counts: np.ndarray
    ambiguous_count: int
    top_reads: list[str]
    counts: list[int]
    previous_counts: Sequence[int] | None = None
    """The counts of `top_reads` in the previous cycle."""

    @property
    def read_count(self) -> int:
        return int(self.base_counts[0].sum())


def _compute_read_statistics(
    sources: list[Sequences | Path], names: list[str], top: int
) -> list[_ReadStatistics]:
    """Read the cycles last to first, so that each pass also counts the next cycle's top reads."""
    results: list[_ReadStatistics] = []
    queries = _core.Sequences([])
    for cycle, name in zip(sources[::-1], names[::-1], strict=True):
        source = get_core_source(cycle)
        bases, ambiguous, queries, counts, is_exact, previous = _core.compute_read_statistics(
            source, top, queries, _COUNTER_CAPACITY, create_read_job(cycle, "Reading")
        )
        if not bases:
            raise InputError(f"{name}: expected at least one read with only A, C, G and T")
        if not is_exact:
            counts = _core.compute_read_statistics(
                source, 0, queries, 1 << 10, create_read_job(cycle, "Counting")
            )[5]
        if results:
            results[0].previous_counts = previous
        top_reads = queries.to_strings(0, top)
        results.insert(0, _ReadStatistics(np.array(bases), ambiguous, top_reads, counts))
        length_counts = np.append(0, -np.diff(np.sum(bases, axis=1), append=0))
        warn_of_mixed_lengths(length_counts, f"the reads of {name}")
    return results


def _build_composition_table(name: str, stats: _ReadStatistics) -> pl.DataFrame:
    fractions = stats.base_counts / stats.base_counts.sum(axis=1, keepdims=True)
    table = pl.DataFrame(fractions, list("ACGT"), orient="row")
    position = pl.int_range(pl.len()).alias("position")
    return table.select(pl.lit(name).alias("cycle"), position, pl.all())


def _build_kmer_table(names: list[str], counts: list[Floats]) -> pl.DataFrame:
    kmers = decode_kmers(np.arange(4**K), K)
    poly_masks = [(kmers.str.count_matches(base) >= K - 1).to_numpy() for base in "AC"]
    classes = pl.Series(_CLASSES)[np.select([*poly_masks, find_palindromes(K)], [0, 1, 2], 3)]
    previous: Floats = np.full(4**K, np.nan)
    frames = []
    for name, cycle_counts in zip(names, counts, strict=True):
        frequencies = cycle_counts / cycle_counts.sum()
        labels = {"cycle": name, "kmer": kmers, "class": classes}
        values = {"frequency": frequencies, "growth": frequencies / previous}
        frames.append(pl.DataFrame({**labels, **values}, nan_to_null=True))
        previous = np.where(frequencies > 0, frequencies, np.nan)
    return pl.concat(frames)


def _build_oligo_table(
    names: list[str], statistics: list[_ReadStatistics], seeds: list[str]
) -> pl.DataFrame:
    seed_patterns = [strand for seed in seeds for strand in _list_orientations(seed)]
    # One alternative per mismatch position.
    pattern = "|".join(
        "".join("." if i == wildcard else f"[{IUPAC[letter]}]" for i, letter in enumerate(seed))
        for seed in seed_patterns
        for wildcard in range(len(seed))
    )
    read, frames = pl.col("read"), []
    skew = pl.max_horizontal(read.str.count_matches(base) for base in "ACGT") / read.str.len_bytes()
    for cycle, (name, stats) in enumerate(zip(names, statistics, strict=True)):
        counts = stats.previous_counts
        previous = pl.lit(None if counts is None else pl.Series(counts), pl.Int64)
        depth_ratio = statistics[cycle - 1].read_count / stats.read_count
        frame = pl.DataFrame({"cycle": name, "read": stats.top_reads, "count": stats.counts})
        frame = frame.with_columns(
            false=~read.str.contains(pattern),
            skew=skew,
            previous_count=previous,
            enrichment=pl.col("count") / previous.replace(0, None) * depth_ratio,
        )
        frames.append(frame.sort("count", descending=True, maintain_order=True))
    return pl.concat(frames)


def _choose_seed(kmers: pl.DataFrame, expect: str | None) -> str:
    """Return the most frequent 6-mer in the top 8-mer, which many true sites match only in part."""
    candidates = kmers.filter(~pl.col("class").is_in(_CLASSES[:2]))
    kmer = (expect or candidates["kmer"][int(candidates["frequency"].to_numpy().argmax())]).upper()

    def sum_frequencies(prefix: str) -> float:
        pattern = "^" + "".join(f"[{IUPAC[letter]}]" for letter in prefix)
        return float(kmers.filter(pl.col("kmer").str.contains(pattern))["frequency"].sum())

    candidate_seeds = (kmer[i : i + _SEED_LENGTH] for i in range(K - _SEED_LENGTH + 1))
    return max(candidate_seeds, key=sum_frequencies)


def _list_orientations(pattern: str) -> list[str]:
    return [pattern.upper(), pattern.upper()[::-1].translate(COMPLEMENT)]


def matches_kmer(kmer: str, expected: str) -> bool:
    """Test for an alignment on either strand with at most 2 mismatches and a shift of at most 2."""
    alignments = (
        zip(kmer[max(shift, 0) :], pattern[max(-shift, 0) :], strict=False)
        for pattern in _list_orientations(expected)
        for shift in range(-2, 3)
    )
    return any(sum(base not in IUPAC[code] for base, code in pairs) <= 2 for pairs in alignments)


def _summarize_cycle(
    name: str, stats: _ReadStatistics, counts: Floats, expect: str | None
) -> dict[str, object]:
    top_kmer = decode_kmers(np.array([counts.argmax()]), K)[0]
    base_fractions = stats.base_counts.sum(axis=0) / stats.base_counts.sum()
    merged_counts = np.sort(counts + reverse_complement(counts))[::-1]
    return {
        "cycle": name,
        "reads": stats.read_count,
        "unclear_reads": stats.ambiguous_count,
        **dict(zip("ACGT", base_fractions.tolist(), strict=True)),
        "top_kmer": top_kmer,
        "top_frequency": counts.max() / counts.sum(),
        "matches": None if expect is None else matches_kmer(top_kmer, expect),
        "top_kmers_share": merged_counts[:200].sum() / merged_counts.sum(),
        "top_reads_share": sum(count for count in stats.counts if count > 1) / stats.read_count,
    }


def _summarize_classes(kmers: pl.DataFrame) -> pl.DataFrame:
    """Compute each class's mean frequency, and its ratio to the previous cycle."""
    means = kmers.group_by("cycle", maintain_order=True).agg(
        pl.col("frequency").filter(pl.col("class") == name).mean().alias(f"{name}_frequency")
        for name in _CLASSES
    )
    frequencies = {name: pl.col(f"{name}_frequency") for name in _CLASSES}
    return means.with_columns(
        (f / f.shift().replace(0, None)).alias(f"{name}_growth") for name, f in frequencies.items()
    )


def _summarize_oligos(oligos: pl.DataFrame) -> pl.DataFrame:
    """Summarize the top reads, excluding singletons regardless of their rank."""
    kinds = {"false": pl.col("false"), "true": ~pl.col("false")}
    metrics = {
        "skewed": lambda kind: (pl.col("skew") >= 0.5).filter(kind).mean(),
        "unseen": lambda kind: (pl.col("previous_count") == 0).filter(kind).mean(),
        "enrichment": lambda kind: pl.col("enrichment").filter(kind).median(),
    }
    return oligos.group_by("cycle").agg(
        (pl.col("count") > 1).sum().cast(pl.Int64).alias("frequent_oligos"),
        (pl.col("false") & (pl.col("count") > 1)).sum().cast(pl.Int64).alias("false_oligos"),
        *(
            aggregate(kind & (pl.col("count") > 1)).alias(f"{name}_{metric}")  # type: ignore[no-untyped-call]
            for metric, aggregate in metrics.items()
            for name, kind in kinds.items()
        ),
    )


def _describe_over_selection() -> pl.Expr:
    top_fraction = pl.col("top_reads_share")
    is_mostly_false = 2 * pl.col("false_oligos") >= pl.col("frequent_oligos")
    signs = {
        "few reads dominate": top_fraction >= 0.1,
        "few 8-mers dominate": pl.col("top_kmers_share") >= 0.5,
        "false oligos dominate": (top_fraction >= 0.01) & is_mostly_false,
        "the expected 8-mer was lost": ~pl.col("matches") & (pl.col("matches").cum_sum() > 0),
    }
    labels = (pl.when(condition).then(pl.lit(sign)) for sign, condition in signs.items())
    return pl.concat_str(labels, separator="; ", ignore_nulls=True).replace("", None)
