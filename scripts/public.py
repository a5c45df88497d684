"""List the public functions, classes and commands."""

import inspect

import typer

import motifscan as ms
from motifscan.cli import app


def list_callables():
    members = {name: getattr(ms, name) for name in ms.__all__}
    for module in [name for name, value in members.items() if inspect.ismodule(value)]:
        members |= {
            f"{module}.{name}": getattr(members[module], name) for name in members[module].__all__
        }
    return {name: value for name, value in members.items() if callable(value)}


def list_commands(command=None, path=()):
    """Return the leaf commands by full name, such as "study run"."""
    command = command or typer.main.get_command(app)
    if not hasattr(command, "list_commands"):
        return {" ".join(path): command}
    children = (
        list_commands(command.get_command(None, n), (*path, n)) for n in command.list_commands(None)
    )
    return {name: leaf for child in children for name, leaf in child.items()}
