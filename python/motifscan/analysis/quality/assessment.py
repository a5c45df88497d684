"""Assessment of matrices in sets of sequences."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ... import constants
from ..._typing import Floats
from ...errors import InputError, UsageError, check_choice, check_range, format_list, log, warn
from ...motifs.collection import Motifs
from ...runtime.jobs import validate_seed
from ...runtime.options import Options
from ...sequences.background import Background, BackgroundSource, fit_background, read_background
from ...sequences.collection import Sequences
from ...sequences.genome import buffer_pipe
from ...sequences.options import RegionOptions
from ...sequences.sources import (
    SequenceSets,
    SequenceSource,
    contains_sequences,
    get_dataset_names,
    list_sets,
    load_sequences,
    open_sequences,
    validate_region_lengths,
    with_open_genome,
)
from . import classification
from .controls import Controls
from .distributions import STEP, NullDistribution, ScoreCounts, compute_nwd, count_scores
from .evalue import compute_log10_evalue
from .results import SENSITIVITIES, MatrixAssessment
from .sites import CrossValidation, Sites, validate_sites
from .weighting import Weighting

# The number of matrices scored in one pass, including permuted ones.
_MATRICES_PER_PASS = 2816
# The minimum mean count per k-mer of a background.
_MIN_COUNT_PER_KMER = 20

type SiteSource = SequenceSource | Mapping[str, SequenceSource] | None


@dataclass(frozen=True)
class SmoothingOptions(Options):
    """The background, and the constants that convert counts to weights."""

    background: BackgroundSource = None
    order: int | None = None
    pseudocount: float = constants.QUALITY_PSEUDOCOUNT
    pseudo_frequency: float = constants.PSEUDO_FREQUENCY

    def __post_init__(self) -> None:
        check_range("pseudocount", self.pseudocount, 1e-6, 1e6)
        check_range("pseudo_frequency", self.pseudo_frequency, 0, 1)

    @property
    def is_explicit(self) -> bool:
        return self.background is not None or self.order is not None

    @cached_property
    def _shared(self) -> Background:
        return read_valid_background(self.background, self.order)

    def create_weighting(self, sequences: Sequences | Path, name: str) -> Weighting:
        """Create the weighting for one set of sequences."""
        if self.background is not None:
            model = self._shared
        elif self.order is None:
            model = fit_background(sequences, constants.QUALITY_ORDER).symmetrize()
        else:
            log.info(f"The background of order {self.order} is counted in {name}")
            model = read_valid_background(sequences, self.order)
        return Weighting(model, self.pseudocount, self.pseudo_frequency)


@dataclass(frozen=True)
class ValidationOptions(Options):
    """The cross-validation and control options, as documented in `quality`."""

    sites: SiteSource = None
    cross_validation: CrossValidation = constants.CROSS_VALIDATION
    folds: int = constants.FOLDS
    permutations: int = constants.PERMUTATIONS
    source_lengths: int | Sequence[int] | None = None
    seed: int = constants.SEED

    def __post_init__(self) -> None:
        check_choice("cross_validation", self.cross_validation, ("paper", "dedup", "kfold"))
        check_range("folds", self.folds, 2)
        check_range("permutations", self.permutations, 0, 1000)
        validate_seed(self.seed)


def assess_matrices(
    motifs: Motifs,
    sets: SequenceSets,
    regions: RegionOptions,
    smoothing: SmoothingOptions,
    options: ValidationOptions,
) -> list[MatrixAssessment]:
    """Assess each matrix in each set of sequences."""
    if ids := [motif.id for motif in motifs if motif.dinucleotide]:
        raise InputError(f"cannot permute the columns of dinucleotide motifs: {format_list(ids)}")
    motif_sites = {
        label: Sites(strings, options.cross_validation, options.folds, options.seed)
        for label, strings in _load_sites(motifs, options.sites).items()
    }
    if single := [label for label, sites in motif_sites.items() if not sites.tested]:
        warn(f"leave-one-out is undefined with a single distinct site: {format_list(single)}")
    sources, regions, set_results = list_sets(sets), with_open_genome(regions), []
    min_width = min(motif.width for motif in motifs)
    batch_size = max(_MATRICES_PER_PASS // (1 + options.permutations), 1)
    for source, name in zip(sources, get_dataset_names(sources, "sequences"), strict=True):
        has_bases = regions.genome is not None and contains_sequences(source)
        sequences = buffer_pipe(open_sequences(source, RegionOptions() if has_bases else regions))
        validate_region_lengths(sequences, min_width)
        weighting = smoothing.create_weighting(sequences, name)
        results = [MatrixAssessment(m, name, weighting, motif_sites.get(m.id)) for m in motifs]
        for start in range(0, len(results), batch_size):
            batch = results[start : start + batch_size]
            _add_statistics(batch, sequences, options.permutations, options.seed)
        if not any(result.row["windows"] for result in results):
            raise InputError(f"{name}: no sequence has a window of {min_width} valid bases")
        _add_verdicts(results, sequences, options, smoothing.is_explicit)
        set_results.append(results)
    ordered = [result for same_motif in zip(*set_results, strict=True) for result in same_motif]
    if options.source_lengths:
        _add_evalues(ordered, np.atleast_1d(options.source_lengths).tolist(), len(motifs) == 1)
    return ordered


def read_valid_background(source: BackgroundSource, order: int | None) -> Background:
    model = read_background(source, order=order)
    min_count = _MIN_COUNT_PER_KMER * len(model.frequencies)
    if model.counted is not None and model.counted < min_count:
        max_order = math.floor(math.log(model.counted / _MIN_COUNT_PER_KMER, 4)) - 1
        raise InputError(
            f"a background of `order={model.order}` needs {min_count:,} k-mers, "
            f"got {model.counted:,} on both strands; provide more sequences"
            + (f", or an order of at most {max_order}" if max_order >= 0 else "")
        )
    return model


def _load_sites(motifs: Motifs, source: Any) -> dict[str, list[str]]:
    is_by_id = isinstance(source, Mapping) and source.keys() <= set(motifs.ids)
    if source is not None and not is_by_id:
        if len(motifs) > 1:
            raise UsageError(f"`sites` needs 1 matrix, got {len(motifs)}; choose one with `select`")
        source = {motifs[0].id: source}
    sites: dict[str, list[str]] = {}
    for label, strings in (source or {}).items():
        sites[label] = validate_sites(motifs[label], load_sequences(strings))
    for motif in motifs:
        if motif.sites and motif.id not in sites:
            try:
                sites[motif.id] = validate_sites(motif, motif.sites)
            except InputError as error:
                # One invalid record must not abort the assessment of a database.
                warn(f"{error}; its sites are not used")
    return sites


def _add_evalues(results: Iterable[MatrixAssessment], lengths: list[int], is_single: bool) -> None:
    cache: dict[tuple[str, bytes], float | None] = {}
    for result in results:
        key = result.motif.id, result.weighting.prior.tobytes()
        try:
            if key not in cache:
                cache[key] = None
                cache[key] = compute_log10_evalue(result.motif, result.weighting.prior, lengths)
        except InputError as error:
            if is_single:
                raise
            warn(str(error))
        result.row["log10_evalue"] = cache[key]


def _add_statistics(
    results: list[MatrixAssessment], sequences: Sequences | Path, permutations: int, seed: int
) -> None:
    """Fill in the statistics of `results`, which must share a weighting."""
    weighting, count = results[0].weighting, len(results)
    matrices = _get_matrices(results)
    permuted = [
        (label, matrix[order])
        for label, matrix in matrices
        # Reseed, so that a matrix's permutations do not depend on the other matrices.
        for order in np.random.default_rng(seed).random((permutations, len(matrix))).argsort()
    ]
    pools = [*range(count), *(count + i for i in range(count) for _ in range(permutations))]
    pooled = NullDistribution(matrices + permuted, weighting)
    histograms = count_scores(pooled, pools, sequences)

    theory = NullDistribution(matrices, weighting)
    scored = [r.sites.score_sites(r.motif.counts, weighting) if r.sites else {} for r in results]
    grid = np.arange(max(math.ceil(theory.best.max() / STEP), 0) + 1) * STEP
    queries = [np.concatenate([grid, *scores.values()]) for scores in scored]
    max_length = max(map(len, queries))
    padded = [np.pad(row, (0, max_length - len(row)), constant_values=np.nan) for row in queries]
    pvalues = theory.compute_pvalues(np.array(padded))
    tested = slice(0, len(grid), round(classification.SCORE_STEP / STEP))
    controls = pvalues[:, tested]
    if permuted and weighting.chain.order:
        # With a Markov background, the distribution depends on the column order.
        tails = pooled.compute_pvalues(np.tile(grid[tested], (len(pools), 1)), 0.1)[count:]
        controls = tails.reshape(count, permutations, -1).mean(axis=1)

    for i, result in enumerate(results):
        result.row = _describe_matrix(result)
        curves = {"empirical": histograms[i]}
        curves |= {"permuted": histograms[count + i]} if permuted else {}
        _add_sites(result, scored[i], pvalues[i, len(grid) :], histograms[i])
        _add_distributions(result, curves, pvalues[i, : len(grid)])
        _add_significance(result.row, curves, grid[tested], pvalues[i, tested], controls[i])


def _get_matrices(results: list[MatrixAssessment]) -> list[tuple[str, Floats]]:
    return [(r.motif.id, r.weighting.compute_frequencies(r.motif.counts)) for r in results]


def _describe_matrix(result: MatrixAssessment) -> dict[str, Any]:
    motif, sites = result.motif, result.sites
    return (
        {"motif": motif.id, "name": motif.name or None, "sequences": result.sequences}
        | {"width": motif.width, "order": result.weighting.chain.order}
        | ({"sites": len(sites.strings), "distinct_sites": len(sites.distinct)} if sites else {})
        | result.weighting.describe_matrix(motif.counts)
    )


def _add_sites(
    result: MatrixAssessment,
    site_scores: dict[str, Floats],
    pvalues: Floats,
    histogram: ScoreCounts,
) -> None:
    for kind, scores in site_scores.items():
        assert result.sites is not None
        order = np.argsort(-scores, kind="stable")
        strings = result.sites.strings if kind == "sites" else result.sites.tested
        ranked, fprs, pvalues = scores[order], pvalues[order], pvalues[len(scores) :]
        result.site_curves[kind] = {
            "score": ranked,
            "sensitivity": np.searchsorted(-ranked, 1e-9 - ranked) / len(ranked),
            "fpr": fprs,
            "empirical_fpr": histogram.count_at_least(ranked) / (histogram.window_count or np.nan),
            "site": [strings[i] for i in order],
        }
        for percent in SENSITIVITIES:
            column = f"{'loo_' * (kind == 'loo')}fpr{percent}"
            result.row[column] = float(fprs[math.ceil(percent * len(fprs) / 100) - 1])
    if "loo" in site_scores:
        result.row["overfitting"] = result.row["loo_fpr50"] / result.row["fpr50"]


def _add_distributions(
    result: MatrixAssessment, curves: dict[str, ScoreCounts], pvalues: Floats
) -> None:
    result.row["windows"] = curves["empirical"].window_count
    if not result.row["windows"]:
        return
    result.row["best_score"] = curves["empirical"].best
    for curve, histogram in curves.items():
        result.histograms[curve] = histogram.coarsen_bins()
        result.nwd[curve] = compute_nwd(histogram, pvalues, result.motif.width)
    if len(differences := result.nwd["empirical"][1]):
        result.row["mnwd"] = float(differences.max())


def _add_significance(
    row: dict[str, Any],
    curves: dict[str, ScoreCounts],
    scores: Floats,
    expected: Floats,
    controls: Floats,
) -> None:
    if (control := curves.get("permuted")) and control.window_count:
        row["control_ratio"] = classification.compute_control_ratio(scores, controls, control)
        if not row["too_simple"]:
            # The excess of the permuted matrices is also expected of the original.
            rates = control.count_at_least(scores) / control.window_count
            excess = rates / np.maximum(controls, 1e-300)
            expected = expected * np.maximum(excess, 1)
    row["significance"] = classification.compute_significance(scores, expected, curves["empirical"])


def _add_verdicts(
    results: list[MatrixAssessment],
    sequences: Sequences | Path,
    options: ValidationOptions,
    is_user_background: bool,
) -> None:
    """Classify each matrix. A control runs only on matrices that passed the previous tests."""
    if passed := [f for f in results if classification.is_enriched(f.row)]:
        controls = Controls.from_source(sequences, results[0].weighting, options.seed)
        significances = controls.compare_to_shuffles(_get_matrices(passed))
        for result, value in zip(passed, significances, strict=True):
            result.row["significance"] = min(result.row["significance"], value)
        passed = [f for f in passed if classification.is_enriched(f.row)]
        if passed and options.permutations:
            pvalues = controls.compare_to_permutations(_get_matrices(passed))
            for result, value in zip(passed, pvalues, strict=True):
                result.row |= {} if np.isnan(value) else {"permutation_pvalue": value}
    for result in results:
        result.row["verdict"] = classification.classify_matrix(result.row, is_user_background)
