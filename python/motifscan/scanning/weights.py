"""Log-odds weights for the Rust core, given a background and the strands to scan."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from .. import _core
from .._typing import Floats
from ..constants import PSEUDOCOUNT, Strand
from ..errors import check_choice, check_range, log
from ..motifs.motif import Motif
from ..runtime.jobs import create_job
from ..runtime.options import Options
from ..sequences.background import Background, BackgroundSource, read_background
from ..sequences.collection import Sequences
from .log_odds import compute_homer_weights

_STRANDS = ("both", "+", "-")


@dataclass(frozen=True, kw_only=True)
class WeightOptions(Options):
    """Parameters of the conversion from counts to log-odds."""

    background: BackgroundSource = None
    order: int | None = None
    pseudocount: float = PSEUDOCOUNT
    strand: Strand | None = None

    def __post_init__(self) -> None:
        check_range("pseudocount", self.pseudocount, 0, 1e15)
        check_choice("strand", self.strand or "both", _STRANDS)


def resolve_background(options: WeightOptions, motifs: Iterable[Motif]) -> WeightOptions:
    """Return `options` with the background loaded or counted, so that this happens only once."""
    motif = next((m for m in motifs if "background" in m.metadata), None)
    if options.background is None and motif:
        log.info(
            f"The motif file's background (A C G T: {motif.metadata['background']}) is not used; "
            "scores use a uniform background unless `background` is set"
        )
    background = read_background(options.background, order=options.order, single_strand=True)
    return replace(options, background=background, order=None)


@dataclass(frozen=True)
class Weights:
    """Motifs and all parameters that determine their scores."""

    motifs: Sequence[Motif]
    options: WeightOptions = WeightOptions()
    use_native_scoring: bool = False
    """Whether IUPAC patterns forbid mismatches and HOMER motifs use HOMER's log-odds."""
    force_both_strands: bool = False
    """Whether single-strand motifs are searched on both strands, for regions of mixed strand."""

    @cached_property
    def strands(self) -> list[str]:
        return [self.options.strand or ("+" if m.single_strand else "both") for m in self.motifs]

    @cached_property
    def is_strand_specific(self) -> bool:
        """Whether any motif is scanned on one strand, so that a region's strand matters."""
        return any(strand != "both" for strand in self.strands)

    @cached_property
    def min_width(self) -> int:
        return min((motif.width for motif in self.motifs), default=2)

    @cached_property
    def backgrounds(self) -> dict[str, Background]:
        """The background for each value of `strand`."""
        options = self.options
        model = read_background(options.background, order=options.order, single_strand=True)
        return {"both": model.symmetrize(), "+": model, "-": model.reverse_complement()}

    @cached_property
    def core(self) -> _core.Weights:
        scanned = ["both"] * len(self.motifs) if self.force_both_strands else self.strands
        indices = map(_STRANDS.index, self.strands)
        rows = zip(self.motifs, scanned, indices, strict=True)
        matrices = ((m.id, *self._get_matrix(m), strand, index) for m, strand, index in rows)
        chains = [self.backgrounds[strand].frequencies.tolist() for strand in _STRANDS]
        return _core.Weights(matrices, self.options.pseudocount, chains, create_job())

    def _get_matrix(self, motif: Motif) -> tuple[Floats, bool]:
        """Return a motif's counts or log-odds, and whether they are log-odds."""
        if self.use_native_scoring and "homer_threshold" in motif.metadata:
            return compute_homer_weights(motif) / math.log(2), True
        if self.use_native_scoring and "word" in motif.metadata:
            with np.errstate(divide="ignore"):
                return np.log2(4 * motif.matrix), True
        return (motif.matrix, True) if motif.kind == "log-odds" else (motif.counts, False)

    def prepare_source(self, source: Sequences | Path) -> _core.Sequences | Path:
        """Return the input for Rust, with regions oriented by strand if any motif needs that."""
        return source if isinstance(source, Path) else self.orient_sequences(source)

    def orient_sequences(self, sequences: Sequences) -> _core.Sequences:
        return sequences.orient_strands().core if self.is_strand_specific else sequences.core

    def compute_pvalues(self, scores: Floats) -> Floats:
        """Compute p-values for one row of `scores` per motif. NaN maps to 1."""
        return self.core.compute_pvalues(scores, create_job()).reshape(scores.shape)

    def compute_digests(self) -> list[str]:
        """Compute a fingerprint per motif of everything that determines its scores."""
        digests = []
        for motif, strand in zip(self.motifs, self.strands, strict=True):
            values, is_log_odds = self._get_matrix(motif)
            content = values.astype("<f4").tobytes() + f"{values.shape}{strand}".encode()
            if not is_log_odds:
                parameters = np.append(
                    self.backgrounds[strand].frequencies, self.options.pseudocount
                )
                content += parameters.astype("<f4").tobytes()
            digests.append(hashlib.sha256(content).hexdigest()[:16])
        return digests

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "core"}
