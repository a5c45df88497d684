"""ChIP-seq and GHT-SELEX protocols: summits against flanks, pseudo-ROC and centrality."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Floats
from ..constants import CombineMethod, Layout, Split
from ..datasets.dataset import Dataset
from ..datasets.peaks import PeakSelection
from ..errors import check_choice, log
from ..models.collection import Models
from ..models.matrices import MotifModel
from ..models.sources import ModelSource, read_models
from ..motifs.motif import Motif
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.jobs import create_job
from ..runtime.options import list_names
from ..runtime.public_api import public_api
from ..scanning.log_odds import compute_ape_weights, compute_centrimo_weights
from ..scanning.weights import WeightOptions, Weights
from ..scoring.engine import Engine, Scoring
from ..sequences.background import Background, count_kmers
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource, open_genome
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.regions import RegionSource
from ..sequences.sources import get_dataset_names, list_sets
from ..stats.metrics import measure_rows
from . import protocols as base
from .protocols import AREAS, COLUMNS, Curves, Protocols, Values, compute_rocs, iter_scores

type Preset = Literal["corrected", "codebook", "orenstein"]

PROTOCOLS = ("flanks", "pseudo_roc", "centrality")
# Intervals relative to the summit.
_POSITIVE_SPAN, _PSEUDO_ROC_SPAN, _CENTRALITY_SPAN = (-124, 126), (-149, 151), (-249, 251)
_FLANKS = {"both": [(301, 551), (-549, -299)], "downstream": [(301, 551)]}


@public_api(COLUMNS, motifs=MODELS_DESCRIPTION, without_motifs=make_empty_factory(COLUMNS))
def peaks(
    motifs: ModelSource,
    peaks: RegionSource | Iterable[RegionSource],
    *,
    genome: GenomeSource,
    preset: Preset = constants.PRESET,
    protocols: Iterable[str] | None = None,
    top: int | None = None,
    flanks: Literal["both", "downstream"] | None = None,
    file_order: bool = False,
    overhang: bool = False,
    pseudo_weight: float = constants.PEAK_PSEUDO_WEIGHT,
    site_score: float = constants.SITE_SCORE,
    split: Split | None = None,
    chromosomes: Iterable[str] | None = None,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    select: Selection = None,
    layout: Layout | None = None,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Benchmark motifs and models on ChIP-seq or GHT-SELEX peaks.

    Parameters
    ----------
    peaks
        One set of peaks, or a list of sets.
    preset
        "codebook" sets `file_order` and `overhang`, as in the study. "orenstein" takes the
        `top` 500, one flank "downstream" and the protocol "flanks" alone.
    protocols
        Any of "flanks" (auroc, auprc), "pseudo_roc" and "centrality"; by default all. Only single
        motifs have the last two.
    top
        The number of strongest peaks to use; 1,000 by default.
    flanks
        Which flanks are the negatives; by default both.
    file_order
        Pseudo-ROC and centrality take the file's first peaks instead of its strongest.
    overhang
        Pseudo-ROC also counts sites that extend past a window's end.
    site_score
        The minimum site score for centrality, in bits. A motif with no such site uses its best.

    Returns
    -------
    polars.DataFrame
        A row for each model, dataset, protocol and metric.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> table = ms.benchmark.peaks("jaspar:MA0139.2", "demo/CTCF.peaks.tsv", genome="demo/genome.fa.gz")
    >>> table["metric"].to_list()
    ['auroc', 'auprc', 'pseudo_auroc', 'centrality']
    """
    check_choice("preset", preset, ("corrected", "codebook", "orenstein"))
    if preset == "codebook":
        file_order = overhang = True
    elif preset == "orenstein":
        top = 500 if top is None else top
        flanks, protocols = flanks or "downstream", protocols or "flanks"
    regions = RegionOptions.from_arguments(locals(), width=None, strict=False)
    choice = PeakSelection(regions, file_order)
    protocol_names = tuple(list_names(protocols) or PROTOCOLS)
    settings = PeakSettings(protocol_names, flanks or "both", overhang, pseudo_weight, site_score)
    models = read_models(motifs, select, layout, combine, combine_method)
    sources: list[Any] = list_sets(peaks)
    names = get_dataset_names(sources, "peaks")
    windows = [
        choice.read_windows(source, name) for source, name in zip(sources, names, strict=True)
    ]
    fetched = open_genome(genome, aliases).fetch_sets(windows)
    datasets = [
        PeakProtocols(name, choice.validate_windows(window, *bases, name), settings)
        for name, window, bases in zip(names, windows, fetched, strict=True)
    ]
    return base.run_benchmark(models, datasets, "peaks", report)


@dataclass(frozen=True)
class PeakSettings:
    protocols: tuple[str, ...] = PROTOCOLS
    flanks: str = "both"
    overhang: bool = False
    pseudo_weight: float = constants.PEAK_PSEUDO_WEIGHT
    site_score: float = constants.SITE_SCORE

    def __post_init__(self) -> None:
        check_choice("flanks", self.flanks, _FLANKS)
        for protocol in self.protocols:
            check_choice("protocol", protocol, PROTOCOLS)


class PeakProtocols(Protocols):
    def __init__(self, name: str, windows: Sequences, settings: PeakSettings) -> None:
        assert windows.regions is not None
        self.name, self.settings = name, settings
        self._top_peaks, self._first_peaks = (
            windows.take(np.flatnonzero(windows.regions[column])) for column in ("strong", "early")
        )
        self.positive_count = len(self._top_peaks)
        self.description = f"{self.positive_count:,} peaks"
        log.info(f"{name}: {self.description}")

    @cached_property
    def _dataset(self) -> Dataset:
        spans = _FLANKS[self.settings.flanks]
        first, *others = (self._top_peaks.crop_around_summits(*span) for span in spans)
        positives = self._top_peaks.crop_around_summits(*_POSITIVE_SPAN)
        return Dataset(positives, sum(others, first), self.name, "flanks")

    def iter_metrics(self, models: Models) -> Iterator[Values]:
        if "flanks" in self.settings.protocols:
            sequences = self._dataset.sequences
            for ids, scores in iter_scores(models, sequences, self.settings.pseudo_weight):
                areas = measure_rows(scores, self.positive_count, AREAS)[:, 0]
                for (metric, _), values in zip(AREAS, areas.T, strict=True):
                    yield Values("flanks", metric, ids, values)
        motifs = list(models.motifs)
        batch_size = max((1 << 20) // len(self._first_peaks), 16)
        for batch in itertools.batched(motifs, batch_size, strict=False):
            ids = [motif.id for motif in batch]
            if "pseudo_roc" in self.settings.protocols:
                pvalues = self._compute_pvalues(batch)
                areas = 1 - pvalues.mean(axis=1) + pvalues.max(axis=1) / (2 * pvalues.shape[1])
                yield Values("pseudo_roc", "pseudo_auroc", ids, areas)
            if "centrality" in self.settings.protocols:
                yield Values("centrality", "centrality", ids, self._count_sites(batch)[1])

    def iter_curves(self, models: Models) -> Iterator[Curves]:
        if "flanks" in self.settings.protocols:
            frames = compute_rocs(
                models, self._dataset.sequences, self.settings.pseudo_weight, self.positive_count
            )
            yield Curves("roc", "Summits against flanks", frames)
            yield Curves("precision_recall", "Summits against flanks", frames)
        motifs = models.motifs
        if motifs and "pseudo_roc" in self.settings.protocols:
            frames = {
                motif.id: pl.DataFrame(
                    {"fpr": [0, *np.sort(row), 1], "recall": [*np.linspace(0, 1, len(row) + 1), 1]},
                    strict=False,
                )
                for motif, row in zip(motifs, self._compute_pvalues(motifs), strict=True)
            }
            yield Curves("roc", "Pseudo-ROC", frames)
        if motifs and "centrality" in self.settings.protocols:
            frames = {}
            for motif, row in zip(motifs, self._count_sites(motifs)[0], strict=True):
                counts = row[: len(row) + 1 - motif.width]
                frames[motif.id] = pl.DataFrame(
                    {"position": np.arange(len(counts)) - (len(counts) - 1) / 2, "sites": counts}
                )
            yield Curves("site_positions", "Best sites round the summit", frames)

    @cached_property
    def _pseudo_roc_data(self) -> tuple[Sequences, Background]:
        sequences = self._first_peaks.crop_around_summits(*_PSEUDO_ROC_SPAN)
        return sequences, _estimate_background(sequences, 1)

    def _compute_pvalues(self, motifs: Sequence[Motif]) -> Floats:
        """Return, per motif and peak, the p-value of the best hit in background of equal length."""
        sequences, background = self._pseudo_roc_data
        models = Models(map(MotifModel, motifs)).with_weights(_compute_log_odds)
        engine = Engine(models, Scoring(weighting=WeightOptions(background=background)))
        best, weights = engine.compute_scores(sequences), engine.weights.core
        if self.settings.overhang:
            overhangs = _core.score_overhangs(
                weights, engine.weights.orient_sequences(sequences), create_job()
            )
            best = np.fmax(best, overhangs.reshape(best.shape))
        # Exact p-values matter only for narrow motifs, where one k-mer can change the area.
        is_narrow, job = np.array([[motif.width <= 8] for motif in motifs]), create_job()
        exact = weights.compute_pvalues(np.where(is_narrow, best, np.nan), job).reshape(best.shape)
        approximate = weights.approximate_pvalues(np.where(is_narrow, np.nan, best), 0.01, job)
        pvalues = np.where(is_narrow, exact, approximate.reshape(best.shape))
        length = np.median(sequences.lengths)
        trials = [max(length - m.width + 1, 1) * (1 if m.single_strand else 2) for m in motifs]
        with np.errstate(divide="ignore"):
            logs = np.log1p(-pvalues, out=pvalues)
        logs *= np.array(trials)[:, None]
        return np.asarray(-np.expm1(logs, out=logs))

    @cached_property
    def _centrality_data(self) -> tuple[Sequences, Floats]:
        """The windows not clipped by a chromosome end, and their base frequencies."""
        sequences = self._first_peaks.crop_around_summits(*_CENTRALITY_SPAN)
        unclipped = sequences.take(np.flatnonzero(sequences.lengths == sequences.lengths.max()))
        return unclipped, _estimate_background(unclipped, 0).frequencies

    def _count_sites(self, motifs: Sequence[Motif]) -> tuple[Floats, Floats]:
        """Return each motif's best-site count at each start, and its centrality."""
        sequences, prior = self._centrality_data
        length = int(sequences.lengths[0])

        def count_batch(batch: Sequence[Motif], bits: float) -> tuple[Floats, Floats]:
            grids, thresholds = zip(*(_quantize(m, prior, bits) for m in batch), strict=True)
            weights = Weights(grids)
            counts, tests = _core.compute_centrality(
                weights.core,
                list(thresholds),
                weights.orient_sequences(sequences),
                length,
                create_job(),
            )
            return counts.reshape(len(batch), length), np.array(tests)[:, 0]

        counts, values = count_batch(motifs, self.settings.site_score)
        if len(empty := np.flatnonzero(~counts.any(axis=1))):
            counts[empty], values[empty] = count_batch([motifs[i] for i in empty.tolist()], -np.inf)
        return counts, values


def _estimate_background(sequences: Sequences, order: int) -> Background:
    """Estimate a strand-symmetric background, with a pseudocount only for absent k-mers."""
    return Background(count_kmers(sequences, order + 1).clip(0.01)).symmetrize()


def _compute_log_odds(motif: Motif) -> Floats:
    if not motif.dinucleotide:
        return compute_ape_weights(motif) / math.log(2)
    return compute_centrimo_weights(motif, np.full(4, 0.25))


def _quantize(motif: Motif, prior: Floats, bits: float) -> tuple[Motif, float]:
    """Return CentriMo's integer weights (0 to 1,000), and the threshold equivalent to `bits`."""
    weights = compute_centrimo_weights(motif, prior)
    offset = np.floor(weights.min())
    scale = max(1000 // max(weights.max() - offset, 1e-3), 1)
    matrix = np.round((weights - offset) * scale)
    grid = Motif(matrix, "log-odds", motif.id, single_strand=motif.single_strand)
    return grid, max(float(np.ceil((bits - len(weights) * offset) * scale - 1e-9)), 0)
