from pathlib import Path
from typing import Any

import motifscan as ms

from . import options as o


@o.declare_command(
    "logo",
    motifs=o.MOTIFS,
    output=o.OUTPUT,
    format=o.make_format("svg", "png", "pdf"),
    **o.SELECTION,
    **o.EDITS,
)
def draw_logos(output: Path | None, **arguments: Any) -> None:
    """They go in one file, or in a file each if --output is a directory.

    Example:
    motifscan logo jaspar:CTCF -o ctcf.svg
    """
    ms.logo(output=output or "-", **arguments)
