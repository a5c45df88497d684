"""Declarations of commands, and the arguments and options that they share.

A command receives its parsed parameters as keywords, and passes them to a public function.
Nothing here may import numpy or polars, which would slow down `--help`.
"""

import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

import typer

from .. import constants
from ..runtime.docstrings import PARAMETERS, SET_PARAMETERS

REQUIRED = inspect.Parameter.empty


class Panel(StrEnum):
    """The sections of `--help`, in order."""

    INPUT = "Input"
    OUTPUT = "Output"
    OPTIONS = "Options"
    CUTOFF = "Cut-off (give at most one)"
    MOTIFS = "Motifs and their scores"
    REGIONS = "Regions"
    RUNNING = "Running"


class Parameter(NamedTuple):
    annotation: Any
    typer_info: Any
    default: Any = None


class CommandSpec(NamedTuple):
    name: str
    function: Callable[..., None]
    parameters: dict[str, Parameter]


def declare_command(
    name: str, /, **parameters: Parameter
) -> Callable[[Callable[..., None]], CommandSpec]:
    """Declare the decorated function as a command. `parameters` are in the order of `--help`."""
    return lambda function: CommandSpec(name, function, parameters)


def omit_options(options: dict[str, Parameter], *names: str) -> dict[str, Parameter]:
    return {name: option for name, option in options.items() if name not in names}


def make_argument(annotation: Any, help: str, metavar: str, default: Any = REQUIRED) -> Parameter:
    # With `readable=False`, an unreadable file is its reader's error (exit 1), not a usage error.
    info = typer.Argument(help=help, metavar=metavar, show_default=False, readable=False)
    return Parameter(annotation, info, default)


def make_option(
    annotation: Any,
    help: str,
    *flags: str,
    metavar: str | None = None,
    panel: Panel = Panel.OPTIONS,
    default: Any = None,
) -> Parameter:
    info = typer.Option(*flags, help=help, metavar=metavar, readable=False, rich_help_panel=panel)
    return Parameter(annotation, info, default)


def make_switch(help: str, *flags: str, panel: Panel = Panel.OPTIONS) -> Parameter:
    return make_option(bool, help, *flags, panel=panel, default=False)


def make_shared_option(
    annotation: Any,
    keyword: str,
    metavar: str | None = None,
    *short_flags: str,
    panel: Panel = Panel.OPTIONS,
    default: Any = None,
) -> Parameter:
    """Make the option for a keyword in `PARAMETERS`, with that description as its help."""
    help = re.sub(r"`(genome|negatives|calibration)`", r"--\1", PARAMETERS[keyword])
    flags = "--" + keyword.replace("_", "-"), *short_flags
    return make_option(
        annotation, help.replace("`", ""), *flags, metavar=metavar, panel=panel, default=default
    )


def make_output(help: str, metavar: str = "FILE", default: Any = None) -> Parameter:
    return make_option(
        Path, help, "--output", "-o", metavar=metavar, panel=Panel.OUTPUT, default=default
    )


def make_extra_output(help: str, *flags: str, metavar: str = "FILE") -> Parameter:
    return make_option(Path, help, *flags, metavar=metavar, panel=Panel.OUTPUT)


def make_format(*names: str) -> Parameter:
    help = f"{', '.join(names)}. By default the suffix decides, or else {names[0]}."
    return make_option(str, help, metavar="NAME", panel=Panel.OUTPUT)


def _make_switches(*keywords: str, panel: Panel = Panel.OPTIONS) -> dict[str, Parameter]:
    return {name: make_shared_option(bool, name, panel=panel, default=False) for name in keywords}


_SOURCES = (
    "A motif file in any format, a directory, or a bundled collection such as jaspar:vertebrates, "
    "jaspar:CTCF, hocomoco:core or iupac:CANNTG."
)
MOTIFS = make_argument(str, _SOURCES, "MOTIFS")
MOTIF_LIST = make_argument(list[str], f"{_SOURCES} Give as many as you like.", "MOTIFS...")
MODEL = make_argument(str, f"{_SOURCES} A trained model works too.", "MOTIFS")
MODEL_LIST = make_argument(
    list[str], f"{_SOURCES} Trained models work too. Give as many as you like.", "MOTIFS..."
)
SEQUENCES = make_argument(
    Path,
    "FASTA or FASTQ (plain, gzip, bgzip or zstd; - is standard input), 2bit, regions with "
    "--genome, or example:chr20.",
    "SEQUENCES",
)
SEQUENCE_SETS = make_option(
    list[Path],
    "A set of sequences; more may follow.",
    "--sequences",
    metavar="FILE...",
    panel=Panel.INPUT,
    default=REQUIRED,
)
EXTRA_SETS = Parameter(list[Path], typer.Argument(hidden=True, metavar="", readable=False))
READS = make_argument(
    list[Path], "The cycles of one experiment, earliest first: FASTQ or FASTA.", "READS..."
)
ARRAYS = make_argument(
    list[Path], "Codebook, UniPROBE or plain tables of probes and intensities.", "ARRAYS..."
)
POSITIVES = make_shared_option(Path, "positives", "FILE", panel=Panel.INPUT, default=REQUIRED)
NEGATIVES = make_shared_option(Path, "negatives", "FILE", panel=Panel.INPUT)
TAXON_MOTIFS = make_option(
    str,
    "The motifs to test. By default, JASPAR's for the genome's taxon.",
    metavar="MOTIFS",
    panel=Panel.INPUT,
)
CATALOGUE = make_option(str, "Motifs that are known artifacts.", metavar="MOTIFS")
GENOME = make_shared_option(Path, "genome", "FILE", "-g", panel=Panel.INPUT)
REQUIRED_GENOME = GENOME._replace(default=REQUIRED)
ANNOTATION = make_shared_option(Path, "annotation", "GTF", panel=Panel.INPUT)

OUTPUT = make_output("The file to write; its suffix picks the format. By default, standard output.")
TABLE = make_output(
    "A .tsv, .csv or .parquet file; text also with .gz. By default, standard output."
)
STUDY_DIRECTORY = make_output("The study's directory. A run in it resumes.", "DIR", REQUIRED)
RESULTS_DIRECTORY = make_output("The directory for the report and its tables.", "DIR", REQUIRED)
REPORT = make_shared_option(Path, "report", "FILE.html", panel=Panel.OUTPUT)

SELECT = make_shared_option(list[str], "select", "KEY", panel=Panel.MOTIFS)
METHOD = make_shared_option(
    constants.Method.__value__, "method", panel=Panel.MOTIFS, default=constants.METHOD
)
SMOOTH_METHOD = make_option(
    Literal["best", "occupancy"],
    "Whether a motif's score is its best hit or its occupancy.",
    panel=Panel.MOTIFS,
    default=constants.METHOD,
)
COMBINE = make_shared_option(bool, "combine", panel=Panel.MOTIFS, default=False)
COMBINE_METHOD = make_shared_option(
    Literal["sum", "max"], "combine_method", panel=Panel.MOTIFS, default="sum"
)
ORDER = make_shared_option(int, "order", "M", panel=Panel.MOTIFS)
PSEUDOCOUNT = make_shared_option(
    float, "pseudocount", "X", panel=Panel.MOTIFS, default=constants.PSEUDOCOUNT
)
SKIP_MASKED = make_shared_option(bool, "skip_masked", default=False)
SINGLE_STRAND = make_shared_option(bool, "single_strand", default=False)
ALIGNMENT_STRANDS = make_option(
    bool | None,
    "Align without or with reverse complements. By default, without for RNA motifs.",
    "--single-strand/--both-strands",
)
MAX_ERR = make_shared_option(float, "max_err", "E", default=constants.MAX_ERR)
BOOTSTRAP = make_shared_option(int, "bootstrap", "N", default=constants.BOOTSTRAP)
SAMPLE = make_shared_option(int, "sample", "N", default=constants.SAMPLE)
SEED = make_shared_option(int, "seed", "N", panel=Panel.RUNNING, default=constants.SEED)
THREADS = make_shared_option(int, "threads", "N", panel=Panel.RUNNING)
QUIET = make_switch("Print no progress, notes or warnings.", "--quiet", "-q", panel=Panel.RUNNING)
WINDOW = make_option(int, SET_PARAMETERS["width"], metavar="W", panel=Panel.REGIONS)
WHOLE = make_switch(SET_PARAMETERS["whole"], "--whole", panel=Panel.REGIONS)
ALIASES = make_shared_option(Path, "aliases", "FILE", panel=Panel.REGIONS)
SKIP_MISSING = make_shared_option(bool, "skip_missing", panel=Panel.REGIONS, default=False)

# Options that commands include together, with `**`.
SELECTION = {
    "select": SELECT,
    "layout": make_shared_option(constants.Layout.__value__, "layout", panel=Panel.MOTIFS),
}
REGIONS = {
    "genome": GENOME,
    "width": make_shared_option(int, "width", "W", panel=Panel.REGIONS),
    "top": make_shared_option(int, "top", "N", panel=Panel.REGIONS),
    "chromosomes": make_shared_option(str, "chromosomes", "NAMES", panel=Panel.REGIONS),
    "split": make_shared_option(constants.Split.__value__, "split", panel=Panel.REGIONS),
    **_make_switches("strict", "skip_missing", panel=Panel.REGIONS),
    "region_format": make_shared_option(str, "region_format", "NAME", panel=Panel.REGIONS),
    "signal": make_shared_option(str, "signal", "COLUMN", panel=Panel.REGIONS),
    "aliases": ALIASES,
}
REGIONS_WITHOUT_WIDTH = omit_options(REGIONS, "width")
GENES = {
    "where": make_option(str, SET_PARAMETERS["where"], metavar="EXPR", panel=Panel.INPUT),
    "annotation": make_option(Path, SET_PARAMETERS["annotation"], metavar="GTF", panel=Panel.INPUT),
    "upstream": make_option(int, SET_PARAMETERS["upstream"], metavar="N", panel=Panel.INPUT),
    "downstream": make_option(int, SET_PARAMETERS["downstream"], metavar="N", panel=Panel.INPUT),
}
COUNTED_REGIONS = omit_options(REGIONS, "genome", "top", "split", "signal")
PROMOTERS = {
    "feature": make_shared_option(str, "feature", "TYPE"),
    "upstream": make_shared_option(int, "upstream", "N"),
    "downstream": make_shared_option(int, "downstream", "N"),
    **_make_switches("stop_at_gene"),
}
WEIGHTS = {
    "background": make_shared_option(str, "background", "FILE", panel=Panel.MOTIFS),
    "order": ORDER,
    "pseudocount": PSEUDOCOUNT,
    "strand": make_shared_option(constants.Strand.__value__, "strand", panel=Panel.MOTIFS),
}
CUTOFF = {
    "pvalue": make_shared_option(float, "pvalue", "P", panel=Panel.CUTOFF),
    "score": make_shared_option(float, "score", "S", panel=Panel.CUTOFF),
    "relative_score": make_shared_option(float, "relative_score", "R", panel=Panel.CUTOFF),
    "err": make_shared_option(float, "err", "E", panel=Panel.CUTOFF),
    "calibration": make_shared_option(Path, "calibration", "FILE", panel=Panel.CUTOFF),
}
EDITS = {
    **_make_switches("reverse_complement"),
    "trim": make_shared_option(float, "trim", "BITS"),
    "trim_to": make_shared_option(int, "trim_to", "K"),
}
LINKER = {
    "linker": make_shared_option(str, "linker", "SEQ"),
    "linker_length": make_shared_option(int, "linker_length", "N", default=constants.LINKER_LENGTH),
    **_make_switches("linker_before"),
}
HITS = {
    **_make_switches("skip_masked", "matched", "index", "qvalues", "no_overlaps"),
    "annotation": ANNOTATION,
}
