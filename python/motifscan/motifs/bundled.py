"""The motif collections bundled with the package."""

import functools
import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, format_list
from .collection import Motifs, find_records
from .motif import Kind, Motif

DATA_DIRECTORY = Path(__file__).parents[1] / "data"

type Record = dict[str, Any]


def load_jaspar(keys: Iterable[str]) -> Motifs:
    """Load the newest motifs of a taxon, of `core` (all taxa), or by identifier, name or family.

    A versioned identifier selects that version, even an old one.
    """
    versions = {record["id"]: record for record in _load_records("jaspar2026_core")}
    newest = list({label.split(".")[0]: record for label, record in versions.items()}.values())
    taxa = sorted({record["taxon"] for record in newest})
    motifs: list[Motif] = []
    for key in keys:
        if key.upper() in versions:
            motifs.append(_to_motif(versions[key.upper()], "counts"))
        elif key.lower() in (*taxa, "core"):
            motifs += (
                _to_motif(r, "counts") for r in newest if key.lower() in (r["taxon"], "core")
            )
        else:
            try:
                motifs += (_to_motif(newest[i], "counts") for i in find_records(newest, [key]))
            except InputError as error:
                raise InputError(f"JASPAR: {error}; its taxa are {format_list(taxa)}") from None
    return Motifs({motif.id: motif for motif in motifs}.values())


def load_hocomoco(keys: list[str]) -> Motifs:
    """Load all motifs (`core`), or those with an identifier, gene symbol or UniProt mnemonic."""
    records = _load_records("hocomoco13_core")
    indices = range(len(records)) if "core" in map(str.lower, keys) else find_records(records, keys)
    return Motifs(_to_motif(records[i], "probabilities") for i in indices)


@functools.cache
def _load_records(collection: str) -> list[Record]:
    path = DATA_DIRECTORY / f"{collection}.json.gz"
    return list(json.loads(gzip.decompress(path.read_bytes())))


def _to_motif(record: Record, kind: Kind) -> Motif:
    metadata = {tag: record[tag] for tag in ("taxon", "class", "family") if record.get(tag)}
    matrix = np.array(record[kind]).reshape(-1, 4)
    site_count = record.get("site_count")
    return Motif(matrix, kind, record["id"], record["name"], site_count, metadata=metadata)
