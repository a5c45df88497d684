"""Training of forests on motif best hits, and evaluation against three kinds of negatives."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import polars as pl

from .. import constants
from ..constants import Layout, Split
from ..datasets.dataset import read_dataset
from ..datasets.negatives import NegativeSampling, draw_negatives
from ..errors import InputError, check_choice, check_range, warn
from ..files.columns import build_label_frame
from ..models.forest import Forest, impute_missing
from ..models.matrices import BestHitScorer
from ..models.serialization import Arrays
from ..models.sources import read_models
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..runtime.jobs import get_thread_count, validate_seed
from ..runtime.public_api import public_api
from ..scoring.engine import Engine
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource, load_controls, with_open_genome
from ..stats.metrics import measure_rows
from .examples import read_examples

MAX_FEATURES = 500_000_000


@public_api()
def forest(
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    motifs: MotifSource,
    select: Selection = None,
    layout: Layout | None = None,
    classifier: Literal["forest", "logistic"] = constants.CLASSIFIER,
    trees: int = constants.TREES,
    depth: int = constants.DEPTH,
    id: str = "forest",
    name: str = "",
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
    seed: int = constants.SEED,
    threads: int | None = None,
) -> Forest:
    """Train a classifier on the best-hit scores of several motifs. Classes have equal weight.

    Parameters
    ----------
    classifier
        scikit-learn's random forest, or its logistic regression.
    trees
        The number of trees.
    depth
        The maximum tree depth.

    Returns
    -------
    Forest
        A model for `score`, `evaluate` and the rest, with the frame `importances`.

    Examples
    --------
    >>> model = ms.train.forest("example:tp73", motifs="jaspar:TP73,GATA2", trees=10)
    >>> model.best_motif.name
    'TP73'
    """
    regions = RegionOptions.from_arguments(locals())
    check_choice("classifier", classifier, ("forest", "logistic"))
    check_range("trees", trees, 1, 10_000)
    check_range("depth", depth, 1, 100)
    members = read_motifs(motifs, select=select, layout=layout)
    min_width = min(motif.width for motif in members)
    dataset = read_examples(positives, negatives, regions, min_width, seed)
    if (size := len(members) * len(dataset.sequences)) > MAX_FEATURES:
        raise InputError(f"sequences x motifs is {size:,}, above the limit of {MAX_FEATURES:,}")
    hits = BestHitScorer(members).score(dataset.sequences)
    floor = np.nan_to_num(np.where(np.isfinite(hits), hits, np.inf).min(axis=0), posinf=0)
    features, labels = impute_missing(hits, floor), dataset.is_bound.astype(int)
    by_motif = np.ascontiguousarray(features.T, dtype=np.float64)
    aurocs = measure_rows(by_motif, len(dataset.positives), [("auroc", None)]).ravel()
    if classifier == "forest":
        arrays = _fit_forest(features, labels, trees, depth, seed)
    else:
        arrays = _fit_logistic(features.astype(np.float64), labels)
    arrays |= {"floor": floor, "train_auroc": aurocs}
    return Forest(members, arrays).record_training(id, name)


def _fit_forest(
    features: np.ndarray, labels: np.ndarray, trees: int, depth: int, seed: int
) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier

    ensemble = RandomForestClassifier(
        trees, max_depth=depth, class_weight="balanced", random_state=seed % 2**32
    )
    ensemble.set_params(n_jobs=get_thread_count()).fit(features, labels)
    structures = [estimator.tree_ for estimator in ensemble.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in structures[:-1])])
    splits, values = zip(*map(_export_nodes, structures, roots, strict=False), strict=True)
    return {
        "splits": np.concatenate(splits),
        "values": np.concatenate(values),
        "roots": roots,
        "importance": ensemble.feature_importances_,
    }


def _export_nodes(tree: Any, root: int) -> tuple[np.ndarray, np.ndarray]:
    is_leaf = tree.children_left < 0
    splits = np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
    votes = tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1)
    return (splits * ~is_leaf[:, None]).astype(np.uint32), np.where(is_leaf, votes, tree.threshold)


def _fit_logistic(features: np.ndarray, labels: np.ndarray) -> Arrays:
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    mean, scale = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-6)
    # A multithreaded sum is not bitwise reproducible.
    with threadpool_limits(1):
        estimator = LogisticRegression(class_weight="balanced", max_iter=2000)
        weights = estimator.fit((features - mean) / scale, labels).coef_[0]
    return {
        "slopes": weights / scale,
        "intercept": estimator.intercept_ - (weights * mean / scale).sum(),
        "importance": np.abs(weights) / max(np.abs(weights).sum(), 1e-300),
    }


_COLUMNS = {
    "motif": "the forest, or one of its motifs",
    "name": "its factor's name",
    "role": "'model', 'best motif' (in training) or 'motif'",
    "importance": "the motif's importance in the forest",
    "train_auroc": "its auROC on the training set",
    "auroc_random": "the auROC against the random negatives; likewise `_shades` and `_aliens`",
    "auprc_random": "likewise the area under the precision-recall curve",
}


@public_api(_COLUMNS)
def assess_forest(
    model: Forest,
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    aliens: SequenceSource | None = None,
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
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Evaluate a forest and its motifs against three kinds of negatives.

    Parameters
    ----------
    model
        The forest.
    positives
        Peaks or sequences that it was not trained on. Only peaks have shades.
    aliens
        Other factors' peaks, from which matched negatives are drawn.

    Returns
    -------
    polars.DataFrame
        A row for the forest, for its best single motif, and for the rest.

        {columns}

    Examples
    --------
    >>> peaks = ms.read_sequences("example:tp73")
    >>> model = ms.train.forest(peaks[::2], motifs="jaspar:TP73,GATA2", trees=10)
    >>> ms.train.assess_forest(model, peaks[1::2])["role"].to_list()
    ['model', 'best motif', 'motif']
    """
    regions = with_open_genome(RegionOptions.from_arguments(locals()))
    min_width = min(motif.width for motif in model.motifs)
    # A seed other than the training seed samples different random regions.
    dataset = read_dataset(positives, negatives, regions, validate_seed(seed) ^ 1, min_width)
    foreground, negative_sets = dataset.positives, {"random": dataset.negatives}
    if foreground.origin is not None:
        negative_sets["shades"], _ = draw_negatives(
            foreground, NegativeSampling("shades", seed=seed)
        )
    if aliens is not None:
        negative_sets["aliens"] = _match_aliens(foreground, load_controls(aliens, regions), seed)
    is_best = pl.col("motif") == model.best_motif.id
    role = pl.when(is_best).then(pl.lit("best motif")).otherwise(pl.lit("motif"))
    model_row = build_label_frame([model.id], [model.name]).with_columns(role=pl.lit("model"))
    table = pl.concat([model_row, model.importances.with_columns(role=role)], how="diagonal")
    engine = Engine(read_models([model, model.motifs]))
    positive_scores = engine.compute_scores(foreground)
    for kind, controls in negative_sets.items():
        rows = np.ascontiguousarray(np.hstack([positive_scores, engine.compute_scores(controls)]))
        auroc, auprc = measure_rows(rows, len(foreground), [("auroc", None), ("auprc", None)]).T
        table = table.with_columns(**{f"auroc_{kind}": auroc[0], f"auprc_{kind}": auprc[0]})
    keys = pl.col("role") == "model", pl.col("role") == "best motif", "importance"
    return table.sort(keys, descending=True, maintain_order=True)


def _match_aliens(positives: Sequences, aliens: Sequences, seed: int) -> Sequences:
    if not aliens.core.total_length():
        raise InputError("`aliens` is empty; expected at least one sequence")
    try:
        return draw_negatives(positives, NegativeSampling("pool", pool=aliens, seed=seed))[0]
    except InputError:
        warn("no sequence of `aliens` matches a positive in length and GC content; using all")
        return aliens
