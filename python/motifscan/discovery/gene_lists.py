"""Motifs discovered in a bare gene list, whose negatives do not support p-values."""

from ..analysis.enrichment.score_test import Enrichment
from ..analysis.enrichment.sets import Sets
from ..datasets.dataset import Dataset
from ..errors import log
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..scanning.thresholds import Cutoff
from ..scanning.weights import WeightOptions


def screen_gene_motif(motif: Motif, dataset: Dataset) -> Motif | None:
    """Return `motif` without p-values if `enrich` would list it as a large excess, else None."""
    sets = Sets.from_dataset(dataset)
    table = Enrichment(Motifs([motif]), sets, WeightOptions(), Cutoff(), False).table
    if not table["independent"].count():
        log.info(f"Left out {motif.id}, whose excess over all other genes is small")
        return None
    metadata = {key: value for key, value in motif.metadata.items() if "pvalue" not in key}
    return motif.replace(metadata=metadata)
