"""Analysis results and their self-contained HTML reports."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from string.templatelib import Template

import polars as pl

from ..errors import get_run_warnings
from ..files.output import Destination, write_bytes
from ..motifs.svg import GLYPH_DEFS
from ..runtime import provenance
from .markup import Html, render_html
from .sections import Section

type ReportTarget = str | os.PathLike[str] | Report | None


@dataclass(frozen=True)
class Result:
    """The frames of one analysis, and the sections that show them."""

    title: str
    conclusion: str
    table: pl.DataFrame
    """The return value of the analysis function."""
    sections: Callable[[], Iterable[Section]]
    """Rendered on demand."""
    frames: Callable[[], Mapping[str, pl.DataFrame]] = field(default=dict)
    """The data of the figures, such as curves, computed on demand."""
    warnings: Sequence[str] = ()
    """The warnings of the analysis, once it is in a `Report`."""

    def __getstate__(self) -> dict[str, object]:
        """Evaluate the callbacks, which are often closures."""
        sections, frames = list(self.sections()), dict(self.frames())
        return vars(self) | {"sections": partial(list, sections), "frames": partial(dict, frames)}

    def write_report(self, report: ReportTarget) -> pl.DataFrame:
        """Add the result to a `Report`, or write it to a path. Return `table`."""
        if isinstance(report, Report):
            report.results.append(replace(self, warnings=get_run_warnings()))
        elif report is not None:
            write_html_report(report, self.title, self.conclusion, self.sections())
        return self.table


class Report:
    """An HTML report of several analyses. Pass it to each as `report`.

    Parameters
    ----------
    title : str
        The report's heading.

    Attributes
    ----------
    results : list of Result
        Each has the analysis's `table`, `conclusion`, `warnings`, `frames()` and `sections()`.

    Examples
    --------
    >>> page = ms.Report("TP73")
    >>> _ = ms.evaluate("jaspar:TP73,FOS", "example:tp73", genome="example:genome", report=page)
    >>> _ = ms.quality("jaspar:TP73", "example:tp73", report=page)
    >>> page.write("tp73.html")
    >>> list(page.results[0].frames())
    ['curves', 'sets']
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.results: list[Result] = []

    def write(self, output: Destination) -> None:
        """Write the sections of all results, in order."""
        sections: list[Section] = []
        for result in self.results:
            header = _render_header(result.title, result.conclusion, result.warnings)
            sections.append(Section().add_html(header))
            sections += result.sections()
        write_html_report(output, self.title, "", sections)


def write_html_report(
    output: Destination, title: str, conclusion: str, sections: Iterable[Section]
) -> None:
    style, script = (read_asset(Path(__file__).with_name(f"page.{kind}")) for kind in ("css", "js"))
    # Building the sections can raise further warnings.
    body = [section.to_html() for section in sections]
    document = render_html(
        t'<!doctype html><html lang="en"><meta charset="utf-8">'
        t'<meta name="viewport" content="width=device-width, initial-scale=1">'
        t"<title>{title}</title><style>{style}</style>"
        t'<svg width="0" height="0" style="position:absolute">{Html(GLYPH_DEFS)}</svg>'
        t"{_render_header(title, conclusion, get_run_warnings())}{body}"
        t"<footer>{_format_provenance()}</footer><script>{script}</script></html>\n"
    )
    write_bytes(document.encode(), output)


def read_asset(path: Path) -> Html:
    return Html(path.read_text(encoding="utf-8"))


def _format_provenance() -> str:
    record = provenance.get_current_record()
    options = ", ".join(f"{name} = {value}" for name, value in record.get("options", {}).items())
    call = f"{record['command']}: {options}" if "command" in record else ""
    parts = [f"motifscan {record['version']}", call, *record.get("databases", [])]
    return " · ".join(filter(None, parts))


def _render_header(title: str, conclusion: str, warnings: Iterable[str]) -> Template:
    paragraphs = [t'<p class="conclusion">{line}</p>' for line in conclusion.splitlines()]
    paragraphs += [t'<p class="warning"><b>Warning:</b> {message}</p>' for message in warnings]
    return t"<h1>{title}</h1>{paragraphs}"


def format_motif_label(motif: str, name: str | None) -> str:
    """Format a motif's name and identifier for use in a sentence."""
    return f"{name} ({motif})" if name and name != motif else motif


def split_curves(curves: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Split a long frame of curves by motif label."""
    parts = curves.group_by("motif", "name", maintain_order=True)
    return {format_motif_label(motif, name): part for (motif, name), part in parts}
