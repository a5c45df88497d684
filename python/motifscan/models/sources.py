"""Conversion of files, motifs and functions to models."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ..constants import CombineMethod, Layout
from ..errors import UsageError
from ..motifs.collection import Motifs, find_records
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, collect_motifs, create_empty_error, read_motifs
from ..runtime.public_api import public_api
from .base import FunctionModel, Model
from .collection import Models
from .lsgkm import is_lsgkm, read_lsgkm
from .matrices import MotifModel, MotifSet
from .serialization import SavedModel, is_model_archive, read_model_archive

INDEX_FILE = "index.tsv"
"""The table that describes a directory of models. It is not read as motifs."""

type ModelSource = (
    MotifSource
    | Model
    | Callable[[list[str]], ArrayLike]
    | Iterable[ModelSource]
    | Mapping[str, ModelSource]
)


@public_api()
def read_model(path: str | os.PathLike[str], *, trust_remote_code: bool = False) -> SavedModel:
    """Read a model that `train` saved, or an LS-GKM model file.

    Parameters
    ----------
    path
        The model's file.
    trust_remote_code
        Allow a fine-tuned network to run its custom code. Otherwise such a model is rejected.

    Returns
    -------
    Model

    Examples
    --------
    >>> ms.train.svm("example:tp73", id="TP73").save("tp73.model")
    >>> ms.read_model("tp73.model")
    <LinearSvm TP73>
    """
    if is_model_archive(Path(path)):
        return read_model_archive(Path(path), trust_remote_code)
    return read_lsgkm(Path(path))


def read_models(
    source: ModelSource,
    select: Selection = None,
    layout: Layout | None = None,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
) -> Models:
    """Convert `source` to models. `select` filters its motifs, or without any its models."""
    if combine_method != "sum" and not combine:
        raise UsageError(f"`combine_method={combine_method!r}` requires `combine=True`")
    items = list(_iter_items(source, layout))
    if not items:
        raise create_empty_error(source)
    # `Motifs` adds suffixes to duplicate identifiers.
    motifs = Motifs(item for item in items if isinstance(item, Motif))
    models = [item for item in items if isinstance(item, Model)]
    if not motifs:
        options = {"layout": layout, "combine": combine}
        if unused := [option for option, value in options.items() if value]:
            raise UsageError(f"`{unused[0]}` applies only to motifs, not to trained models or sets")
        if keys := [select] if isinstance(select, str) else list(select or ()):
            records = [{"id": model.id, "name": model.name} for model in models]
            models = [models[index] for index in find_records(records, keys)]
        return Models(models)
    selected = read_motifs(motifs, select=select)
    if combine:
        return Models([MotifSet(selected, combine_method=combine_method), *models])
    unique_motifs = iter(motifs)
    ordered = (next(unique_motifs) if isinstance(item, Motif) else item for item in items)
    return Models(
        MotifModel(item) if isinstance(item, Motif) else item
        for item in ordered
        if not isinstance(item, Motif) or item.id in selected
    )


def _iter_items(source: Any, layout: Layout | None) -> Iterator[Motif | Model]:
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, Motif | Model):
        yield source
    elif callable(source):
        yield FunctionModel(source)
    elif is_path and _is_model(Path(source)):
        yield read_model(source)
    elif is_path and (files := _list_model_directory(Path(source))):
        yield from _iter_items(files, layout)
    elif isinstance(source, Mapping) and not hasattr(source, "alphabet"):
        for label, item in source.items():
            models = read_models(item, layout=layout)
            if len(models) > 1:
                raise UsageError(f"{label!r} has {len(models):,} models, not 1; use a MotifSet")
            yield models[0].with_id(label)
    elif isinstance(source, list | tuple | set | Iterator | ValuesView | Models):
        yield from _deduplicate_ids(item for child in source for item in _iter_items(child, layout))
    else:
        yield from collect_motifs(source, None, layout)


def _deduplicate_ids(items: Iterable[Motif | Model]) -> Iterator[Motif | Model]:
    """Add numeric suffixes to functions with the same name, such as lambdas."""
    seen: Counter[str] = Counter()
    for item in items:
        if isinstance(item, FunctionModel):
            seen[item.id] += 1
            item = item.with_id(f"{item.id}_{seen[item.id]}") if seen[item.id] > 1 else item
        yield item


def _is_model(path: Path) -> bool:
    return is_model_archive(path) or is_lsgkm(path)


def _list_model_directory(directory: Path) -> list[Path]:
    """List the entries of `directory` if one of them is a model file, else nothing."""
    entries = sorted(directory.glob("[!.]*")) if os.path.isdir(directory) else []  # noqa: PTH112 (accepts overlong names)
    has_model = any(is_model_archive(p) or (".model" in p.name and is_lsgkm(p)) for p in entries)
    return [entry for entry in entries if entry.name != INDEX_FILE] if has_model else []
