"""HTML escaping and column formats."""

import polars as pl
import pytest

from motifscan.report.columns import COLUMN_STYLES, Column
from motifscan.report.markup import Html, render_html
from motifscan.report.sections import Section


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (t'<a title="{'"<&'}">', '<a title="&quot;&lt;&amp;">'),
        (t"<p>{Html('<br>')}</p>", "<p><br></p>"),
        (t"{[t'<b>{"<"}</b>', '>']}", "<b>&lt;</b>&gt;"),
        (t"{0.25:.1%} {'<'!r}", "25.0% &#x27;&lt;&#x27;"),
    ],
)
def test_render_html_escapes_untrusted_values(template, expected):
    actual = render_html(template)
    assert actual == expected


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("z", 0.004, "0.0"),
        ("zeta", 0.25, "0.250"),
        ("similarity", 0.0004, "0.000"),
        ("qvalue", 0.0004, "0.0004"),
        ("score", 123.456, "123.5"),
        ("fold", 2e6, "2e+06"),
        ("cluster", "A/<B", "A/<wbr>&lt;B"),
    ],
)
def test_table_uses_declared_format(name, value, expected):
    actual = Section().add_table(pl.DataFrame({name: [value]})).to_html()
    assert f">{expected}</td>" in actual


def test_table_uses_declared_label_in_header_and_legend(monkeypatch):
    monkeypatch.setitem(COLUMN_STYLES, "gc", Column(label="GC <%>"))
    actual = (
        Section().add_table(pl.DataFrame({"gc": [1]}), descriptions={"gc": "content"}).to_html()
    )
    assert ">GC &lt;%&gt;</th>" in actual
    assert "<dt>GC &lt;%&gt;</dt>" in actual
