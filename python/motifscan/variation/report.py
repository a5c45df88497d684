"""The report of `variants`, with the strongest effects accumulated over batches."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ..alphabet import COMPLEMENT
from ..motifs.collection import Motifs
from ..motifs.svg import render_allele_logo
from ..report.page import Result, format_motif_label
from ..report.sections import Section
from ..sequences.collection import Sequences
from .effects import STRENGTH
from .qvalues import MAX_QVALUE

_MAX_ROWS = 50
_REPORT_COLUMNS = (
    "variant", "id", "gene", "distance", "motif", "name",
    "effect", "effect_size", "qvalue", "change",
)  # fmt: skip
_MARGIN = 3


class TopVariants:
    def __init__(self, alleles: pl.DataFrame, contexts: Sequences) -> None:
        self._alleles, self._contexts = alleles, contexts
        self._rows: list[pl.DataFrame] = []
        self._min_pvalues: list[pl.DataFrame] = []

    def add_rows(self, rows: pl.DataFrame) -> None:
        changed = rows.filter(pl.col("effect") != "neither")
        self._min_pvalues.append(changed.group_by("context").agg(pl.col("change_pvalue").min()))
        rows = pl.concat([*self._rows, rows]).sort(STRENGTH, descending=True, maintain_order=True)
        self._rows = [rows.filter(pl.col("context").is_first_distinct()).head(_MAX_ROWS)]

    def build_result(
        self, name: str, motifs: Motifs, descriptions: Mapping[str, str], qvalue: pl.Expr
    ) -> Result:
        rows = self._rows[0].with_columns(qvalue)
        significant_count = len(pl.concat(self._min_pvalues).filter(qvalue < MAX_QVALUE))
        conclusion = (
            f"{significant_count:,} of {len(self._alleles):,} alleles make or break a site "
            f"significantly (q < {MAX_QVALUE})."
        ) * bool(motifs)
        if len(rows):
            best = rows.row(0, named=True)
            conclusion += (
                f" The strongest change is that of {format_motif_label(best['motif'], best['name'])} "
                f"at {best['variant']}"
            )
            is_significant = best["qvalue"] is None or best["qvalue"] < MAX_QVALUE
            conclusion += "." if is_significant else ", which is not significant."
        table = rows.select(
            column for column in _REPORT_COLUMNS if column in rows and rows[column].count()
        )

        def build_sections() -> Iterator[Section]:
            description = (
                "Each is shown with its strongest motif. The alleles are written under the logo as the motif reads "
                "them, the reference first. With a whole database, most random variants change some site."
            )
            if len(rows):
                images = [self._render_alleles(row, motifs) for row in rows.iter_rows(named=True)]
                yield Section("The leading variants", description).add_table(
                    table, descriptions=descriptions, images={"motif": images}
                )

        return Result(
            f"Sites changed by the variants of {name}", conclusion.strip(), table, build_sections
        )

    def _render_alleles(self, row: Mapping[str, Any], motifs: Motifs) -> str:
        """Render both alleles under the logo, at the higher-scoring of their two sites."""
        prefix = "ref" if (row["change"] or 0) <= 0 and row["ref_start"] is not None else "alt"
        if row[f"{prefix}_start"] is None:
            return ""
        allele = self._alleles.filter(context=row["context"]).row(0, named=True)
        motif, context = motifs[row["motif"]], self._contexts[row["context"]].upper()
        first, width = allele["first"], motif.width + 2 * _MARGIN
        start = row[f"{prefix}_start"] - allele["origin"] - _MARGIN
        allele_bases = context[first : allele["last"]], allele["inserted"]
        lines = []
        for bases in allele_bases:
            # Lower case marks the variant bases.
            text = " " * _MARGIN + context[:first] + bases.lower() + context[allele["last"] :]
            line = text[start + _MARGIN :][:width].ljust(width)
            lines.append(
                line[::-1].translate(COMPLEMENT) if row[f"{prefix}_strand"] == "-" else line
            )
        return render_allele_logo(motif.to_logo(), lines, _MARGIN)
