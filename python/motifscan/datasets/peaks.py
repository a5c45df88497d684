"""Peak selection for the published protocols, and the bases around their summits."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .. import _core, constants
from ..errors import InputError, check_range, format_list, warn
from ..sequences.collection import Sequences
from ..sequences.genome import clip_regions
from ..sequences.options import RegionOptions
from ..sequences.regions import RegionSource, center_on_summits, read_untrimmed_regions

MIN_PEAKS = 50
# The offsets from the summit that cover every protocol.
_SUMMIT_SPAN = (-549, 551)
_IS_SELECTED = pl.col("strong") | pl.col("early")


@dataclass(frozen=True)
class PeakSelection:
    """Marks the `top` peaks of a partition by signal as `strong`. Those for pseudo-ROC and
    centrality are `early`: the same peaks, or with `file_order` the first in the file.
    """

    regions: RegionOptions
    file_order: bool = False

    def __post_init__(self) -> None:
        check_range("top", self.top, MIN_PEAKS, 1_000_000)

    @property
    def top(self) -> int:
        return self.regions.top or constants.PEAK_COUNT

    def read_windows(self, source: RegionSource, name: str) -> pl.DataFrame:
        """Return the windows to fetch. Unselected ones are empty, and only validate the assembly."""
        peaks = self.regions.partition.filter_regions(read_untrimmed_regions(source, self.regions))
        self._validate_count(peaks, name)
        if len(peaks) > self.top and peaks["signal"].n_unique() == 1:
            warn(f"{name}: the peaks have no signal to rank by; using the first {self.top:,}")
        # Until the genome is read, any chromosome may be the only one that is not skipped.
        marked = self._mark_selected(peaks, by_contig=self.regions.skip_missing)
        # Keep the last summit of each chromosome to detect a wrong assembly.
        is_last = pl.col("summit") == pl.col("summit").max().over("sequence")
        windows = center_on_summits(marked.filter(_IS_SELECTED | is_last), *_SUMMIT_SPAN)
        return windows.with_columns(end=pl.when(_IS_SELECTED).then("end").otherwise("start"))

    def _mark_selected(self, peaks: pl.DataFrame, by_contig: bool) -> pl.DataFrame:
        rank = (-pl.col("signal")).fill_null(np.inf).rank("ordinal") - 1
        early = pl.int_range(pl.len()) if self.file_order else rank
        if by_contig:
            rank, early = rank.over("sequence"), early.over("sequence")
        return peaks.with_columns(strong=rank < self.top, early=early < self.top)

    def _validate_count(self, peaks: pl.DataFrame, name: str) -> None:
        if len(peaks) < MIN_PEAKS:
            actual = f"{len(peaks)} peaks{self.regions.partition}"
            raise InputError(f"{name}: {actual} are too few; a benchmark needs {MIN_PEAKS}")

    def validate_windows(
        self, windows: pl.DataFrame, core: _core.Sequences, lengths: pl.Series, name: str
    ) -> Sequences:
        """Validate the windows against the genome, and return the selected ones."""
        windows = windows.with_columns(length=lengths).with_row_index()
        out_of_bounds = windows.filter(pl.col("summit") >= pl.col("length"))
        if len(out_of_bounds):
            contig, summit, length = out_of_bounds.select("sequence", "summit", "length").row(0)
            raise InputError(
                f"{name}: summits lie past the end of their chromosome, such as "
                f"{contig}:{summit} (it has {length:,} bases); the peaks are of another assembly"
            )
        if len(missing := windows.filter(_IS_SELECTED, pl.col("length").is_null())):
            contigs = format_list(missing["sequence"].unique(maintain_order=True), 4)
            message = f"{name}: peaks lie on {contigs}, which the genome lacks"
            if not self.regions.skip_missing:
                raise InputError(f"{message}; use `skip_missing` to skip them")
            warn(f"{message}; they are left out")
        if self.regions.skip_missing:
            windows = self._mark_selected(windows.drop_nulls("length"), by_contig=False)
            self._validate_count(windows, name)
        windows = windows.filter(_IS_SELECTED)
        regions = clip_regions(windows, windows["length"]).drop("index", "length")
        sequences = Sequences(Sequences(core).take(windows["index"]).core, regions=regions)
        masked_count = int(
            (sequences.crop_around_summits(-10, 10).core.find_longest_runs(False) == 0).sum()
        )
        if masked_count > len(sequences) / 2:
            raise InputError(
                f"{name}: {masked_count:,} of {len(sequences):,} summits lie in runs of N; "
                "the peaks are of another assembly, or the genome is hard-masked"
            )
        return sequences
