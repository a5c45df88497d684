"""The examples of the manual and of --help run, and the manual shows their output."""

import re
import textwrap

import manual
import pytest
import references

HELP_TEXTS = dict(references.iterate_help_texts())


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_manual_page_matches_example_output(page, tmp_path):
    assert manual.render_page(page, tmp_path) == page.read_text(), "run scripts/manual.py"


@pytest.mark.parametrize(
    "command",
    [pytest.param(name, marks=[pytest.mark.neural] * ("neural" in name)) for name in HELP_TEXTS],
)
def test_help_has_no_raw_types_and_its_example_runs(command, tmp_path):
    assert not re.search(r"\{[A-Z]|[{}]\.\.\.|<list|<str|<path", HELP_TEXTS[command])
    assert "-q, --quiet" in HELP_TEXTS[command]
    example = textwrap.dedent(re.search(r"^Example:\n((?:  .*\n)+)", HELP_TEXTS[command], re.M)[1])
    assert f"motifscan {command} " in example
    manual.run_example("sh", example, tmp_path)
