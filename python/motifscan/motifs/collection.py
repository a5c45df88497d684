"""An ordered collection of motifs with distinct identifiers."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

from .._lazy import pl
from ..errors import InputError, format_list, log, warn
from ..files.columns import build_label_frame, number_duplicates
from ..runtime.options import Options
from .motif import Motif
from .svg import render_logos

MAX_MOTIFS = 1_000_000
_MAX_LOGOS = 20


@dataclass(frozen=True, kw_only=True)
class Edits(Options):
    """Edits applied to motifs before they are written or drawn."""

    reverse_complement: bool = False
    trim: float | None = None
    trim_to: int | None = None


class Motifs(Sequence[Motif]):
    """Motifs in order. Index by position, slice or identifier.

    A repeated identifier gets the suffix `_2`, `_3` and so on, with a warning.

    Examples
    --------
    >>> ms.read_motifs("jaspar:vertebrates")["MA0139.2"].name
    'CTCF'
    """

    def __init__(self, motifs: Iterable[Motif]) -> None:
        motif_list = list(motifs)
        if len(motif_list) > MAX_MOTIFS:
            raise InputError(f"{len(motif_list):,} motifs exceed the limit of {MAX_MOTIFS:,}")
        labeled = list(zip(number_duplicates([m.id for m in motif_list]), motif_list, strict=True))
        self._by_id = {
            id: motif if id == motif.id else motif.replace(id=id) for id, motif in labeled
        }
        self._motifs = list(self._by_id.values())
        if copies := dict.fromkeys(motif.id for id, motif in labeled if id != motif.id):
            warn(f"repeated motif identifiers were numbered _2, _3 ...: {format_list(copies)}")

    @overload
    def __getitem__(self, key: int | str) -> Motif: ...
    @overload
    def __getitem__(self, key: slice) -> Motifs: ...
    def __getitem__(self, key: int | str | slice) -> Motif | Motifs:
        if isinstance(key, str):
            return self._by_id[key]
        return Motifs(self._motifs[key]) if isinstance(key, slice) else self._motifs[key]

    def __len__(self) -> int:
        return len(self._motifs)

    def __iter__(self) -> Iterator[Motif]:
        return iter(self._motifs)

    def __contains__(self, item: object) -> bool:
        return item in (self._by_id if isinstance(item, str) else self._motifs)

    def __add__(self, other: Iterable[Motif]) -> Motifs:
        return Motifs([*self, *other])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Motifs) and self._motifs == other._motifs

    def __repr__(self) -> str:
        return f"<{len(self):,} Motifs: {format_list(self._by_id, 4)}>"

    def _repr_html_(self) -> str:
        logos = [motif.to_logo() for motif in self._motifs[:_MAX_LOGOS]]
        caption = f"<p>The first {_MAX_LOGOS} of {len(self):,} motifs.</p>"
        return (
            render_logos(logos) + caption * (len(self) > _MAX_LOGOS)
            if self
            else "<p>No motifs.</p>"
        )

    def __reduce__(self) -> tuple[type[Motifs], tuple[list[Motif]]]:
        return Motifs, (self._motifs,)

    @property
    def ids(self) -> list[str]:
        return list(self._by_id)

    @cached_property
    def labels(self) -> pl.DataFrame:
        """The `motif` and `name` columns, a row per motif; a missing name is null."""
        return build_label_frame(self.ids, (motif.name for motif in self))

    def select(self, *keys: str) -> Motifs:
        """Return the motifs that match any of `keys`, in their current order.

        A key is an identifier, with or without its version, or a case-insensitive name, family or
        class. A name that occurs in vertebrates selects only the vertebrate motifs.
        """
        records = [{"id": m.id, "name": m.name, **m.metadata} for m in self]
        return Motifs(self[i] for i in find_records(records, keys))

    def edit(
        self,
        reverse_complement: bool = False,
        trim: float | None = None,
        trim_to: int | None = None,
    ) -> Motifs:
        """Apply `trim`, `trim_to` and `reverse_complement` to each motif, in that order."""
        motifs = list(self)
        if trim is not None:
            motifs = [motif.trim(trim) for motif in motifs]
        if trim_to is not None:
            motifs = [motif.trim_to(trim_to) for motif in motifs]
        if reverse_complement:
            motifs = [motif.reverse_complement() for motif in motifs]
        return Motifs(motifs)

    def table(self) -> pl.DataFrame:
        """Tabulate the motifs: motif, name, width, consensus, information, kind, family, class, taxon."""
        return self.labels.with_columns(
            pl.Series("width", [motif.width for motif in self], pl.Int64),
            pl.Series("consensus", [motif.consensus for motif in self], pl.String),
            pl.Series("information", [motif.information for motif in self], pl.Float64),
            pl.Series("kind", [motif.kind for motif in self], pl.String),
            *(
                pl.Series(tag, [motif.metadata.get(tag) for motif in self], pl.String)
                for tag in ("family", "class", "taxon")
            ),
        )


def find_records(records: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> list[int]:
    """Return the indices of the `records` that match `keys`. Each has at least an id and a name."""
    index_by_id = {record["id"]: i for i, record in enumerate(records)}
    index: dict[str, list[int]] = {}
    for i, record in enumerate(records):
        groups = [record.get("family", ""), record.get("class", "")]
        terms = {record["id"], record["id"].split(".")[0], record["name"], *groups}
        terms.add(record.get("factor", ""))
        for term in {term.casefold() for term in {*terms, *"::".join(groups).split("::")}} - {""}:
            index.setdefault(term, []).append(i)
    selected: set[int] = set()
    for key in keys:
        if key.casefold() not in index:
            suggestions = difflib.get_close_matches(key.casefold(), index)
            hint = f"; the nearest are {format_list(suggestions)}" if suggestions else ""
            raise InputError(f"no motif has the identifier, name or family {key!r}{hint}")
        matches = index[key.casefold()]
        selected.update(
            [index_by_id[key]] if key in index_by_id else _prefer_vertebrates(records, matches, key)
        )
    return sorted(selected)


def _prefer_vertebrates(
    records: Sequence[Mapping[str, Any]], matches: list[int], key: str
) -> list[int]:
    """Drop non-vertebrate `matches` of a vertebrate name: plant GATA1 is an unrelated factor."""
    vertebrate = [i for i in matches if records[i].get("taxon", "vertebrates") == "vertebrates"]
    is_name = any(records[i]["name"].casefold() == key.casefold() for i in vertebrate)
    if len(vertebrate) == len(matches) or not is_name:
        return matches
    excluded = format_list(
        f"{records[i]['id']} ({records[i]['taxon']})" for i in matches if i not in vertebrate
    )
    log.info(
        f"{key} selects vertebrate motifs; left out, unless selected by identifier: {excluded}"
    )
    return vertebrate
