"""Report sections with aligned logos."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl

from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..motifs.svg import render_aligned_logos
from ..report.page import format_motif_label
from ..report.sections import Section

_MAX_QUERIES, _MAX_MATCHES, _MAX_CLUSTERS, _MAX_MEMBERS = 200, 10, 400, 40


def _add_alignment(
    section: Section, reference: Motif, shift: int, rows: pl.DataFrame, motifs: Motifs
) -> Section:
    """Add a table that aligns the `motif` of each row under `reference`, offset by `shift`."""
    aligned = [
        (motifs[label].reverse_complement() if strand == "-" else motifs[label], offset)
        for label, offset, strand in rows.select("motif", "shift", "strand").rows()
    ]
    first_row = pl.DataFrame(
        {"motif": [reference.id], "name": [reference.name or None]},
        rows.select("motif", "name").schema,
    )
    table = pl.concat([first_row, rows], how="diagonal")
    return section.add_table(
        table,
        images={
            "name": render_aligned_logos(
                [(m.to_logo(), s) for m, s in [(reference, shift), *aligned]]
            )
        },
        sortable=False,
    )


def build_match_sections(
    table: pl.DataFrame, queries: Motifs, targets: Motifs, descriptions: Mapping[str, str]
) -> Iterator[Section]:
    ranked = table.sort("similarity", descending=True, maintain_order=True)
    by_query = ranked.group_by("motif_a").head(_MAX_MATCHES).partition_by("motif_a", as_dict=True)
    matched = [query for query in queries if (query.id,) in by_query]
    for query in matched[:_MAX_QUERIES]:
        rows = by_query[query.id,].drop("motif_a", "name_a")
        rows = rows.rename({"motif_b": "motif", "name_b": "name"})
        is_unmatched = "qvalue" in rows and not (rows["qvalue"] < 0.05).any()
        note = "Nothing matches it (q < 0.05). These are the nearest." if is_unmatched else ""
        section = Section(format_motif_label(query.id, query.name), note)
        yield _add_alignment(section, query, 0, rows, targets)
    note = f"These are the first {_MAX_QUERIES} of {len(matched):,} queries." * (
        len(matched) > _MAX_QUERIES
    )
    yield Section("", note).add_legend(
        {name: descriptions[name] for name in table.columns if name[-2:] not in ("_a", "_b")}
    )


def build_cluster_sections(
    table: pl.DataFrame,
    motifs: Motifs,
    merge_cluster: Callable[[str], tuple[Motif, int]],
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    clusters = table.filter(pl.len().over("cluster") > 1).partition_by("cluster")
    for rows in clusters[:_MAX_CLUSTERS]:
        name = rows["cluster"][0]
        motif, shift = merge_cluster(name)
        note = f"The {_MAX_MEMBERS} most typical are shown." if len(rows) > _MAX_MEMBERS else ""
        section = Section(f"{name}: {len(rows):,} motifs", note)
        members = rows.drop("cluster", "representative").head(_MAX_MEMBERS)
        yield _add_alignment(section, motif.replace(id="merged"), shift, members, motifs)
    note = f"These are the {_MAX_CLUSTERS} largest of {len(clusters):,} clusters."
    section = Section("", note if len(clusters) > _MAX_CLUSTERS else "")
    yield section.add_legend(
        {name: descriptions[name] for name in ("similarity", "shift", "strand")}
    )
    if len(singletons := table.filter(pl.len().over("cluster") == 1)):
        yield Section("Motifs that are like no other").add_table(
            singletons.select("motif", "name", "cluster"), motifs
        )
