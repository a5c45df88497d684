"""The public functions of motif discovery."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, constants
from ..analysis.enrichment.sets import SetOptions, read_single_set
from ..constants import Split
from ..datasets import labels
from ..datasets.dataset import LEARNING_COUNTS, Dataset
from ..errors import InputError, UsageError, check_choice, check_range, warn
from ..files.output import Destination
from ..files.table import TableSource
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, read_motifs
from ..report.page import ReportTarget
from ..runtime.docstrings import GENE_PARAMETERS
from ..runtime.jobs import create_job, validate_seed
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSets, with_open_genome
from . import report as html_report
from . import results
from .examples import Examples
from .fits import optimize_fits
from .gene_lists import screen_gene_motif
from .screens import SearchSettings
from .search import FIT_STEPS, DiscoveredMotif, Search

MIN_WIDTH, MAX_WIDTH = 6, _core.learn.MAX_WIDTH
MAX_BASES = 1_000_000_000
MIN_CLASS_SIZE = 20
SHUFFLES = "dinucleotide shuffles"


@public_api(descriptions=GENE_PARAMETERS)
def discover(
    positives: SequenceSets | TableSource,
    negatives: SequenceSets | None = None,
    *,
    kind: Literal["peaks", "selex", "pbm"] = constants.KIND,
    where: str | None = None,
    annotation: TableSource | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    count: int = constants.MOTIF_COUNT,
    min_width: int = constants.MIN_WIDTH,
    max_width: int = constants.MAX_WIDTH,
    max_pvalue: float = constants.MAX_PVALUE,
    dinucleotide: bool = False,
    matrix: Literal["affinity", "sites"] = constants.MATRIX,
    single_strand: bool = False,
    skip_masked: bool = False,
    signal: str | int | ArrayLike | None = None,
    ranked: bool = False,
    linker: str | None = None,
    known: MotifSource | None = constants.KNOWN_MOTIFS,
    output: Destination = None,
    report: ReportTarget = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    aliases: AliasSource = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> Motifs:
    """Learn motifs that discriminate bound from unbound sequences.

    Parameters
    ----------
    positives
        Peaks as sequences or regions; genes with `annotation`; the reads of each SELEX cycle,
        earliest first; or one array.
    negatives
        For peaks, by default matched regions if there is a `genome`, else dinucleotide shuffles.
        For SELEX, the unselected library. An array needs none.
    kind
        The type of experiment.
    count
        The maximum number of motifs to find.
    min_width
        The minimum width of a motif.
    max_width
        The maximum width of a motif.
    max_pvalue
        The search stops at the first motif whose p-value is larger.
    dinucleotide
        Give log-odds for each pair of neighbouring bases.
    matrix
        "affinity" gives the fitted matrix, and "sites" the counts of each positive's best site.
    signal
        The column of the peak file with each peak's strength, or those strengths as numbers.
    ranked
        The peaks are in order of strength, the strongest first. Ranks replace `signal`.
    known
        The collection in which to find the nearest known motif.
    output
        A file for the motifs; its suffix selects the format.

    Returns
    -------
    Motifs
        Best first; none if none is significant. `motifscan.discovery.summary` makes a table of
        their p-values, numbers of sites and nearest known motifs.

    Examples
    --------
    >>> found = ms.discover("example:tp73", genome="example:genome", count=1)
    >>> found[0].metadata["nearest_name"] in ("TP53", "TP63", "TP73")
    True
    """
    column, signals = (signal, None) if isinstance(signal, str | int) else (None, signal)
    regions = RegionOptions.from_arguments(locals(), signal=column)
    selection = SetOptions.from_arguments(locals(), whole=width is None)
    check_choice("matrix", matrix, ("affinity", "sites"))
    check_range("count", count, 1, 100)
    check_range("min_width", min_width, MIN_WIDTH, MAX_WIDTH)
    check_range("max_width", max_width, min_width, MAX_WIDTH)
    check_range("max_pvalue", max_pvalue, 0, 1, exclude_low=True)
    if dinucleotide and matrix == "sites":
        raise UsageError("`dinucleotide=True` yields log-odds and excludes `matrix=sites`")
    if ranked and (kind != "peaks" or signal is not None):
        raise UsageError("`ranked=True` applies only to `kind=peaks` without `signal`")
    write = results.make_writer(output, dinucleotide)
    collection = None if known is None else read_motifs(known)
    seed = validate_seed(seed)
    dataset = _read_input(kind, positives, negatives, signals, linker, seed, regions, selection)
    is_bare_list = dataset.extent is not None and not dataset.testable
    if ranked:
        dataset = labels.label_peaks(dataset, -np.arange(len(dataset.positives)))
    if skip_masked:
        dataset = dataset.hard_mask()
    is_shuffled = dataset.controls == SHUFFLES
    settings = SearchSettings(kind, is_shuffled, min_width, max_width, max_pvalue, seed)
    mono, di, offsets = [], [], {}
    for rank, result in enumerate(_iter_motifs(dataset, settings, count, not single_strand), 1):
        motif = results.build_motif(result, rank, matrix == "sites", collection)
        motif = motif.replace(single_strand=single_strand)
        if (kept := screen_gene_motif(motif, dataset) if is_bare_list else motif) is None:
            continue
        mono.append(kept)
        offsets[motif.id] = result.context.offsets
        if dinucleotide:
            di.append(_fit_dinucleotide(result, mono[-1]))
    if is_bare_list:
        warn(dataset.explain_missing_pvalues())
    elif not mono:
        warn(f"no motif is significant at p <= {max_pvalue:g}")
    motifs = di if dinucleotide else mono
    write(motifs, mono)
    html_report.build_result(Motifs(mono), offsets, dataset, collection).write_report(report)
    return Motifs(motifs)


@dataclasses.dataclass(frozen=True)
class Discovery:
    motif: Motif
    log10_pvalue: float
    """That of its seed."""
    is_composition: bool
    """Whether dinucleotide content, repeats or codons may explain the enrichment."""


def discover_in(
    dataset: Dataset, *, count: int, known: Motifs | None, seed: int, single_strand: bool = False
) -> list[Discovery]:
    """Run `discover` with its defaults on peaks."""
    widths = constants.MIN_WIDTH, constants.MAX_WIDTH
    is_shuffled = dataset.controls == SHUFFLES
    settings = SearchSettings("peaks", is_shuffled, *widths, constants.MAX_PVALUE, seed)
    discovered = _iter_motifs(labels.label_peaks(dataset, None), settings, count, not single_strand)
    discoveries = []
    for rank, result in enumerate(discovered, 1):
        motif = results.build_motif(result, rank, False, known)
        motif = motif.replace(single_strand=single_strand)
        discoveries.append(Discovery(motif, result.log10_pvalue, result.is_composition))
    return discoveries


def _read_input(
    kind: str,
    positives: Any,
    negatives: Any,
    signal: ArrayLike | None,
    linker: str | None,
    seed: int,
    regions: RegionOptions,
    selection: SetOptions,
) -> Dataset:
    check_choice("kind", kind, ("peaks", "selex", "pbm"))
    if linker is not None and kind != "pbm":
        raise UsageError(f"`linker` applies only to `kind=pbm`, not {kind}")
    unused = set(regions.get_explicit_names()) - ({"split"} if kind == "selex" else set())
    if kind != "peaks" and (signal is not None or unused):
        raise UsageError(f"`signal`, `genome` and region options need `kind=peaks`, not {kind}")
    if kind != "peaks" and (names := set(selection.get_explicit_names()) - {"whole"}):
        raise UsageError(f"`{min(names)}` needs `kind=peaks`, not {kind}")
    if kind == "selex":
        return labels.label_cycles(positives, negatives, regions.split, seed)
    if isinstance(positives, list) and positives and isinstance(positives[0], os.PathLike):
        if len(positives) > 1:
            raise UsageError(f"`positives` has {len(positives)} files; several need `kind=selex`")
        positives = positives[0]
    if kind == "peaks":
        regions = with_open_genome(regions)
        peaks = read_single_set(
            positives, negatives, regions, selection, seed, MIN_WIDTH, LEARNING_COUNTS
        )
        return labels.label_peaks(peaks, signal)
    if negatives is not None:
        raise UsageError("`kind=pbm` uses its low-intensity probes as negatives; omit `negatives`")
    return labels.label_array(positives, linker)


def _iter_motifs(
    dataset: Dataset, settings: SearchSettings, count: int, both_strands: bool
) -> Iterator[DiscoveredMotif]:
    if (size := dataset.sequences.core.total_length()) > MAX_BASES:
        raise InputError(f"discovery accepts at most {MAX_BASES:,} bases, not {size:,}; set `top`")
    valid = dataset.drop_short_sequences(settings.min_width, MIN_CLASS_SIZE, "discovery")
    summits = labels.get_summit_offsets(valid, oriented=not both_strands)
    sequences = Sequences((valid if both_strands else valid.orient_strands()).sequences.core)
    examples = Examples.from_labels(sequences, valid.labels, summits, both_strands)
    width_limit = 0.75 * np.median(sequences.core.find_longest_runs(False))
    max_width = int(np.clip(width_limit, settings.min_width, settings.max_width))
    settings = dataclasses.replace(settings, max_width=max_width)
    search = Search.from_examples(examples, settings, create_job("Repeats"))
    for rank in range(1, count + 1):
        if (result := search.find_next(create_job(f"Motif {rank}"))) is None:
            return
        yield result


def _fit_dinucleotide(result: DiscoveredMotif, motif: Motif) -> Motif:
    """Refit `motif` with log-odds for each pair of adjacent bases."""
    job, fit, training = create_job("Dinucleotides"), result.fit, result.training
    start = fit.to_dinucleotide(training, fit.find_best_sites(training, job))
    [pairs] = optimize_fits(training, [start], FIT_STEPS, job)
    # Against a uniform background, the odds of all k-mers have a mean of 1.
    total_odds = np.linalg.multi_dot(
        [np.ones(4), *np.exp(pairs.weights).reshape(-1, 4, 4), np.ones(4)]
    )
    weights = pairs.weights - np.log(total_odds / 4.0**motif.width) / len(pairs.weights)
    bits = weights / np.log(2)
    return motif.replace(matrix=bits, kind="log-odds", id=f"{motif.id}-di", site_count=None)
