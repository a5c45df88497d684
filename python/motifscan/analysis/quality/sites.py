"""Scores of a matrix's training sites, with and without cross-validation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..._typing import Floats
from ...alphabet import encode_sites
from ...errors import InputError
from ...motifs.motif import Motif
from .weighting import Weighting

type CrossValidation = Literal["paper", "dedup", "kfold"]


def validate_sites(motif: Motif, sites: Sequence[str]) -> list[str]:
    """Return the sites in upper case. Raise `InputError` if they do not fit the matrix."""
    aligned = [site.upper().replace("U", "T") for site in sites]
    if (lengths := sorted(set(map(len, aligned)))) != [motif.width]:
        raise InputError(
            f"motif {motif.id} has sites of lengths "
            f"{', '.join(map(str, lengths[:10]))}; expected {motif.width} (`rebuild` aligns sites)"
        )
    if invalid := next((site for site in aligned if re.search("[^ACGT]", site)), None):
        raise InputError(
            f"motif {motif.id}: site {invalid} is invalid; expected only A, C, G and T"
        )
    return aligned


@dataclass(frozen=True, eq=False)
class Sites:
    """Aligned sites and their cross-validation scheme.

    "paper" holds out a site together with its duplicates, and keeps the duplicates of other sites.
    "dedup" and "kfold" use each distinct site once.
    """

    strings: Sequence[str]
    cross_validation: CrossValidation
    folds: int
    seed: int

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.strings))

    @property
    def tested(self) -> Sequence[str]:
        """The sites that get a held-out score; empty if no training site would remain."""
        if len(self.distinct) < 2:
            return []
        return self.strings if self.cross_validation == "paper" else self.distinct

    @cached_property
    def _groups(self) -> np.ndarray:
        if self.cross_validation == "kfold":
            return np.random.default_rng(self.seed).permutation(len(self.distinct)) % self.folds
        return np.unique(self.tested, return_inverse=True)[1]

    @cached_property
    def partial_counts(self) -> Floats:
        """For each group that is held out, the counts of the other sites."""
        codes = encode_sites(self.tested)
        counts = np.zeros((self._groups.max() + 1, codes.shape[1], 4))
        np.add.at(counts, (self._groups[:, None], np.arange(codes.shape[1]), codes), 1)
        return np.asarray(counts.sum(axis=0) - counts)

    def score_sites(self, counts: Floats, weighting: Weighting) -> dict[str, Floats]:
        """Score "sites" with the full matrix and, if possible, "loo" with cross-validation."""
        cases = {"sites": (self.strings, counts[None], np.zeros(1, int))}
        if self.tested:
            cases["loo"] = (self.tested, self.partial_counts, self._groups)
        site_scores = {}
        for kind, (strings, matrices, groups) in cases.items():
            codes = encode_sites(strings)
            frequencies = weighting.compute_frequencies(matrices)
            logs = np.log(frequencies[groups[:, None], np.arange(len(counts)), codes])
            site_scores[kind] = logs.sum(axis=1) - weighting.compute_log_probabilities(codes)
        return site_scores
