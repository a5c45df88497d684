"""`quality` and `assess`: the public functions of matrix quality assessment."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ... import constants
from ...constants import Layout
from ...files.output import Destination
from ...motifs.sources import MotifSource, Selection, read_motifs
from ...report.empty import make_empty_factory
from ...report.page import ReportTarget
from ...runtime.public_api import public_api
from ...sequences.background import BackgroundSource
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.sources import SequenceSets
from .assessment import SiteSource, SmoothingOptions, ValidationOptions, assess_matrices
from .results import COLUMNS, Assessment
from .sites import CrossValidation

_DESCRIPTIONS = {
    "sequences": "One set of sequences, or a list of sets.",
    "background": "'uniform', a background model, or sequences to count one in. By default each set "
    "of sequences is its own background, of order 1.",
    "order": "The Markov order of the background. By default a model's own, 0 for other sequences, "
    "and 1 for the sets themselves.",
    "sites": "The aligned sites of the one matrix, or a mapping from identifiers to sites. By "
    "default those in the motif file.",
    "cross_validation": "'paper' leaves out a site with its copies, 'dedup' uses each distinct "
    "site once, and 'kfold' holds out groups of them.",
    "folds": "The number of groups for 'kfold'.",
    "permutations": "The number of column-permuted copies in the negative control.",
    "source_lengths": "The length of the sequences that the sites were found in, or that of each, "
    "for the E-value.",
    "pseudo_frequency": "The fraction of the background that is uniform.",
}


@public_api(COLUMNS, descriptions=_DESCRIPTIONS, without_motifs=make_empty_factory(COLUMNS))
def quality(
    motifs: MotifSource,
    sequences: SequenceSets,
    *,
    curves: Destination = None,
    report: ReportTarget = None,
    background: BackgroundSource = None,
    order: int | None = None,
    sites: SiteSource = None,
    cross_validation: CrossValidation = constants.CROSS_VALIDATION,
    folds: int = constants.FOLDS,
    permutations: int = constants.PERMUTATIONS,
    source_lengths: int | Sequence[int] | None = None,
    pseudocount: float = constants.QUALITY_PSEUDOCOUNT,
    pseudo_frequency: float = constants.PSEUDO_FREQUENCY,
    select: Selection = None,
    layout: Layout | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    region_format: str | None = None,
    aliases: AliasSource = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Assess matrices by comparing their empirical and theoretical score distributions.

    This is RSAT's matrix-quality. Scores are natural logarithms.

    Parameters
    ----------
    curves
        Also write all curves to this table.

    Returns
    -------
    polars.DataFrame
        A row for each matrix and set of sequences.

        {columns}

    Examples
    --------
    >>> ms.quality("jaspar:TP73", "example:tp73")["verdict"].item()
    'enriched'
    """
    assessment = _run_assessment(locals())
    if curves is not None:
        assessment.write_curves(curves)
    return assessment.to_result().write_report(report)


@public_api(descriptions=_DESCRIPTIONS)
def assess(
    motifs: MotifSource,
    sequences: SequenceSets,
    *,
    background: BackgroundSource = None,
    order: int | None = None,
    sites: SiteSource = None,
    cross_validation: CrossValidation = constants.CROSS_VALIDATION,
    folds: int = constants.FOLDS,
    permutations: int = constants.PERMUTATIONS,
    source_lengths: int | Sequence[int] | None = None,
    pseudocount: float = constants.QUALITY_PSEUDOCOUNT,
    pseudo_frequency: float = constants.PSEUDO_FREQUENCY,
    select: Selection = None,
    layout: Layout | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    region_format: str | None = None,
    aliases: AliasSource = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> Assessment:
    """Run `quality`, and return its curves as frames too.

    Parameters
    ----------

    Returns
    -------
    Assessment
        With the frames `table`, `distributions`, `roc` and `nwd`.

    Examples
    --------
    >>> ms.assess("jaspar:TP73", "example:tp73").nwd.columns
    ['motif', 'sequences', 'curve', 'share', 'nwd']
    """
    return _run_assessment(locals())


def _run_assessment(arguments: Mapping[str, Any]) -> Assessment:
    motifs = read_motifs(
        arguments["motifs"], select=arguments["select"], layout=arguments["layout"]
    )
    region_keywords = ("genome", "width", "region_format", "aliases")
    regions = RegionOptions(**{name: arguments[name] for name in region_keywords})
    smoothing = SmoothingOptions.from_arguments(arguments)
    checks = ValidationOptions.from_arguments(arguments)
    return Assessment(assess_matrices(motifs, arguments["sequences"], regions, smoothing, checks))
