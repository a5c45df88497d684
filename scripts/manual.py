"""Run the manual's examples, and update the output that its pages show.

    python scripts/manual.py [PAGE...]

Each `sh` and `python` block of a page is run, in order. A comment says what follows it:

    <!-- show SOURCE [ROWS] [COLUMN...] -->   a `text` block: stdout, stderr or a file
    <!-- picture FILE -->                     an image: that file, or the top of that page
    <!-- generated NAME -->                   text from the package, up to <!-- end -->
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import references

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DIRECTIVE = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```$"
    r"|^<!-- show (?P<show>[^\n]*) -->\n```text\n.*?^```$"
    r"|^<!-- picture (?P<picture>\S+) -->\n!\[[^]]*\]\((?P<image>[^)]*)\)"
    r"|^<!-- generated (?P<generated>\w+) -->\n.*?^<!-- end -->",
    re.MULTILINE | re.DOTALL,
)
DEFAULT_ROW_COUNT = 4


def run_example(language, code, directory):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    program = ["bash", "-e", "-o", "pipefail"] if language == "sh" else [sys.executable]
    process = subprocess.run(
        [*program, "-c", code],
        cwd=directory,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if process.returncode or "not scored" in process.stderr:
        raise RuntimeError(f"{code}\n{process.stderr}")
    return process


def render_page(page, directory, update_images=False):
    """Run the examples of `page`, and return its text with their current output."""
    processes = []

    def render_directive(match):
        if match["language"]:
            processes.append(run_example(match["language"], match["code"], directory))
        elif match["show"]:
            source, *selection = match["show"].split()
            streams = {"stdout": processes[-1].stdout, "stderr": processes[-1].stderr}
            text = streams[source] if source in streams else (directory / source).read_text()
            return f"<!-- show {match['show']} -->\n```text\n{format_excerpt(text, selection)}\n```"
        elif match["generated"]:
            text = getattr(references, f"render_{match['generated']}")().strip()
            return f"<!-- generated {match['generated']} -->\n{text}\n<!-- end -->"
        elif update_images:
            save_image(directory / match["picture"], page.parent / match["image"])
        elif not (directory / match["picture"]).exists():
            raise RuntimeError(f"{match['picture']} was not written")
        return match[0]

    return DIRECTIVE.sub(render_directive, page.read_text())


def format_excerpt(text, selection):
    """Return the first lines of `text`. Align the columns of a table and round its numbers."""
    row_count = int(selection.pop(0)) if selection and selection[0].isdigit() else None
    lines = text.rstrip("\n").split("\n")
    if "\t" not in lines[0]:
        return "\n".join(lines[:row_count])
    header, *rows = (line.split("\t") for line in lines[: 1 + (row_count or DEFAULT_ROW_COUNT)])
    columns = [header.index(name) for name in selection] or range(len(header))
    cells = [[round_cell(row[column]) for column in columns] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


def round_cell(cell):
    if not re.fullmatch(r"-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)", cell):
        return cell
    return f"{float(cell):.0f}" if 100 <= abs(float(cell)) < 1e6 else f"{float(cell):.3g}"


def save_image(source, image):
    image.parent.mkdir(exist_ok=True)
    if source.suffix != ".html":
        shutil.copy(source, image)
        return
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--hide-scrollbars",
        "--window-size=1150,900",
    ]
    subprocess.run(
        [*browser, f"--screenshot={image}", source.as_uri()], check=True, capture_output=True
    )


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as directory:
            page.write_text(render_page(page, Path(directory), update_images=True))
