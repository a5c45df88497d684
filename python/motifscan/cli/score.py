from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "score",
    motifs=o.MODEL_LIST,
    sequences=o.SEQUENCES,
    output=o.make_output(
        "A table (.tsv, .csv, .parquet), or a matrix of sequences by motifs (.h5ad, .mtx), "
        "which is sparse with --method count. By default, standard output."
    ),
    wide=o.make_switch("Give the table a column for each motif.", "--wide", panel=o.Panel.OUTPUT),
    method=o.METHOD,
    combine=o.COMBINE,
    combine_method=o.COMBINE_METHOD,
    skip_masked=o.SKIP_MASKED,
    **o.SELECTION,
    **o.CUTOFF,
    **o.WEIGHTS,
    **o.REGIONS,
    threads=o.THREADS,
)
def score_sequences(output: Path | None, wide: bool, **arguments: Any) -> None:
    """Example:
    motifscan score jaspar:TP73,FOS example:tp73 -o scores.tsv
    """
    from ..files.output import TABLE_FORMATS, choose_format
    from ..scoring.matrices import is_matrix_file

    if is_matrix_file(output):
        ms.score_matrix(output=output, **arguments)
        return
    choose_format(output, None, TABLE_FORMATS, "tsv")
    ms.write_table(ms.score_batches(wide=wide, **arguments), output, threads=arguments["threads"])
