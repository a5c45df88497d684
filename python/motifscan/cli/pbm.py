from pathlib import Path
from typing import Any, Literal

import motifscan as ms

from .. import constants
from . import options as o


@o.declare_command(
    "normalize",
    arrays=o.ARRAYS,
    output=o.TABLE,
    method=o.make_option(
        Literal["sd", "qnzs", "sdqn"],
        "Spatial detrending; standard scores of quantiles; or detrending, then quantiles.",
        default=constants.NORMALIZATION,
    ),
)
def normalize_arrays(output: Path | None, **arguments: Any) -> None:
    r"""Normalise arrays into one table, which every command for arrays reads.

    Example:
    printf 'sequence,signal,row,col\nACGTACGT,120,1,1\nTTGACAGG,4500,1,2\n' > spots.csv
    motifscan pbm normalize spots.csv
    """
    ms.write_table(ms.pbm.normalize(**arguments), output)
