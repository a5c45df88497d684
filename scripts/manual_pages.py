"""MkDocs hooks: the front page from the README, and the Python reference from the package."""

import re
from pathlib import Path

import references
from mkdocs.structure.files import File

README = Path(__file__).parents[1] / "README.md"


def on_files(files, config):
    text = README.read_text(encoding="utf-8").replace("](docs/", "](")
    # Files outside docs/ are not part of the site.
    text = re.sub(r"\[([^]]+)\]\((python/|CHANGELOG|licences/)[^)]*\)", r"\1", text)
    files.append(File.generated(config, "index.md", content=text))


def on_page_markdown(markdown, page, **_):
    return markdown + references.render_docstrings() if page.file.src_uri == "api.md" else markdown
