"""The results of an analysis of no motifs, as after a discovery that found nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._lazy import pl
from ..errors import warn
from ..files.output import write_bytes
from ..motifs.formats.writers import format_empty_file
from ..runtime.paths import list_output_paths
from ..runtime.public_api import EmptyResultFactory
from ..runtime.transaction import open_transaction

_LABEL_COLUMNS = ("motif", "name", "cluster", "motif_a", "motif_b", "name_a", "name_b")
_CONCLUSION = "There are no motifs, so the result is empty."


def make_empty_factory(columns: Iterable[str], *, batched: bool = False) -> EmptyResultFactory:
    """Return a factory of an empty table with `columns`, which also replaces the other outputs."""

    def create_table(arguments: Mapping[str, Any]) -> Any:
        from .page import Result

        warn("the motif file has no motifs, so the result is empty")
        schema = {name: pl.Categorical if name in _LABEL_COLUMNS else pl.Null for name in columns}
        table = pl.DataFrame(schema=schema)
        _replace_extra_outputs(arguments)
        Result("No motifs", _CONCLUSION, table, list).write_report(arguments.get("report"))
        return iter([table]) if batched else table

    return create_table


def _replace_extra_outputs(arguments: Mapping[str, Any]) -> None:
    """Write empty motif files, and delete the figures and tables of an earlier run."""
    with open_transaction() as transaction:
        for keyword, path in list_output_paths(arguments).items():
            if keyword == "save" and (content := format_empty_file(path)):
                write_bytes(content.encode(), path)
            elif keyword != "report":
                transaction.delete_output(path)
