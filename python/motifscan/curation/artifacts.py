"""Detection of motifs that are experimental artifacts."""

from collections.abc import Iterable
from itertools import batched

import numpy as np
import polars as pl

from .. import _core, constants
from .._typing import Floats
from ..constants import Layout
from ..datasets.arrays import validate_dna
from ..errors import UsageError, check_range
from ..files.columns import LABEL
from ..models.collection import Models
from ..models.matrices import MotifModel
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget, Result
from ..report.sections import Section
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..scanning.log_odds import compute_ape_weights
from ..scoring.engine import Engine
from ..sequences.collection import Sequences
from ..sequences.sources import get_source_name
from .similarity import compare

COLUMNS = {
    "motif": "the motif's identifier",
    "name": "its factor's name",
    "artifact": "whether it resembles the catalogue or matches a flank",
    "resembles": "the most similar motif of the catalogue",
    "similarity": "their Jaccard index",
    "flank": "the flank in which it has its best hit",
    "flank_pvalue": "the p-value of that hit",
}
# Bounds memory: each motif's weights cache its score distribution.
_BATCH_SIZE = 500


@public_api(COLUMNS, without_motifs=make_empty_factory(COLUMNS))
def artifacts(
    motifs: MotifSource,
    *,
    catalogue: MotifSource | None = None,
    flanks: Iterable[str] | None = None,
    similarity: float = constants.ARTIFACT_SIMILARITY,
    pvalue: float = constants.PVALUE,
    select: Selection = None,
    layout: Layout | None = None,
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Flag motifs that resemble a known artifact or match a constant flank.

    Parameters
    ----------
    catalogue
        Motifs that are known artifacts.
    flanks
        The experiment's adapters, with their barcodes.
    similarity
        The minimum Jaccard index with a motif of `catalogue` that flags a motif.
    pvalue
        The maximum p-value of a hit in a flank that flags a motif. The hit may overhang the flank.

    Returns
    -------
    polars.DataFrame
        A row for each motif.

        {columns}

    Examples
    --------
    >>> ms.artifacts("iupac:GCTCTTCCGA", flanks=["ACGACGCTCTTCCGATCT"])["artifact"].item()
    True
    """
    check_range("similarity", similarity, 0, 1, exclude_low=True)
    check_range("pvalue", pvalue, 0, 1, exclude_low=True)
    flanks = [flanks] if isinstance(flanks, str) else flanks or ()
    flank_strings = [validate_dna("a flank", flank) for flank in flanks if flank]
    if catalogue is None and not flank_strings:
        raise UsageError("`catalogue` and `flanks` are both missing; expected at least one")
    queries = read_motifs(motifs, select=select, layout=layout)
    table = queries.labels.with_columns(
        resembles=pl.lit(None, LABEL),
        similarity=pl.lit(None, pl.Float64),
        flank=pl.lit(None, pl.String),
        flank_pvalue=pl.lit(None, pl.Float64),
    )
    if catalogue is not None:
        nearest = compare(queries, catalogue, method="jaccard", top=1)
        table = table.with_columns(resembles=nearest["motif_b"], similarity=nearest["similarity"])
    if flank_strings:
        sequences = Sequences(flank_strings)
        batches = batched(queries, _BATCH_SIZE, strict=False)
        pvalues = np.concatenate([_compute_flank_pvalues(batch, sequences) for batch in batches])
        table = table.with_columns(
            flank=pl.Series(flank_strings)[pvalues.argmin(axis=1)], flank_pvalue=pvalues.min(axis=1)
        )
    is_artifact = (pl.col("similarity") >= similarity) | (pl.col("flank_pvalue") <= pvalue)
    table = table.insert_column(2, is_artifact.fill_null(False).alias("artifact"))
    sorted_table = table.sort("artifact", descending=True, maintain_order=True)
    result = Result(
        f"Artifacts among {get_source_name(motifs, 'the motifs')}",
        f"{table['artifact'].sum():,} of {len(table):,} motifs are flagged.",
        table,
        lambda: [Section().add_table(sorted_table, queries, COLUMNS)],
    )
    return result.write_report(report)


def _compute_flank_pvalues(motifs: Iterable[Motif], flanks: Sequences) -> Floats:
    """Return the p-value of each motif's best hit in each flank."""
    weights = (Motif.from_weights(compute_ape_weights(m, 1000) / np.log(2), m.id) for m in motifs)
    engine = Engine(Models(map(MotifModel, weights)))
    scores = engine.compute_scores(flanks)
    overhangs = _core.score_overhangs(engine.weights.core, flanks.core, create_job())
    return engine.weights.compute_pvalues(np.fmax(scores, overhangs.reshape(scores.shape)))
