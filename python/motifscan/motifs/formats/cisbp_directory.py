"""The bulk downloads of CIS-BP and CIS-BP-RNA: a file per matrix, and a table of their factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...errors import InputError, format_list
from ...files.text import read_text
from ..motif import Motif

# The first table that exists is used: the first also lists motifs that are not a factor's best.
_TABLE_NAMES = [
    f"{kind}_Information{suffix}.txt"
    for suffix in ("_all_motifs", "_all_motifs_plus", "")
    for kind in ("TF", "RBP")
]
_MAX_NAME_COUNT = 3


@dataclass(frozen=True)
class BulkDownload:
    matrix_directory: Path
    table_path: Path

    @classmethod
    def find(cls, directory: Path) -> Self | None:
        """Recognize a download by its top directory, or by its directory of matrices."""
        is_matrix_directory = directory.absolute().name.startswith("pwms")
        root = directory.absolute().parent if is_matrix_directory else directory
        matrices = [directory] if is_matrix_directory else sorted(directory.glob("pwms*/"))
        tables = [root / name for name in _TABLE_NAMES if (root / name).is_file()]
        return cls(matrices[0], tables[0]) if matrices and tables else None

    def label_motifs(self, motifs: list[Motif]) -> Iterator[Motif]:
        """Name each motif after the factors it was measured for, or else inferred for."""
        factors = self._read_factors()
        for motif in motifs:
            rows = factors.get(motif.id, [])
            rows = [row for row in rows if row[1] == "D"] or rows
            names = list(dict.fromkeys(" ".join(name.split()) for name, _, _ in rows))
            families = format_list(dict.fromkeys(family for _, _, family in rows if family))
            yield motif.replace(
                name="/".join(names[:_MAX_NAME_COUNT]),
                metadata={**motif.metadata, **({"family": families} if families else {})},
            )

    def _read_factors(self) -> dict[str, list[tuple[str, str | None, str | None]]]:
        """Return the name, evidence code and family of each motif's factors."""
        kind = self.table_path.name.partition("_")[0].lower()
        keys = ["motif_id", f"{kind}_name", f"{kind}_status", "family_name"]
        # CIS-BP's header has the column DBID twice, which the table reader rejects.
        rows = (line.split("\t") for line in read_text(self.table_path).splitlines())
        header = [cell.strip().lower() for cell in next(rows, [])]
        if missing := [key for key in keys[:2] if key not in header]:
            raise InputError(f"{self.table_path}, line 1: expected a column {missing[0]}")
        factors: dict[str, list[tuple[str, str | None, str | None]]] = {}
        for cells in rows:
            motif_id, name, status, family = map(dict(zip(header, cells, strict=False)).get, keys)
            if motif_id and name:
                factors.setdefault(motif_id, []).append((name, status, family))
        return factors
