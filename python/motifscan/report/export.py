"""Reproducible serialization of figures."""

import io
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CREATOR = "motifscan"


def save_figures(
    figures: Iterable[Figure], format: str, *, dpi: int | None = None, truetype: bool = False
) -> bytes:
    """Return one figure as SVG or PNG, or any number as the pages of a PDF."""
    import matplotlib

    buffer = io.BytesIO()
    # A fixed salt and no date make the output reproducible.
    with matplotlib.rc_context(
        {"svg.hashsalt": "motifscan", "pdf.fonttype": 42 if truetype else 3}
    ):
        if format == "pdf":
            from matplotlib.backends.backend_pdf import PdfPages

            with PdfPages(buffer, metadata={"CreationDate": None, "Creator": CREATOR}) as pages:
                for figure in figures:
                    pages.savefig(figure, dpi=dpi)
        else:
            (figure,) = figures
            metadata = {"Date": None} if format == "svg" else {"Software": CREATOR}
            figure.savefig(buffer, format=format, dpi=dpi, metadata=metadata)
    return buffer.getvalue()
