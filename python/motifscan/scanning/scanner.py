"""`scan`: find every hit of motifs in sequences."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._lazy import pl
from ..constants import Layout, Split, Strand
from ..errors import warn
from ..files.columns import stack_frames
from ..files.table import TableSource
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..runtime import provenance
from ..runtime.jobs import use_threads
from ..runtime.public_api import public_api
from ..sequences.background import Background, BackgroundSource
from ..sequences.genome import GenomeSource
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource, open_sequences
from .calibration import CalibrationSource, ErrTables
from .hits import HitFinder, HitOptions, build_empty_hits
from .thresholds import Cutoff
from .weights import WeightOptions

COLUMNS = {
    "sequence": "the sequence's name, or the contig of a region",
    "start": "the site's first base on the plus strand, 0-based",
    "end": "the site's end, exclusive",
    "motif": "the motif's identifier",
    "name": "its factor's name",
    "strand": "+ or -",
    "score": "the log-odds, in bits",
    "pvalue": "the probability that a background window scores at least as high",
    "qvalue": "with `qvalues`",
    "region": "for regions: its name, or else chr:start-end",
    "matched": "with `matched`",
    "index": "with `index`",
    "gene": "with an `annotation`: the gene whose start is nearest to the site's center",
    "distance": "the distance from that start, negative upstream of the gene",
}
_DEFAULT_REGIONS = RegionOptions()
_get_region_arguments = operator.itemgetter(*vars(_DEFAULT_REGIONS))


def _build_region_options(arguments: Mapping[str, Any]) -> RegionOptions:
    """Reuse the default group if possible: building one adds 10% to a scan of a short sequence."""
    defaults = vars(_DEFAULT_REGIONS).values()
    is_default = all(map(operator.is_, _get_region_arguments(arguments), defaults, strict=True))
    return _DEFAULT_REGIONS if is_default else RegionOptions.from_arguments(arguments)


class Scanner:
    """Motifs prepared for repeated scans. Instances are picklable and thread-safe."""

    @public_api(fork_safe=True)
    def __init__(
        self,
        motifs: MotifSource,
        *,
        pvalue: float | None = None,
        score: float | None = None,
        relative_score: float | None = None,
        err: float | None = None,
        calibration: CalibrationSource | None = None,
        select: Selection = None,
        layout: Layout | None = None,
        background: BackgroundSource = None,
        order: int | None = None,
        pseudocount: float = WeightOptions.pseudocount,
        strand: Strand | None = None,
        skip_masked: bool = False,
        matched: bool = False,
        index: bool = False,
        qvalues: bool = False,
        no_overlaps: bool = False,
        warn_unreachable: bool = True,
        annotation: TableSource | None = None,
        aliases: AliasSource = None,
        threads: int | None = None,
    ) -> None:
        """Prepare motifs and their thresholds.

        Parameters
        ----------

        Examples
        --------
        >>> scanner = ms.Scanner("jaspar:MA0139.2", pvalue=1e-5)
        >>> scanner.scan("TTGCCACCAGGGGGCGCTA")["start"].to_list()
        [2]
        """
        weighting = WeightOptions.from_arguments(locals())
        cutoff = Cutoff.from_arguments(locals())
        options = HitOptions.from_arguments(locals())
        self.motifs, self._threads = read_motifs(motifs, select=select, layout=layout), threads
        self._finder = HitFinder(self.motifs, weighting, cutoff, options)
        self._arguments = provenance.get_current_record()["options"]

    @property
    def background(self) -> Background:
        """The background of the first motif, for the strands that it is scanned on."""
        weights = self._finder.thresholds.weights
        return weights.backgrounds[weights.strands[0]]

    @property
    def err_tables(self) -> ErrTables | None:
        """The ERR tables of `calibration`, or None without one."""
        return self._finder.thresholds.err_tables

    def thresholds(self) -> pl.DataFrame:
        """Return the same table as `motifscan.thresholds`."""
        return self._finder.thresholds.to_frame()

    @public_api(COLUMNS)
    def scan(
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
    ) -> pl.DataFrame:
        """Find every hit in `sequences`.

        Parameters
        ----------

        Returns
        -------
        polars.DataFrame
            A row for each hit.

            {columns}
        """
        regions = _build_region_options(locals())
        with use_threads(self._threads):
            return stack_frames(
                self._finder.find_hits(open_sequences(sequences, regions, stream=True))
            )

    @public_api(COLUMNS)
    def scan_batches(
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
    ) -> Iterator[pl.DataFrame]:
        """Yield the hits of `scan` in frames of bounded size.

        Parameters
        ----------

        Returns
        -------
        iterator of polars.DataFrame
            The hits in order. There is at least one frame, possibly empty.
        """
        regions = RegionOptions.from_arguments(locals())
        arguments = {**self._arguments, "sequences": sequences, **vars(regions)}
        with use_threads(self._threads), provenance.record_call("scan_batches", arguments):
            return provenance.attach_provenance(
                self._finder.find_hits(open_sequences(sequences, regions, stream=True))
            )


def _build_no_hits(arguments: Mapping[str, Any]) -> pl.DataFrame:
    warn("the motif file has no motifs, so there are no hits")
    flags = {"qvalue": "qvalues", "region": "genome", "matched": "matched", "index": "index"}
    requested = (
        column for column, keyword in flags.items() if arguments[keyword] not in (None, False)
    )
    return build_empty_hits(*requested)


@public_api(COLUMNS, fork_safe=True, without_motifs=_build_no_hits)
def scan(
    motifs: MotifSource,
    sequences: SequenceSource,
    *,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    skip_masked: bool = False,
    matched: bool = False,
    index: bool = False,
    qvalues: bool = False,
    no_overlaps: bool = False,
    warn_unreachable: bool = True,
    annotation: TableSource | None = None,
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
    """Find every hit of the motifs in the sequences.

    Pass at most one of the cut-offs `pvalue`, `score`, `relative_score` and `err`.

    Parameters
    ----------

    Returns
    -------
    polars.DataFrame
        A row for each hit, in order of sequence and start.

        {columns}

    Examples
    --------
    >>> hits = ms.scan("jaspar:MA0139.2", "example:chr20", pvalue=1e-6)
    >>> hits.select("start", "end", "name", "strand").row(0)
    (22222, 22237, 'CTCF', '+')
    """
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    cutoff = Cutoff.from_arguments(locals())
    options = HitOptions.from_arguments(locals())
    selected = read_motifs(motifs, select=select, layout=layout)
    finder = HitFinder(selected, weighting, cutoff, options)
    return stack_frames(finder.find_hits(open_sequences(sequences, regions, stream=True)))


@public_api(
    COLUMNS, fork_safe=True, without_motifs=lambda arguments: iter([_build_no_hits(arguments)])
)
def scan_batches(
    motifs: MotifSource,
    sequences: SequenceSource,
    *,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    skip_masked: bool = False,
    matched: bool = False,
    index: bool = False,
    qvalues: bool = False,
    no_overlaps: bool = False,
    warn_unreachable: bool = True,
    annotation: TableSource | None = None,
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
) -> Iterator[pl.DataFrame]:
    """Yield the hits of `scan` in frames of bounded size, for more hits than fit in memory.

    Parameters
    ----------

    Returns
    -------
    iterator of polars.DataFrame
        The hits in order. There is at least one frame, possibly empty.

        {columns}

    Examples
    --------
    >>> sum(len(batch) for batch in ms.scan_batches("jaspar:MA0139.2", "example:chr20"))
    54
    """
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    cutoff = Cutoff.from_arguments(locals())
    options = HitOptions.from_arguments(locals())
    selected = read_motifs(motifs, select=select, layout=layout)
    finder = HitFinder(selected, weighting, cutoff, options)
    return finder.find_hits(open_sequences(sequences, regions, stream=True))
