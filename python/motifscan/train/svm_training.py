"""Training gapped k-mer SVMs."""

from collections.abc import Iterable

import numpy as np

from .. import constants
from .._core import learn
from ..constants import Split
from ..discovery.attributions.search import extract_motifs
from ..errors import InputError, UsageError, check_range, warn
from ..models.svm import KERNELS, Kernel, KernelSvm, LinearSvm, Svm, validate_lengths
from ..motifs.collection import Motifs
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource
from .examples import read_examples

MAX_EXACT_BASES = 50_000_000
EXPLAINED_BASES = 200_000


@public_api()
def svm(
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    kernel: str | int | None = None,
    word_length: int = constants.WORD_LENGTH,
    informative: int = constants.INFORMATIVE,
    mismatches: int | None = None,
    masks: int = constants.MASKS,
    cost: float = constants.COST,
    positive_weight: float = constants.POSITIVE_WEIGHT,
    gamma: float = constants.GAMMA,
    peak_weight: int = constants.PEAK_WEIGHT,
    half_life: float = constants.HALF_LIFE,
    single_strand: bool = False,
    tolerance: float | None = None,
    cache: int = constants.CACHE_MEGABYTES,
    motif_count: int = 0,
    id: str = "svm",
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
) -> Svm:
    """Train a gapped k-mer SVM.

    Parameters
    ----------
    kernel
        By default a linear solver, whose time is linear in the input. Otherwise one of LS-GKM's
        kernels, by name or number: gkm_cnt, gkm_estfull, gkm_esttrunc (2, its default), gkmrbf,
        wgkm or wgkmrbf.
    word_length
        The span of a gapped k-mer: LS-GKM's l.
    informative
        The number of non-gap positions: LS-GKM's k.
    mismatches
        LS-GKM's d, which only kernels have. By default 3.
    masks
        The number of gap patterns that the linear solver samples.
    cost
        The penalty for a margin violation: C.
    positive_weight
        The multiplier of `cost` for positives.
    gamma
        The gamma of the RBF kernels.
    peak_weight
        The weight of the central k-mer in centre-weighted kernels: M.
    half_life
        The distance from the centre that halves that weight: H.
    tolerance
        The stopping tolerance: by default 0.1 for the linear solver, and 0.001 with a kernel.
    cache
        The size of the kernel row cache, in megabytes.
    motif_count
        The maximum number of `motifs` to extract from the importances of the top positives.

    Returns
    -------
    Svm
        A model for `score`, `evaluate` and the rest, with the methods `save` and `importance`.

    Examples
    --------
    >>> ms.train.svm("example:tp73", genome="example:genome", id="TP73")
    <LinearSvm TP73>
    """
    regions = RegionOptions.from_arguments(locals())
    is_linear = kernel in (None, "linear")
    if is_linear and mismatches is not None:
        raise UsageError(f"`mismatches={mismatches}` applies only with a `kernel`")
    if is_linear:
        check_range("informative", informative, 1, learn.MAX_INFORMATIVE)
    gap_count = word_length - informative
    if mismatches is None:
        mismatches = gap_count if is_linear else min(gap_count, 3)
    kernel_names = {str(number): label for number, label in enumerate(KERNELS)}
    spec = Kernel(
        "gkm_cnt" if is_linear else kernel_names.get(str(kernel), str(kernel)),
        *(word_length, informative, mismatches, not single_strand, gamma, peak_weight, half_life),
    )
    tolerance = (0.1 if is_linear else 1e-3) if tolerance is None else tolerance
    check_range("cost", cost, 0, 1e6, exclude_low=True)
    check_range("positive_weight", positive_weight, 0, 1e6, exclude_low=True)
    check_range("tolerance", tolerance, 1e-6, 1)
    check_range("masks", masks, 1, 999)
    check_range("cache", cache, 1, 1e7)
    check_range("motif_count", motif_count, 0, 100)
    dataset = read_examples(positives, negatives, regions, word_length, seed)
    dataset = dataset.orient_strands() if single_strand else dataset
    validate_lengths(dataset.positives)
    validate_lengths(dataset.negatives)
    sequences, job = dataset.sequences, create_job("Training")
    problem = len(dataset.positives), (cost * positive_weight, cost), tolerance
    model: Svm
    if is_linear:
        gap_masks = spec.core.draw_masks(masks, seed)
        weights, bias, converged = learn.train_linear(
            spec.core, gap_masks, sequences.core, problem, seed, job
        )
        model = LinearSvm(spec, gap_masks, weights, bias)
    else:
        if (base_count := sequences.core.total_length()) > MAX_EXACT_BASES:
            raise InputError(
                f"`kernel` needs quadratic time and accepts at most {MAX_EXACT_BASES:,} bases, "
                f"not {base_count:,}; omit it to use the linear solver"
            )
        coefficients, bias, converged = learn.train_exact(
            spec.core, sequences.core, problem, cache * 10**6, job
        )
        supports = np.flatnonzero(coefficients)
        vectors = Sequences(sequences.take(supports).core)
        model = KernelSvm(spec, vectors, coefficients[supports], bias)
    if not converged:
        warn(f"the solver did not converge to `tolerance={tolerance}`; try a lower `cost`")
    if motif_count:
        model.motifs = _extract_top_motifs(model, Sequences(dataset.positives.core), motif_count)
    return model.record_training(id, name)


def _extract_top_motifs(model: Svm, positives: Sequences, count: int) -> Motifs:
    ranked = np.argsort(-model.predict(positives), kind="stable")
    last_rank = np.searchsorted(positives.lengths[ranked].cumsum(), EXPLAINED_BASES)
    top = positives.take(ranked[: last_rank + 1])
    motifs = extract_motifs(top, model.explain(top), model.kernel.both_strands, count)
    if not motifs:
        warn("no pattern recurs among the important bases, so the model has no motifs")
    return motifs
