from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o

DATASETS = o.make_argument(
    Path, "A sheet with the columns dataset, factor, kind and path.", "DATASETS"
)
MOTIFS_SHEET = o.make_argument(
    Path,
    "A sheet of motifs or trained models, with the columns path and factor.",
    "[MOTIFS_SHEET]",
    default=None,
)
GENOME = o.make_option(
    Path,
    "For peaks whose row names no genome.",
    "--genome",
    "-g",
    metavar="FILE",
    panel=o.Panel.INPUT,
)
SCHEDULER = o.make_option(
    str, "Run the tasks on this Dask scheduler.", metavar="ADDRESS", panel=o.Panel.RUNNING
)
THREADS = o.make_option(
    int,
    "The local cores (all), or with a scheduler the threads of a task (1).",
    metavar="N",
    panel=o.Panel.RUNNING,
)


@o.declare_command(
    "run",
    datasets=DATASETS,
    motifs=MOTIFS_SHEET,
    output=o.STUDY_DIRECTORY,
    discover=o.make_switch("Learn motifs from each dataset's training split.", "--discover"),
    count=o.make_option(
        int,
        "The maximum number of motifs to discover in each dataset.",
        metavar="N",
        default=constants.MOTIF_COUNT,
    ),
    genome=GENOME,
    approved=o.make_switch(
        "Skip the datasets marked no, and do not rank on rejected experiments.", "--approved"
    ),
    split=o.make_option(
        Literal["needed", "always"],
        "Use a dataset's test split where a motif was learned from it, or always.",
        default=constants.STUDY_SPLIT,
    ),
    catalogue=o.make_option(
        str, "Motifs that are known artifacts.", metavar="MOTIFS", panel=o.Panel.MOTIFS
    ),
    exempt=o.make_option(
        list[str],
        "A factor whose motifs may resemble artifacts. Repeatable.",
        metavar="FACTOR",
        panel=o.Panel.MOTIFS,
    ),
    known=o.make_option(
        str,
        "Name each motif after the nearest of these; none skips that.",
        metavar="MOTIFS",
        panel=o.Panel.MOTIFS,
        default=constants.KNOWN_MOTIFS,
    ),
    top=o.make_option(
        int,
        "Use the N strongest peaks.",
        metavar="N",
        panel=o.Panel.REGIONS,
        default=constants.PEAK_COUNT,
    ),
    sample=o.make_shared_option(int, "sample", "N", panel=o.Panel.INPUT, default=constants.SAMPLE),
    skip_missing=o.SKIP_MISSING,
    seed=o.SEED,
    scheduler=SCHEDULER,
    threads=THREADS,
)
def run_study(known: str, **arguments: Any) -> None:
    """Discover, test and rank every factor's motifs, and suggest which experiments to approve.

    It prints the best motifs. Open DIR/index.html to browse all results.

    Example:
    motifscan study example demo
    motifscan study run demo/datasets.csv --discover -o results
    """
    study = ms.study.run(known=None if known == "none" else known, **arguments)
    ms.write_table(study.best)


@o.declare_command(
    "models",
    datasets=DATASETS,
    motifs=MOTIFS_SHEET,
    output=o.STUDY_DIRECTORY,
    genome=GENOME,
    models=o.make_option(
        list[str],
        "pwm, svm, forest or neural. Repeatable. By default pwm and svm.",
        "--model",
        metavar="NAME",
    ),
    sizes=o.make_option(
        list[int],
        "Train on the N strongest peaks; 0 is all. Repeatable. By default 1000 and 0.",
        "--size",
        metavar="N",
        panel=o.Panel.REGIONS,
    ),
    widths=o.make_option(
        list[int],
        "The bases around each summit; 0 is the whole peak. Repeatable. By default 100.",
        "--width",
        metavar="W",
        panel=o.Panel.REGIONS,
    ),
    kernels=o.make_option(
        list[str],
        "linear (the default), or a kernel of LS-GKM. Repeatable.",
        "--kernel",
        metavar="NAME",
    ),
    pretrained=o.make_option(str, "Also fine-tune this Hugging Face model.", metavar="NAME_OR_DIR"),
    trust_remote_code=o.make_switch("Let that model run code of its own.", "--trust-remote-code"),
    save_svms=o.make_extra_output(
        "Also write each dataset's best SVM, with an index.", "--save-svms", metavar="DIR"
    ),
    pool=o.make_option(
        Path,
        "Regions to draw biological negatives from. By default the genome.",
        metavar="FILE",
        panel=o.Panel.INPUT,
    ),
    test_chromosomes=o.make_option(
        str,
        "The chromosomes to hold out, separated by commas.",
        metavar="NAMES",
        panel=o.Panel.REGIONS,
        default=constants.TEST_CHROMOSOMES,
    ),
    skip_missing=o.SKIP_MISSING,
    seed=o.SEED,
    scheduler=SCHEDULER,
    threads=THREADS,
)
def compare_models(**arguments: Any) -> None:
    """Compare kinds of model over training sizes, widths, kernels and negatives.

    The motifs of a sheet are tested as they are, as further PWMs.

    Example:
    motifscan study example demo
    motifscan study models demo/datasets.csv --size 50 -o results
    """
    ms.write_table(ms.study.models(**arguments).table("models"))


@o.declare_command(
    "rank",
    metrics=o.make_argument(Path, "A table with motif, dataset, metric and value.", "METRICS"),
    ignore_gaps=o.make_switch(
        "Average whatever ranks a motif has, as Codebook did.", "--ignore-gaps"
    ),
    output=o.TABLE,
)
def rank_motifs(output: Path | None, **arguments: Any) -> None:
    r"""Rank the motifs of any table of metrics.

    Example:
    printf 'motif,dataset,metric,value\na,chip,auroc,0.8\nb,chip,auroc,0.9\n' > metrics.csv
    motifscan study rank metrics.csv
    """
    ms.write_table(ms.study.rank(**arguments), output)


@o.declare_command("example", output=o.make_argument(Path, "A new directory.", "DIR"), seed=o.SEED)
def simulate_study(**arguments: Any) -> None:
    """Simulate a small study: its data, its motifs and both sheets.

    Example:
    motifscan study example demo
    """
    ms.study.example(**arguments)
