"""Docstrings and annotations of the public functions, and their agreement with the commands."""

import doctest
import inspect
import re
import typing

import numpy as np
import polars as pl
import public
import pytest

import motifscan as ms

CALLABLES = public.list_callables()
FUNCTIONS = {name: value for name, value in CALLABLES.items() if inspect.isfunction(value)}
COMMANDS = public.list_commands()
# Functions named differently from their command, and options that commands do not pass on.
FUNCTION_NAMES = {
    "motifs": "read_motifs",
    "sequences": "read_sequences",
    "background": "read_background",
}
COMMAND_ONLY_OPTIONS = {
    "output",
    "format",
    "quiet",
    "more",
    "test",
    "test_negatives",
    "aliens",
    "save",
}


def mark_neural(names):
    return [pytest.param(n, marks=pytest.mark.neural) if "neural" in n else n for n in names]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_describes_every_parameter(name):
    function = FUNCTIONS[name]
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert re.search(rf"(?m)^{parameter.name} : .+\n    \S", function.__doc__), parameter
    assert ">>>" in function.__doc__
    assert "{columns}" not in function.__doc__


@pytest.mark.filterwarnings("ignore::motifscan.errors.MotifscanWarning")
@pytest.mark.parametrize("name", mark_neural(CALLABLES))
def test_docstring_examples_match_their_output(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = CALLABLES[name]
    text = f"{value.__doc__}\n\n{value.__init__.__doc__ if inspect.isclass(value) else ''}"
    example = doctest.DocTestParser().get_doctest(text, {"ms": ms, "pl": pl, "np": np}, name, "", 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_get_type_hints_resolves_every_annotation(name):
    function = FUNCTIONS[name]
    expected = {*inspect.signature(function).parameters, "return"}
    assert set(typing.get_type_hints(function)) == expected


@pytest.mark.parametrize("command_name", COMMANDS)
def test_command_options_match_function_keywords_and_defaults(command_name):
    function = FUNCTIONS[FUNCTION_NAMES.get(command_name, command_name.replace(" ", "."))]
    keywords = inspect.signature(function).parameters
    options = [p for p in COMMANDS[command_name].params if p.param_type_name == "option"]
    options = [option for option in options if option.name not in COMMAND_ONLY_OPTIONS]
    assert {option.name for option in options} <= set(keywords)
    actual = {o.name: o.default for o in options if not o.required and o.name != "id"}
    expected = {name: keywords[name].default for name in actual}
    assert actual == expected
