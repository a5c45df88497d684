"""Generate the reference sections of the manual from the package."""

import inspect

import public
import typer

from motifscan.cli import app
from motifscan.sequences.formats.layouts import LAYOUTS


def iterate_help_texts(command=None, name="motifscan", parent=None):
    """Yield the name and help text of each command."""
    command = command or typer.main.get_command(app)
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=100)
    if not hasattr(command, "list_commands"):
        yield context.command_path.partition(" ")[2], command.get_help(context)
        return
    for child in command.list_commands(context):
        yield from iterate_help_texts(command.get_command(context, child), child, context)


def render_commands():
    texts = dict(iterate_help_texts())
    links = " · ".join(f"[{name}](#{name.replace(' ', '-')})" for name in texts)
    return links + "\n" + "".join(_format_section(name, text) for name, text in texts.items())


def render_layouts():
    rows = (
        f"| `{layout.name}` | {layout.description} | {layout.base} | {', '.join(layout.suffixes)} |\n"
        for layout in sorted(LAYOUTS.values(), key=lambda layout: layout.name.lower())
    )
    return "| Layout | Files | First base | Suffixes |\n|---|---|---|---|\n" + "".join(rows)


def render_docstrings():
    """Render the runtime docstrings, which `public_api` completes at import."""
    sections = []
    for name, value in public.list_callables().items():
        texts = [value.__doc__, vars(value).get("__init__", value).__doc__]
        distinct = dict.fromkeys(inspect.cleandoc(text) for text in texts if text)
        sections.append(_format_section(name, "\n\n".join(distinct)))
    return "".join(sections)


def _format_section(name, text):
    return f"\n## {name}\n\n```text\n{text}\n```\n"
