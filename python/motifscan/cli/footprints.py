from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


def _make_input(help: str, metavar: str, default: Any = None) -> o.Parameter:
    return o.make_option(Path, help, metavar=metavar, panel=o.Panel.INPUT, default=default)


@o.declare_command(
    "footprints",
    reads=o.make_argument(list[Path], "BAM, CRAM or fragment files, sorted or not.", "FILE..."),
    peaks=_make_input("The accessible regions of all samples.", "BED", o.REQUIRED),
    genome=o.REQUIRED_GENOME,
    motifs=o.make_option(
        str,
        "The motifs. By default, JASPAR's for the genome's taxon.",
        metavar="MOTIFS",
        panel=o.Panel.INPUT,
    ),
    samples=_make_input(
        "A table with the columns sample and condition. By default each file is a condition.",
        "SHEET",
    ),
    cells=_make_input("A table of barcodes, which --by groups into pseudobulk samples.", "TABLE"),
    output=o.RESULTS_DIRECTORY,
    tracks=o.make_switch(
        "Also write the observed and expected cuts as bigWig.", "--tracks", panel=o.Panel.OUTPUT
    ),
    by=o.make_option(
        str,
        "The column of --cells with the groups, or else that of --samples with the conditions.",
        metavar="COLUMN",
    ),
    contrast=o.make_option(
        list[str], "Conditions to compare, as A:B or A:rest; may be repeated.", metavar="A:B"
    ),
    min_mapq=o.make_option(
        int, "The lowest mapping quality of a read.", metavar="Q", default=constants.MIN_MAPQ
    ),
    shift=o.make_option(
        str,
        "What to add to a fragment's start and end to get its cuts. By default it is detected.",
        metavar="4,-5",
    ),
    pvalue=o.CUTOFF["pvalue"],
    **o.SELECTION,
    **o.omit_options(o.REGIONS, "genome", "width", "top", "split", "signal"),
    threads=o.THREADS,
)
def find_footprints(**arguments: Any) -> None:
    """Example:
    motifscan footprints example:atac_treated example:atac_control --peaks example:atac_peaks -g example:genome -o atac
    """
    ms.footprints(**arguments)
