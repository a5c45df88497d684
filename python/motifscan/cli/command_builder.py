"""Build typer commands and their help from `CommandSpec` declarations."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .execution import run_command
from .options import QUIET, CommandSpec, Panel


def build_callback(spec: CommandSpec, command_name: str) -> Callable[..., None]:
    """Return a function whose signature declares the parameters of `spec`, and --quiet, to typer."""

    def callback(context: typer.Context, quiet: bool, **arguments: Any) -> None:
        options = {p.name: p for p in context.command.params if p.param_type_name == "option"}
        run_command(spec, command_name, arguments, options, quiet)

    kind = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("context", kind, annotation=typer.Context)]
    for name, parameter in (spec.parameters | {"quiet": QUIET}).items():
        annotation: Any = Annotated[parameter.annotation, parameter.typer_info]
        parameters.append(
            inspect.Parameter(name, kind, default=parameter.default, annotation=annotation)
        )
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


class Command(TyperCommand):
    """A command whose help shows the example first, and then the options by panel."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(p.metavar for p in self._get_arguments() if p.metavar), "[OPTIONS]"]

    def _get_arguments(self) -> list[Any]:
        return [p for p in self.params if p.param_type_name == "argument" and p.metavar]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        description, _, example = inspect.cleandoc(self.help or "").partition("Example:\n")
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(description.strip())
        formatter.write(f"\nExample:\n{textwrap.indent(textwrap.dedent(example), '  ')}\n")

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {
            "Arguments": [(p.metavar, p.help) for p in self._get_arguments()],
            **{panel: [] for panel in Panel},
        }
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "option" and (record := parameter.get_help_record(ctx)):
                panels[getattr(parameter, "rich_help_panel", None) or Panel.RUNNING].append(record)
        for heading, records in panels.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=24)
