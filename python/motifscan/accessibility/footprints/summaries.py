"""Per-motif results: protection in each sample, and changes between conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from ..._core.footprints import RADIUS
from ..._typing import Floats
from ...files.columns import LABEL
from ...stats.multiple_testing import adjust_benjamini_hochberg
from ...stats.significance import compute_log10_normal_tail, from_log10
from ..design import REST, Design
from ..replicates import compute_replicate_test, divide_or_zero
from .libraries import Sample
from .peaks import Peaks
from .sites import SiteBatch, SiteCuts, compute_protection
from .statistics import MIN_PEAKS, AccessibilityModel, compute_protection_changes, compute_z

MAX_QVALUE = 0.05
_MAX_CANDIDATES, _MAX_SELECTED = 300, 10


@dataclass
class Summaries:
    """Accumulates the per-motif results of batches of sites."""

    peaks: Peaks
    samples: Sequence[Sample]
    design: Design
    motif_frames: list[pl.DataFrame] = field(default_factory=list)
    profile_frames: list[pl.DataFrame] = field(default_factory=list)
    change_frames: list[pl.DataFrame] = field(default_factory=list)
    """For each batch, a frame per contrast."""
    sample_effects: list[Floats] = field(default_factory=list)
    """For each batch: accessibility and protection, by motif and sample, in comparable units."""
    peak_bits: dict[str, np.ndarray] = field(default_factory=dict)
    """For each motif, a bit for each peak that has a site."""

    @cached_property
    def _conditions(self) -> list[str]:
        return self.design.conditions.unique(maintain_order=True).to_list()

    @cached_property
    def _sample_model(self) -> AccessibilityModel:
        counts = np.column_stack([sample.peak_counts for sample in self.samples]).astype(np.float64)
        return AccessibilityModel.from_samples(counts, self.peaks.gc_fractions)

    @cached_property
    def _contrast_models(self) -> list[AccessibilityModel]:
        counts = np.zeros((len(self._conditions), len(self.peaks.spans)))
        for sample, condition in zip(self.samples, self.design.conditions, strict=True):
            counts[self._conditions.index(condition)] += sample.peak_counts
        return [
            AccessibilityModel.from_contrast(*_pool(counts, weights), self.peaks.gc_fractions)
            for weights in self.design.contrasts.values()
        ]

    def add_batch(self, batch: SiteBatch) -> Iterator[pl.DataFrame]:
        """Yield each sample's sites, and store the batch's results."""
        shape = len(self._conditions), len(batch.order)
        cores, totals, sums = np.zeros(shape, np.float32), np.zeros(shape, np.float32), []
        for sample, condition in zip(self.samples, self.design.conditions, strict=True):
            cuts = batch.measure_cuts(sample)
            cores[self._conditions.index(condition)] += cuts.core
            totals[self._conditions.index(condition)] += cuts.total
            sums.append([batch.sum_by_motif(cuts.core), batch.sum_by_motif(cuts.expected)])
            self._add_sample(batch, sample, cuts, *sums[-1])
            yield batch.build_frame(sample, cuts)
        if self.design.contrasts:
            has_site = np.zeros((len(batch.motifs), len(self.peaks.spans)), np.bool_)
            has_site[batch.pairs] = True
            self.peak_bits |= zip(batch.motifs.ids, np.packbits(has_site, axis=1), strict=True)
            self._add_changes(batch, cores, totals)
            self._add_sample_effects(batch, *np.transpose(sums, (1, 2, 0)))

    def _add_sample(
        self, batch: SiteBatch, sample: Sample, cuts: SiteCuts, observed: Floats, expected: Floats
    ) -> None:
        labels = batch.motifs.labels.select(pl.lit(sample.name, LABEL).alias("sample"), pl.all())
        deficits = batch.sum_by_pair(cuts.expected - cuts.core)
        z = compute_z(deficits, batch.pairs[0], len(labels))
        self.motif_frames.append(
            labels.with_columns(
                site_count=batch.sum_by_motif().astype(np.int64),
                protection=compute_protection(observed, expected),
                protection_z=_mask_rare(z, batch),
            )
        )
        width = 2 * RADIUS + 1
        self.profile_frames.append(
            labels[np.repeat(np.arange(len(labels)), width)].with_columns(
                offset=np.tile(np.arange(-RADIUS, RADIUS + 1), len(labels)),
                observed=cuts.profiles[:, 0].ravel(),
                expected=cuts.profiles[:, 1].ravel(),
            )
        )

    def _add_changes(self, batch: SiteBatch, cores: np.ndarray, totals: np.ndarray) -> None:
        motif_count = len(batch.motifs)
        for weights, model in zip(
            self.design.contrasts.values(), self._contrast_models, strict=True
        ):
            changes = compute_protection_changes(_pool(cores, weights), _pool(totals, weights))
            protection_z = compute_z(batch.sum_by_pair(changes), batch.pairs[0], motif_count)
            frame = batch.motifs.labels.with_columns(
                z=_mask_rare(model.compute_z(batch.pairs, motif_count), batch),
                protection_z=_mask_rare(protection_z, batch),
                log2_fold_change=model.estimate_effects(batch.pairs, motif_count)[0][:, 0],
                peak_count=np.bincount(batch.pairs[0], minlength=motif_count),
            )
            self.change_frames.append(frame)

    def _add_sample_effects(self, batch: SiteBatch, observed: Floats, expected: Floats) -> None:
        """Scale the effects by their precision, so that all motifs share one prior variance."""
        effects, information = self._sample_model.estimate_effects(batch.pairs, len(batch.motifs))
        protection = 1 - divide_or_zero(observed, expected)
        scaled_protection = protection * np.sqrt(expected.mean(axis=1, keepdims=True))
        self.sample_effects.append(
            np.stack([effects * np.sqrt(information)[:, None], scaled_protection])
        )

    def build_motif_table(self) -> pl.DataFrame:
        frames = []
        for index in range(len(self.samples)):
            frame = pl.concat(self.motif_frames[index :: len(self.samples)])
            log10_pvalues = compute_log10_normal_tail(frame["protection_z"].fill_null(0).to_numpy())
            qvalues = _compute_qvalues(log10_pvalues, frame["protection_z"])
            frames.append(
                _sort_descending(frame.with_columns(qvalue=qvalues), pl.col("protection_z"))
            )
        return pl.concat(frames)

    def build_change_table(self) -> pl.DataFrame:
        frames, effects = [], np.concatenate(self.sample_effects, axis=1)
        contrasts = zip(self.design.contrasts.values(), self.design.build_weights(), strict=True)
        for index, (condition_weights, weights) in enumerate(contrasts):
            frame = pl.concat(self.change_frames[index :: len(self.design.contrasts)])
            log10_pvalues, t = self._test_change(frame["z"], effects[0], weights)
            protection_pvalues, _ = self._test_change(frame["protection_z"], effects[1], weights)
            frame = frame.with_columns(
                log10_pvalue=pl.when(pl.col("z").is_not_null()).then(log10_pvalues),
                qvalue=_compute_qvalues(log10_pvalues, frame["z"]),
                protection_qvalue=_compute_qvalues(protection_pvalues, frame["z"]),
                replicate_t=pl.Series(t, nan_to_null=True),
                **self._label_contrast(condition_weights),
            )
            is_significant = pl.col("qvalue") < MAX_QVALUE
            frame = _sort_descending(frame, is_significant, pl.col("z").abs())
            selected = self._select_motifs(frame, self._contrast_models[index])
            frames.append(frame.with_columns(selected=pl.col("motif").is_in(selected)))
        return pl.concat(frames)

    def _select_motifs(self, frame: pl.DataFrame, model: AccessibilityModel) -> list[str]:
        """Return the significant motifs whose change the stronger ones do not explain.

        When one factor opens its peaks, all others lose in proportion, and similar motifs gain.
        """
        selected: list[str] = []
        log10_alpha = np.log10(MAX_QVALUE / 2 / max(frame["z"].count(), 1))
        for motif, z in (
            frame.filter(pl.col("qvalue") < MAX_QVALUE)[:_MAX_CANDIDATES]
            .select("motif", "z")
            .rows()
        ):
            has_site = np.unpackbits(self.peak_bits[motif], count=len(self.peaks.spans))
            peak_indices = np.flatnonzero(has_site)
            adjusted_z = model.compute_z((np.zeros_like(peak_indices), peak_indices), 1)
            if not selected or compute_log10_normal_tail(adjusted_z * np.sign(z))[0] < log10_alpha:
                selected.append(motif)
                model = model.add_covariate(has_site.astype(np.float64))
            if len(selected) == _MAX_SELECTED:
                break
        return selected

    def _test_change(self, z: pl.Series, effects: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return log10 of the larger p-value across peaks and across replicates, and the latter's t."""
        is_tested, values = z.is_not_null().to_numpy(), z.fill_null(0).to_numpy()
        log10_pvalues = (compute_log10_normal_tail(np.abs(values)) + np.log10(2)).clip(max=0)
        t, pvalues = np.full(len(z), np.nan), np.ones(len(z))
        design = self.design.build_matrix()
        if is_tested.any() and (
            test := compute_replicate_test(effects[is_tested], design, weights)
        ):
            t[is_tested], pvalues[is_tested] = test
            larger = np.maximum(log10_pvalues, np.log10(pvalues.clip(1e-300)))
            log10_pvalues = np.where(t * values > 0, larger, 0)
        return log10_pvalues, t

    def _label_contrast(self, weights: Floats) -> dict[str, pl.Expr]:
        first, second = self._conditions[weights.argmax()], self._conditions[weights.argmin()]
        second = second if (weights < 0).sum() == 1 else REST
        return {"condition_a": pl.lit(first), "condition_b": pl.lit(second)}


def _pool(values: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """Sum the rows of the conditions on each side of a contrast."""
    return values[weights > 0].sum(axis=0), values[weights < 0].sum(axis=0)


def _mask_rare(z: Floats, batch: SiteBatch) -> pl.Series:
    """Return null for a motif in too few peaks for an empirical variance."""
    is_testable = np.bincount(batch.pairs[0], minlength=len(z)) >= MIN_PEAKS
    return pl.Series(np.where(is_testable, z, np.nan), nan_to_null=True)


def _compute_qvalues(log10_pvalues: Floats, z: pl.Series) -> pl.Series:
    pvalues = np.where(z.is_null(), np.nan, from_log10(log10_pvalues))
    return pl.Series(adjust_benjamini_hochberg(pvalues), nan_to_null=True)


def _sort_descending(frame: pl.DataFrame, *keys: pl.Expr) -> pl.DataFrame:
    return frame.sort(keys, descending=True, nulls_last=True, maintain_order=True)
