"""The labels and number formats of table columns."""

from dataclasses import dataclass

from .markup import Html, render_html


@dataclass(frozen=True)
class Column:
    label: str | None = None
    """The header text. The default is the column name."""
    number_format: str = ".3f"
    scientific_below: float = 0.01
    """Nonzero values of smaller magnitude get two significant digits."""
    wrap_after: str = ""
    """A character after which a line of text may break."""

    def format_value(self, value: object) -> str:
        if isinstance(value, str) and self.wrap_after:
            return allow_line_breaks(value, self.wrap_after)
        if not isinstance(value, float):
            return "" if value is None else str(value)
        if abs(value) >= 1e6 or 0 < abs(value) < self.scientific_below:
            return f"{value:.2g}"
        return format(value, ".1f" if abs(value) >= 100 else self.number_format)


_ONE_DECIMAL = Column(number_format=".1f", scientific_below=0)
_FIXED_POINT = Column(scientific_below=0)  # For columns in which a small value is effectively 0.
# A column name has one meaning in all tables. Columns that are not declared use `Column()`.
COLUMN_STYLES = {
    "cluster": Column(wrap_after="/"),
    **dict.fromkeys(["z", "fold", "tested_fold", "central_z", "signal_z"], _ONE_DECIMAL),
    **dict.fromkeys(["rank_score", "log10_qvalue"], _ONE_DECIMAL),
    **dict.fromkeys(["marginal_z", "replicate_t", "loading"], _ONE_DECIMAL),
    **dict.fromkeys(["log10_pvalue", "log10_evalue", "log10_pvalue_ratio"], _ONE_DECIMAL),
    **dict.fromkeys(["percent_positives", "percent_negatives", "percent_central"], _ONE_DECIMAL),
    **dict.fromkeys(["similarity", "pauprc", "pauprc_a", "pauprc_b", "pauprc_joint"], _FIXED_POINT),
}


def allow_line_breaks(text: str, separator: str) -> Html:
    return Html(render_html(text).replace(separator, f"{separator}<wbr>"))
