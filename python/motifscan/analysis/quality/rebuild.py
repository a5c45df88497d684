"""`rebuild`: matrices of several widths from the same sites, ranked by quality."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from ... import _core, constants
from ...alphabet import COMPLEMENT, encode_sites
from ...curation.conversion import convert
from ...errors import InputError, check_range, warn
from ...files.output import Destination
from ...motifs.collection import Motifs
from ...motifs.motif import Motif
from ...motifs.sources import Selection, read_motifs
from ...report.page import ReportTarget
from ...runtime.jobs import create_job, validate_seed
from ...runtime.public_api import public_api
from ...scoring.engine import decode_site_positions
from ...sequences.background import BackgroundSource
from ...sequences.collection import Sequences
from ...sequences.genome import buffer_pipe
from ...sequences.options import RegionOptions
from ...sequences.sources import (
    SequenceSets,
    SequenceSource,
    contains_sequences,
    list_sets,
    load_sequences,
    open_sequences,
)
from .assessment import SmoothingOptions, ValidationOptions, assess_matrices, read_valid_background
from .results import COLUMNS, Assessment
from .weighting import Weighting

MAX_BASES = 200_000
_SEED_COUNT, _BEAM_SIZE, _MAX_ROUNDS = 400, 12, 30


@public_api(COLUMNS, sequences="One set of sequences to assess the matrices in, or a list of sets.")
def rebuild(
    sites: SequenceSource | Motif,
    sequences: SequenceSets,
    *,
    widths: Iterable[int] | None = None,
    orders: Iterable[int] | None = None,
    background: BackgroundSource = None,
    select: Selection = None,
    save: Destination = None,
    report: ReportTarget = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Rebuild a matrix from its sites at several widths and background orders, and assess each.

    Parameters
    ----------
    sites
        Sequences with one site each, on either strand and with flanks; or a motif that has sites.
    widths
        The widths to try. By default 8, 10 and so on, up to 30 or the shortest site.
    orders
        The Markov orders of the background to try. By default 0 and 1.
    background
        A background model, or sequences. By default it is counted in the first set.
    save
        A motif file for the candidates, in the order of the table. TRANSFAC keeps their sites.

    Returns
    -------
    polars.DataFrame
        The table of `quality`: sound matrices first, and then by MNWD in the first set.

        {columns}

    Examples
    --------
    >>> sites = ms.scan("jaspar:TP73", "example:tp73", pvalue=1e-6, matched=True)["matched"]
    >>> sorted(ms.rebuild(sites, "example:tp73", widths=[12, 16], orders=[1])["width"])
    [12, 16]
    """
    strings, name = _read_sites(sites, select)
    min_length = min(map(len, strings))
    sizes = sorted(set(widths or range(min(8, min_length), min(30, min_length) + 1, 2)))
    for width in sizes:
        check_range("widths", width, 2, _core.MAX_WIDTH)
    if sizes[-1] > min_length:
        raise InputError(
            f"`widths` has {sizes[-1]}, but the shortest site has {min_length} bases; add flanks"
        )
    sources, results = [buffer_pipe(open_sequences(source)) for source in list_sets(sequences)], []
    for order in dict.fromkeys(orders or (0, 1)):
        model = read_valid_background(sources[0] if background is None else background, order)
        aligner = _Aligner(strings, Weighting(model), validate_seed(seed))
        candidates = Motifs(
            Motif.from_sites(aligner.align_sites(w), f"{name}_w{w}_m{order}", name) for w in sizes
        )
        smoothing, validation = SmoothingOptions(model), ValidationOptions(seed=seed)
        results += assess_matrices(candidates, sources, RegionOptions(), smoothing, validation)
    first_set = [f for f in results if f.sequences == results[0].sequences]
    first_set.sort(key=lambda f: (_VERDICT_RANKS[f.row["verdict"]], -f.row.get("mnwd", -np.inf)))
    ranks = {f.motif.id: rank for rank, f in enumerate(first_set)}
    assessment = Assessment(sorted(results, key=lambda f: ranks[f.motif.id]))
    if save is not None:
        convert(Motifs(f.motif for f in first_set), save)
    return assessment.to_result().write_report(report)


_VERDICT_RANKS = {"sound": 0, "enriched": 0, "background does not fit": 1}
_VERDICT_RANKS |= {"not enriched": 2, "over-fitted": 3}


def _read_sites(source: Any, select: Selection) -> tuple[list[str], str]:
    if isinstance(source, Motif) or select or not contains_sequences(source):
        motifs = read_motifs(source, select=select)
        if len(motifs) > 1 or not motifs[0].sites:
            raise InputError(
                f"`sites` has {len(motifs)} motifs, the first with {len(motifs[0].sites or ())} sites; "
                "expected sequences, or one motif with its sites (see `select`)"
            )
        source, name = list(motifs[0].sites), motifs[0].id
    else:
        name = "sites"
    provided = [text.upper().replace("U", "T") for text in load_sequences(source)]
    strings = [text for text in provided if text and set(text) <= set("ACGT")]
    if len(strings) < len(provided):
        warn(f"skipped {len(provided) - len(strings):,} sites with bases other than A, C, G and T")
    if len(set(strings)) < 2 or sum(map(len, strings)) > MAX_BASES:
        raise InputError(
            f"`sites` has {len(set(strings)):,} distinct sites and {sum(map(len, strings)):,} bases; "
            f"expected at least 2 distinct sites and at most {MAX_BASES:,} bases"
        )
    return strings, name


class _Aligner:
    """Aligns one site per sequence by alternating best-window search and matrix recounts."""

    def __init__(self, strings: list[str], weighting: Weighting, seed: int) -> None:
        self.weighting, self.seed = weighting, seed
        self.sequences = Sequences(strings)
        # Concatenate both strands, so that one offset identifies a window.
        forward = "".join(strings)
        self.text = forward + forward[::-1].translate(COMPLEMENT)
        self.codes, self.lengths = encode_sites([self.text])[0], self.sequences.lengths
        self.origins = self.lengths.cumsum() - self.lengths

    def align_sites(self, width: int) -> list[str]:
        ends = self.origins + self.lengths - width + 1
        starts = np.concatenate([np.arange(*span) for span in zip(self.origins, ends, strict=True)])
        seeds = np.random.default_rng(self.seed).permutation(starts)[:_SEED_COUNT]
        windows, totals = self._update_windows(seeds[:, None], width)
        windows, totals = self._update_windows(windows, width)
        best, best_total = windows[0], -np.inf
        for _ in range(_MAX_ROUNDS):
            order = np.argsort(-totals, kind="stable")
            windows = np.unique(windows[order[:_BEAM_SIZE]], axis=0)
            # Try shifts, because an alignment that is off by a few bases is a local optimum.
            shifted = np.concatenate([windows + shift for shift in (0, -1, 1, -2, 2, -4, 4)])
            windows, _ = self._update_windows(shifted.clip(0, len(self.text) - width), width)
            windows, totals = self._update_windows(windows, width)
            if totals.max() <= best_total + 1e-9:
                break
            best, best_total = windows[totals.argmax()], totals.max()
        if 2 * (2 * best >= len(self.text)).sum() > len(best):
            best = len(self.text) - width - best
        return [self.text[start : start + width] for start in best.tolist()]

    def _update_windows(self, windows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the best windows and their total score under the matrix of each row of windows."""
        bases = self.codes[windows[:, :, None] + np.arange(width)]
        counts = np.stack([(bases == base).sum(axis=1) for base in range(4)], axis=2)
        frequencies = self.weighting.compute_frequencies(counts)
        weights = self.weighting.to_weights(("sites", matrix) for matrix in frequencies)
        scorer = _core.Scorer(weights, True)
        batches = list(scorer.score(self.sequences.core, False, True, create_job()))
        scores = np.hstack([values.reshape(len(windows), -1) for _, values, _ in batches])
        packed = np.hstack([positions.reshape(len(windows), -1) for _, _, positions in batches])
        starts, is_minus_strand = decode_site_positions(packed)
        starts += self.origins
        windows = np.where(is_minus_strand, len(self.text) - width - starts, starts)
        return windows, scores.sum(axis=1)
