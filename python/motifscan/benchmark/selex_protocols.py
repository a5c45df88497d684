"""HT-SELEX and SMiLE-Seq protocols: reads against their shuffles."""

import os
from collections.abc import Iterator
from typing import Literal

import numpy as np
import polars as pl

from .. import constants
from ..constants import CombineMethod, Layout, Split
from ..datasets.arrays import validate_dna
from ..datasets.dataset import Dataset
from ..datasets.negatives import NegativeSampling, shuffle_sequences
from ..datasets.reads import sample_reads
from ..errors import InputError, check_choice, check_range
from ..models.collection import Models
from ..models.sources import ModelSource, read_models
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.sources import (
    SequenceSets,
    SequenceSource,
    get_dataset_names,
    list_sets,
    load_sequences,
)
from ..stats.metrics import measure_rows
from . import protocols as base
from .protocols import AREAS, COLUMNS, Curves, Protocols, Values, compute_rocs, iter_scores

PROTOCOLS = {"top10": 0.1, "top25": 0.25, "top50": 0.5}
MIN_READS = 100


@public_api(COLUMNS, motifs=MODELS_DESCRIPTION, without_motifs=make_empty_factory(COLUMNS))
def selex(
    motifs: ModelSource,
    reads: SequenceSets,
    *,
    flank5: str = "",
    flank3: str = "",
    flank_length: int = constants.FLANK_LENGTH,
    sample: int = constants.SAMPLE,
    split: Split | None = None,
    preset: Literal["corrected", "codebook"] = constants.PRESET,
    negatives: SequenceSource | None = None,
    pseudo_weight: float = constants.PSEUDO_WEIGHT,
    dataset: str | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    report: ReportTarget = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Benchmark motifs and models on the pooled cycles of one SELEX experiment.

    The protocols "top10", "top25" and "top50" give the auroc and auprc between that fraction of the
    best-scoring reads and the same fraction of the best negatives.

    Parameters
    ----------
    reads
        The reads of one cycle, or a list of cycles.
    flank5
        The constant bases before the insert.
    flank3
        The constant bases after the insert.
    flank_length
        The number of bases of each flank to include in scoring.
    split
        Use only the "test" partition, a third of the distinct reads, or the "train" partition.
    preset
        "codebook" tests on every third record, as the study did, although its duplicates may be
        in the training partition.
    negatives
        Inserts to use instead of one shuffle of each read's bases.
    dataset
        The experiment's name in the table. By default, the common prefix of the file names.

    Returns
    -------
    polars.DataFrame
        A row for each model, dataset, protocol and metric.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> table = ms.benchmark.selex("jaspar:GATA3", "demo/GATA3.cycle2.fa.gz")
    >>> table.filter(protocol="top10", metric="auroc")["value"].item() > 0.9
    True
    """
    check_choice("preset", preset, ("corrected", "codebook"))
    check_range("flank_length", flank_length, 0, 1000)
    flanks = validate_dna("flank5", flank5), validate_dna("flank3", flank3)
    models, cycles = read_models(motifs, select, layout, combine, combine_method), list_sets(reads)
    names = get_dataset_names(cycles, "reads")
    name = dataset or os.path.commonprefix(names).removesuffix("cycle").rstrip("_-./ ") or "reads"
    by_record = preset == "codebook"
    inserts = sample_reads(cycles, size=sample, split=split, by_record=by_record, seed=seed)
    if negatives is None:
        contrast = add_shuffles(inserts, name, seed)
    else:
        contrast = Dataset(inserts, load_sequences(negatives), name, "negatives")
    experiment = ReadProtocols(contrast, flanks, flank_length, pseudo_weight)
    return base.run_benchmark(models, [experiment], "reads", report)


def add_shuffles(reads: Sequences, name: str, seed: int) -> Dataset:
    return Dataset(
        reads,
        shuffle_sequences(reads, NegativeSampling("shuffle", k=1, seed=seed)),
        name,
        "shuffles",
    )


class ReadProtocols(Protocols):
    def __init__(
        self,
        dataset: Dataset,
        flanks: tuple[str, str],
        flank_length: int = constants.FLANK_LENGTH,
        pseudo_weight: float = constants.PSEUDO_WEIGHT,
    ) -> None:
        self.name, self.pseudo_weight = dataset.name, pseudo_weight
        self.read_count, negatives = len(dataset.positives), len(dataset.negatives)
        if (count := min(self.read_count, negatives)) < MIN_READS:
            raise InputError(f"{self.name}: {count} distinct reads are too few; need {MIN_READS}")
        inserts = dataset.sequences
        spans = np.column_stack([np.arange(len(inserts)), 0 * inserts.lengths, inserts.lengths])
        before, after = flanks[0][max(len(flanks[0]) - flank_length, 0) :], flanks[1][:flank_length]
        self._sequences = Sequences(inserts.core.extract_subsequences(spans, before, after))
        controls = f"{negatives:,} {dataset.controls}"
        self.description = f"{self.read_count:,} distinct reads against {controls}"

    def iter_metrics(self, models: Models) -> Iterator[Values]:
        for ids, scores in iter_scores(models, self._sequences, self.pseudo_weight):
            areas = measure_rows(scores, self.read_count, AREAS, list(PROTOCOLS.values()))
            for i, protocol in enumerate(PROTOCOLS):
                for j, (metric, _) in enumerate(AREAS):
                    yield Values(protocol, metric, ids, areas[:, i, j])

    def iter_curves(self, models: Models) -> Iterator[Curves]:
        by_title = {
            f"The top {top:.0%}": compute_rocs(
                models, self._sequences, self.pseudo_weight, self.read_count, top
            )
            for top in PROTOCOLS.values()
        }
        yield from (Curves("roc", title, frames) for title, frames in by_title.items())
        yield Curves("precision_recall", "The top 10%", by_title["The top 10%"])
