"""Training SiteGA models, deterministically and without the original's genetic algorithm."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .. import constants
from .._typing import Floats, Integers
from ..constants import Split
from ..curation.conversion import convert
from ..discovery import discover
from ..errors import InputError, check_range, collect_warnings, log
from ..files.output import write_bytes
from ..models.collection import Models
from ..models.matrices import MotifModel
from ..motifs.formats.sitega import Feature, build_weights, format_model
from ..motifs.motif import Motif
from ..runtime.public_api import public_api
from ..scoring.engine import Engine, decode_site_positions
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource
from ..stats.metrics import auprc
from ..stats.regression import limit_blas_threads
from .examples import read_examples
from .sitega_features import Moments, fit_features

# Cross-validation chooses among these widths and feature counts.
SHAPES = ((8, 16), (12, 28), (16, 40), (20, 48), (30, 48), (30, 80))
MIN_PEAKS = 50
_MAX_WIDTH, _MAX_FEATURES = 40, 200
_ROUND_COUNT = 3
_PSEUDO_FREQUENCY = 0.002

type Shape = tuple[int, int]


@public_api()
def sitega(
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    save: str | os.PathLike[str] | None = None,
    length: int | None = None,
    features: int | None = None,
    id: str | None = None,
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
) -> Motif:
    """Train a SiteGA model: weighted frequencies of dinucleotides in intervals of a site.

    Parameters
    ----------
    output
        Also write the model to this file, in SiteGA's format.
    save
        Also write the frequency matrix of its sites to this motif file.
    length
        The width of a site. By default cross-validation chooses it, from 8 to 30.
    features
        The number of features. By default cross-validation chooses it, from 16 to 80.
    id
        The model's identifier in tables. By default the name of `output`, or else "sitega".

    Returns
    -------
    Motif
        A dinucleotide matrix with SiteGA's scores, from 0 to 1, for `evaluate` and `pairs`.

    Examples
    --------
    >>> ms.train.sitega("example:tp73", genome="example:genome", length=20, features=40).width
    20
    """
    regions = RegionOptions.from_arguments(locals())
    check_range("length", 8 if length is None else length, 4, _MAX_WIDTH)
    check_range("features", 1 if features is None else features, 1, _MAX_FEATURES)
    id = id or (Path(output).stem if output else "sitega")
    shapes = sorted({(length or columns, features or count) for columns, count in SHAPES})
    dataset = read_examples(positives, negatives, regions, shapes[0][0], seed)
    if len(dataset.positives) < MIN_PEAKS:
        raise InputError(f"{len(dataset.positives)} positives are too few; expected {MIN_PEAKS}")
    with collect_warnings():
        seeds = discover(dataset.positives, dataset.negatives, count=1, seed=seed)
    if not seeds:
        raise InputError(
            f"no motif is significant in {dataset.name}, so there are no sites to model"
        )
    classes = Sequences(dataset.positives.core), Sequences(dataset.negatives.core)
    max_width = min(np.median(sequences.lengths) for sequences in classes)
    shapes = [shape for shape in shapes if shape[0] <= max_width] or shapes[:1]
    shape = shapes[0]
    if len(shapes) > 1:
        shape = max(shapes, key=lambda candidate: _cross_validate(seeds[0], *classes, candidate))
    fitted, sites = _fit_model(seeds[0], *classes, shape)
    log.info(f"{id}: {len(fitted)} features in sites of {shape[0]} bases")
    if output is not None:
        write_bytes(format_model(id, shape[0], fitted).encode(), output)
    if save is not None:
        counts = (sites[..., None] == np.arange(4)).sum(axis=0)
        convert(Motif(counts.astype(np.float64), "counts", id), save)
    return Motif.from_weights(build_weights(shape[0], fitted), id)


def _cross_validate(pwm: Motif, positives: Sequences, negatives: Sequences, shape: Shape) -> float:
    """Return the mean auPRC of training on the odd sequences and testing on the even, and reverse."""
    folds = [
        [
            sequences.take(np.arange(start, len(sequences), 2))
            for sequences in (positives, negatives)
        ]
        for start in (0, 1)
    ]
    areas = []
    for (train_positives, train_negatives), test in (folds, folds[::-1]):
        fitted, _ = _fit_model(pwm, train_positives, train_negatives, shape)
        engine = _create_engine(build_weights(shape[0], fitted))
        scores = (np.nan_to_num(engine.compute_scores(sequences)[0]) for sequences in test)
        areas.append(auprc(*scores))
    return float(np.mean(areas))


@limit_blas_threads
def _fit_model(
    pwm: Motif, positives: Sequences, negatives: Sequences, shape: Shape
) -> tuple[list[Feature], Integers]:
    """Return the features and the sites. The sites stay the PWM's: realigning them overfits."""
    width, feature_count = shape
    probabilities = (pwm.trim_to(width) if pwm.width > width else pwm).base_probabilities
    padding = width - len(probabilities)
    padded = np.pad(
        probabilities, [(padding // 2, padding - padding // 2), (0, 0)], constant_values=0.25
    )
    weights: Floats = np.log2(padded + _PSEUDO_FREQUENCY)
    sites = _find_best_sites(weights, positives, width)
    site_moments = Moments.from_sites(sites)
    decoys = Moments(0, np.zeros_like(site_moments.products))
    for _ in range(_ROUND_COUNT):
        # Each round adds the negatives' windows that the current model scores highest.
        decoys += Moments.from_sites(_find_best_sites(weights, negatives, width))
        fitted = fit_features(site_moments, decoys, feature_count)
        weights = build_weights(width, fitted)
    return fitted, sites


def _create_engine(weights: Floats) -> Engine:
    return Engine(Models([MotifModel(Motif.from_weights(weights))]))


def _find_best_sites(weights: Floats, sequences: Sequences, width: int) -> Integers:
    """Return the base codes of each sequence's best hit, in the motif's orientation."""
    batches = list(_create_engine(weights).iter_batches(sequences, include_positions=True))
    indices = np.flatnonzero(np.isfinite(np.hstack([batch.values[0] for batch in batches])))
    if not len(indices):
        raise InputError(f"no sequence has {width} adjacent bases of ACGT; lower `length`")
    positions = np.hstack([batch.positions[0] for batch in batches if batch.positions is not None])
    starts, is_minus_strand = decode_site_positions(positions[indices])
    text = "".join(sequences.extract_subsequences(indices, starts, starts + width))
    letters = np.frombuffer(text.upper().replace("U", "T").encode(), np.uint8).reshape(-1, width)
    codes = np.searchsorted(np.frombuffer(b"ACGT", np.uint8), letters)
    return np.where(is_minus_strand[:, None], 3 - codes[:, ::-1], codes)
