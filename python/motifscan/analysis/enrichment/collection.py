"""The choice of known motifs for sequences of any species."""

import numpy as np

from ...curation import taxa
from ...curation.taxa import Collection
from ...datasets.contrast import Contrast
from ...models.sources import read_models
from ...motifs.sources import read_motifs
from ...scanning.weights import WeightOptions
from ...scoring.engine import Engine, Scoring
from ...sequences.collection import GenomeReader
from ...stats.adjusted import QuantileBins
from .forward_selection import get_log10_alpha, subsample_rows

_MAX_SEQUENCE_COUNT = 6000
# Orthologs in different taxa reach similar z-scores, so another taxon must win by this factor.
_MIN_Z_RATIO, _MIN_Z_RATIO_WITHOUT_CPG = 1.2, 2
# Below this observed-to-expected ratio of CpG, DNA is very likely a vertebrate's.
_MAX_DEPLETED_CPG_RATIO = 0.5


def choose_collection(contrast: Contrast, genome: GenomeReader | None) -> Collection:
    """Choose by the genome's contigs, else by the sequence names, else by enrichment."""
    if genome is not None and (collection := taxa.identify_genome_collection(genome.contigs)):
        return collection
    chromosomes = contrast.dataset.positives.names.str.extract(r"([^:]+):\d+-\d+").drop_nulls()
    return taxa.identify_collection(chromosomes.unique()) or _choose_by_enrichment(contrast)


def _choose_by_enrichment(contrast: Contrast) -> Collection:
    """Choose the taxon with the most enriched motif, if that clearly exceeds the default's."""
    sequences, adjustment = contrast.dataset.sequences, contrast.adjustment
    if len(sequences) > _MAX_SEQUENCE_COUNT:
        rows = subsample_rows(contrast.dataset.is_bound, _MAX_SEQUENCE_COUNT)
        sequences, adjustment = sequences.take(rows), adjustment.take_sequences(rows)
    motifs = read_motifs("jaspar:core")
    engine = Engine(read_models(motifs), Scoring(method="best", weighting=WeightOptions()))
    result = adjustment.run_score_test(QuantileBins.from_scores(engine.compute_scores(sequences)))
    is_default = np.array([motif.metadata["taxon"] == taxa.DEFAULT_TAXON for motif in motifs])
    best = int(result.z.argmax())
    composition = contrast.composition
    is_depleted = (
        composition.cpg.mean() < _MAX_DEPLETED_CPG_RATIO * (composition.gc.mean() / 2) ** 2
    )
    min_z = result.z[is_default].max() * (_MIN_Z_RATIO_WITHOUT_CPG if is_depleted else _MIN_Z_RATIO)
    if result.z[best] <= min_z or result.log10_pvalue[best] >= get_log10_alpha(len(motifs)):
        return taxa.DEFAULT_COLLECTION
    reason = "one of them explains the sequences better than any other taxon's"
    return Collection(motifs[best].metadata["taxon"], reason)
