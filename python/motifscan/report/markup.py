"""HTML rendering from t-strings, with escaping by default."""

from html import escape
from string.templatelib import Interpolation, Template, convert


class Html(str):
    """Trusted markup, which `render_html` does not escape. Never wrap user input in it."""


def render_html(value: object) -> Html:
    """Render a t-string or a list of values, escaping every value that is not `Html`."""
    return Html(_render_value(value))


def _render_value(value: object) -> str:
    if isinstance(value, Html):
        return value
    if isinstance(value, Template):
        return "".join([part if isinstance(part, str) else _render_value(part) for part in value])
    if isinstance(value, Interpolation):
        item = convert(value.value, value.conversion)
        return _render_value(format(item, value.format_spec) if value.format_spec else item)
    return "".join(map(_render_value, value)) if isinstance(value, list) else escape(str(value))
