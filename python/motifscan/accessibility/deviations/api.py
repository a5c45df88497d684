"""`deviations`: the accessibility of each motif's peaks in each cell."""

import importlib.util
import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from ... import constants
from ...constants import Layout
from ...errors import MotifscanError, check_range, log
from ...files.table import TableSource
from ...motifs.sources import MotifSource, Selection
from ...report.directory import PAGE_FILE, ResultDirectory
from ...runtime.public_api import public_api
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.regions import RegionSource
from ...sequences.sources import get_source_name
from ..regions import MOTIFS_DESCRIPTION, choose_motifs


@public_api(motifs=MOTIFS_DESCRIPTION)
def deviations(
    counts: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    genome: GenomeSource,
    motifs: MotifSource | None = None,
    regions: RegionSource | None = None,
    cells: TableSource | None = None,
    layer: str | None = None,
    by: str | None = None,
    replicates: str | None = None,
    pvalue: float = constants.MATCH_PVALUE,
    correction: bool = True,
    skip_masked: bool = False,
    select: Selection = None,
    layout: Layout | None = None,
    width: int | None = None,
    chromosomes: Iterable[str] | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> Any:
    """Compute chromVAR's deviations of each cell and motif, in closed form.

    It needs the extra `anndata`. The counts are read in blocks of cells, and stay sparse.

    Parameters
    ----------
    counts
        Raw counts: an AnnData or .h5ad file, a 10x directory or .h5 file, or peaks by cells as a
        Matrix Market file, a scipy or numpy matrix, or a table.
    output
        The directory for index.html, deviations.h5ad, signac.tsv.gz, variability.tsv, groups.tsv,
        run.json and figures/.
    regions
        The peaks, in the order of `counts`. By default they are read from the features' names.
    cells
        A table with a row per cell: its barcode, and columns to add to `obs`.
    layer
        The layer of an AnnData with the counts. By default 'counts' if it exists, or else 'X'.
    by
        A column of `obs` or `cells`. Each of its groups is compared with all other cells.
    replicates
        The column that names each cell's replicate, or 'none'. By default the first of replicate,
        donor, sample, sample_id and orig.ident that varies.
    pvalue
        The largest p-value of a match. A motif that cannot reach it matches its best k-mer.
    correction
        Scale each motif's z to a standard deviation of 1 for random peaks. Without it, z is
        chromVAR's, which is too small because a motif's peaks are in their own background.

    Returns
    -------
    anndata.AnnData
        Cells by motifs, with z in `X` and the deviations in `layers["deviations"]`. It has the
        `obs` and the dense `obsm` of `counts`. `var` has the columns of variability.tsv, and with
        `by`, `uns["groups"]` has those of groups.tsv.

    Examples
    --------
    >>> data = ms.deviations("example:cells", genome="example:genome", motifs="jaspar:GATA1,CTCF")
    >>> data.var["name"][data.var["variability"].idxmax()]
    'GATA1'
    """
    options = RegionOptions.from_arguments(locals(), top=None, split=None, signal=None)
    check_range("pvalue", pvalue, 0, 1, exclude_low=True)
    if importlib.util.find_spec("anndata") is None:
        raise MotifscanError(
            "deviations needs the extra `anndata`: pip install 'motifscan-rs[anndata]'"
        )
    from .cells import annotate_cells, read_groups
    from .report import format_conclusion, list_files, write_results
    from .results import DeviationResults, build_background
    from .sources import CountReader

    files = list_files(by is not None)
    directory = None if output is None else ResultDirectory.open(output, "deviations", files)
    with ExitStack() as resources:
        source = CountReader(regions, layer, options, resources).read_source(counts)
        source = replace(source, obs=annotate_cells(source.obs, cells, source.blocks.shape[0]))
        labels = read_groups(source.obs, by, replicates)
        choose = partial(choose_motifs, motifs, select=select, layout=layout)
        selected, background = build_background(source, options, choose, pvalue, skip_masked)
        results = DeviationResults.from_counts(source, selected, background, labels, correction)
    data = results.to_anndata(source)
    log.info(format_conclusion(results))
    if directory is not None:
        write_results(directory, results, data, get_source_name(counts, "the cells"))
        log.info(f"Open {directory.path / PAGE_FILE}")
    return data
