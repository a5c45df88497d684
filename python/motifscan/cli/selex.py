from pathlib import Path
from typing import Any

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "qc",
    reads=o.READS,
    output=o.TABLE,
    report=o.REPORT,
    oligos=o.make_extra_output("Also write the most frequent reads."),
    expect=o.make_option(str, "The 8-mer that should come first.", metavar="KMER"),
    seed_words=o.make_option(
        list[str],
        "An IUPAC pattern that true oligos contain. Repeatable. By default the core of the best 8-mer.",
        "--seed-word",
        metavar="WORD",
    ),
    top=o.make_option(
        int,
        "How many of the most frequent reads to look at.",
        metavar="N",
        default=constants.TOP_READS,
    ),
    threads=o.THREADS,
)
def check_selex(output: Path | None, **arguments: Any) -> None:
    """Composition, biased 8-mers, false oligos and over-selection, cycle by cycle.

    Example:
    motifscan study example demo
    motifscan selex qc demo/GATA3.cycle*.fa.gz --expect AGATAAGA
    """
    ms.write_table(ms.selex.qc(**arguments), output)
