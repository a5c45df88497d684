from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "rebuild",
    sites=o.make_argument(
        Path,
        "FASTA with one site per record, best with flanks; or a motif file with sites.",
        "SITES",
    ),
    more=o.EXTRA_SETS,
    sequences=o.SEQUENCE_SETS,
    output=o.TABLE,
    report=o.REPORT,
    save=o.make_extra_output("Also write the matrices, best first."),
    widths=o.make_option(
        list[int], "A width to try. Repeatable. By default 8, 10 ... 30.", "--width", metavar="W"
    ),
    orders=o.make_option(
        list[int],
        "The background's Markov order. Repeatable. By default 0 and 1.",
        "--order",
        metavar="M",
    ),
    background=o.make_option(
        str, "A background model, or sequences. By default the first set.", metavar="FILE"
    ),
    select=o.SELECT,
    seed=o.SEED,
    threads=o.THREADS,
)
def rebuild_matrix(
    sequences: list[Path], more: list[Path] | None, output: Path | None, **arguments: Any
) -> None:
    r"""Example:
    motifscan scan jaspar:TP73 example:tp73 --matched | awk 'NR > 1 { print ">" NR "\n" $9 }' > sites.fa
    motifscan rebuild sites.fa --sequences example:tp73 --width 12 --width 16
    """
    table = ms.rebuild(sequences=[*sequences, *(more or ())], **arguments)
    ms.write_table(table, output)
