"""Gapped k-mer SVMs: a linear one on explicit features, and LS-GKM's kernels."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import constants
from .._core import learn
from .._typing import Floats
from ..constants import Split
from ..errors import InputError, check_choice, check_range
from ..motifs.collection import Motifs
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences, create_read_job
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource, load_sequences
from .per_base import build_importance_table
from .serialization import Arrays, SavedModel, Settings, pack_motifs, unpack_motifs

KERNELS = ("gkm_cnt", "gkm_estfull", "gkm_esttrunc", "gkmrbf", "wgkm", "wgkmrbf")
"""LS-GKM's kernel names, indexed by its kernel numbers."""


@dataclass(frozen=True)
class Kernel:
    """LS-GKM's kernel type, and its l, k, d, gamma, M and H."""

    name: str = "gkm_esttrunc"
    word_length: int = constants.WORD_LENGTH
    informative: int = constants.INFORMATIVE
    mismatches: int = 3
    both_strands: bool = True
    gamma: float = constants.GAMMA
    peak_weight: int = constants.PEAK_WEIGHT
    half_life: float = constants.HALF_LIFE

    def __post_init__(self) -> None:
        check_choice("kernel", self.name, KERNELS)
        check_range("word_length", self.word_length, 2, learn.MAX_KMER_LENGTH)
        check_range("informative", self.informative, 1, self.word_length)
        check_range("mismatches", self.mismatches, 0, self.word_length - self.informative)
        check_range("gamma", self.gamma, 0, 100, exclude_low=True)
        check_range("peak_weight", self.peak_weight, 1, 255)
        check_range("half_life", self.half_life, 0, exclude_low=True)

    @property
    def is_radial(self) -> bool:
        return self.name.endswith("rbf")

    @property
    def is_center_weighted(self) -> bool:
        return self.name.startswith("w")

    @property
    def core(self) -> learn.Kernel:
        return learn.Kernel(
            {"gkm_cnt": "counts", "gkm_estfull": "estimated"}.get(self.name, "truncated"),
            (self.word_length, self.informative, self.mismatches),
            self.both_strands,
            self.gamma if self.is_radial else None,
            (self.peak_weight, self.half_life) if self.is_center_weighted else None,
        )


def validate_lengths(sequences: Sequences) -> Sequences:
    if len(too_long := np.flatnonzero(sequences.lengths > learn.MAX_LENGTH)):
        raise InputError(
            f"sequence {sequences.get_names(too_long)[0]} has {sequences.lengths[too_long[0]]:,} "
            f"bases; an SVM accepts at most {learn.MAX_LENGTH:,}, so split it into windows"
        )
    return sequences


class Svm(SavedModel):
    """A gapped k-mer SVM. K-mers with an ambiguous base are skipped."""

    id = "svm"
    threshold = 0.0
    kernel: Kernel
    bias: float
    motifs = Motifs([])
    """Motifs extracted from the importances, if training set `motif_count`."""

    @cached_property
    def core(self) -> learn.Svm:
        return self._build_core()

    @abstractmethod
    def _build_core(self) -> learn.Svm: ...

    @public_api(fork_safe=True)
    def predict(self, sequences: SequenceSource, *, threads: int | None = None) -> Floats:
        records = validate_lengths(load_sequences(sequences))
        records = records if self.kernel.both_strands else records.orient_strands()
        return self.core.predict(records.core, create_read_job(records, "Scoring"))

    @public_api(fork_safe=True)
    def sum_words(self, sequences: SequenceSource, *, threads: int | None = None) -> Floats:
        """Sum the deltaSVM weights (the individual scores) of each sequence's k-mers."""
        records = load_sequences(sequences)
        return self.core.sum_kmer_scores(records.core, create_read_job(records, "Scoring"))

    def score_alleles(self, around: Callable[[int], Sequences]) -> Floats:
        """Sum the k-mer weights over each allele. The difference between alleles is deltaSVM."""
        return self.sum_words(around(self.allele_flank))

    def substitute(self, sequences: Sequences) -> Floats | None:
        if self.kernel.is_radial or (
            sequences.is_minus_strand.any() and not self.kernel.both_strands
        ):
            return None
        return self.core.score_substitutions(
            validate_lengths(sequences).core, create_job()
        ).reshape(-1, 4)

    @property
    def allele_flank(self) -> int:  # type: ignore[override]
        return self.kernel.word_length - 1

    @public_api(fork_safe=True)
    def importance(
        self,
        sequences: SequenceSource,
        *,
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
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Attribute each sequence's score to its bases, as GkmExplain does.

        Parameters
        ----------

        Returns
        -------
        polars.DataFrame
            A row for each base: sequence, position, base, importance, A, C, G and T. A sequence's
            importances sum to its score, minus that of a sequence that shares no k-mer with the
            training set. A to T contain the hypothetical importance of each base. In a region,
            `position` is a genome coordinate on its `contig`.
        """
        records = load_sequences(sequences, RegionOptions.from_arguments(locals()))
        return build_importance_table(records, self.explain(records))

    def explain(self, sequences: Sequences) -> Floats:
        validate_lengths(sequences)
        return self.core.explain(sequences.core, create_read_job(sequences, "Explaining")).reshape(
            -1, 4
        )

    def _get_settings(self) -> Settings:
        settings = {"kernel": dataclasses.asdict(self.kernel), "bias": self.bias}
        return settings | ({"motifs": pack_motifs(self.motifs)} if self.motifs else {})

    def _restore(self, settings: Settings) -> Self:
        """Build the core eagerly, so that a corrupt file fails when it is read."""
        self.core = self._build_core()
        if "motifs" in settings:
            self.motifs = unpack_motifs(settings["motifs"])
        return self


class LinearSvm(Svm):
    """A linear SVM with one weight per mask and gapped k-mer."""

    kind = "linear svm"

    def __init__(
        self, kernel: Kernel, masks: list[int], weights: NDArray[np.float32], bias: float
    ) -> None:
        self.kernel, self.masks, self.weights, self.bias = kernel, masks, weights, bias

    def _build_core(self) -> learn.Svm:
        return learn.Svm.from_weights(
            self.kernel.core, self.masks, self.weights, self.bias, create_job()
        )

    def _serialize(self) -> tuple[Settings, Arrays]:
        return self._get_settings() | {"masks": self.masks}, {"weights": self.weights}

    @classmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        weights = arrays["weights"].astype(np.float32)
        model = cls(Kernel(**settings["kernel"]), settings["masks"], weights, settings["bias"])
        return model._restore(settings)


class KernelSvm(Svm):
    """Support vectors and their signed coefficients, as LS-GKM has them."""

    kind = "kernel svm"

    def __init__(
        self, kernel: Kernel, supports: Sequences, coefficients: Floats, bias: float
    ) -> None:
        if len(supports) != len(coefficients):
            raise InputError(f"expected {len(supports)} coefficients, not {len(coefficients)}")
        self.kernel, self.supports = kernel, validate_lengths(supports)
        self.coefficients, self.bias = coefficients, bias

    def _build_core(self) -> learn.Svm:
        kernel, coefficients = self.kernel.core, self.coefficients.tolist()
        return learn.Svm.from_support_vectors(
            kernel, self.supports.core, coefficients, self.bias, create_job()
        )

    def _serialize(self) -> tuple[Settings, Arrays]:
        encoded = np.frombuffer("\n".join(self.supports).encode(), np.uint8)
        return self._get_settings(), {"supports": encoded, "coefficients": self.coefficients}

    @classmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        supports = Sequences(arrays["supports"].tobytes().decode().split("\n"))
        kernel = Kernel(**settings["kernel"])
        return cls(kernel, supports, arrays["coefficients"], settings["bias"])._restore(settings)
