"""Model files: a zip archive of one JSON header and numpy arrays, never a pickle."""

import importlib
import io
import json
import math
import os
import zipfile
import zlib
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from ..errors import InputError, UsageError
from ..files.output import check_not_input, open_file
from ..motifs.collection import Motifs
from ..motifs.motif import Motif
from ..runtime import provenance
from .base import Model

FORMAT, VERSION = "motifscan model", 1
MAX_BYTES = 16_000_000_000

type Arrays = dict[str, np.ndarray]
type Settings = dict[str, Any]

_HEADER = "model.json"
# The module and class of each kind. Only the module that a file needs is imported.
_KINDS = {
    "linear svm": ("svm", "LinearSvm"),
    "kernel svm": ("svm", "KernelSvm"),
    "forest": ("forest", "Forest"),
    "network": ("network", "AdditiveNetwork"),
    "residual network": ("network", "ResidualNetwork"),
    "fine-tuned": ("pretrained", "FineTuned"),
}
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class SavedModel(Model):
    """A trained model, which `save` writes and `read_model` reads."""

    kind: ClassVar[str]
    provenance: Settings | None = None
    """The version, options and input names of the training call, if known."""

    @abstractmethod
    def _serialize(self) -> tuple[Settings, Arrays]:
        """Return the settings and arrays to store."""

    @classmethod
    @abstractmethod
    def _deserialize(cls, settings: Settings, arrays: Arrays) -> Self:
        """Invert `_serialize`. Raise if `settings` and `arrays` are inconsistent."""

    def set_labels(self, id: str, name: str = "") -> Self:
        """Set the identifier and factor name that output tables use."""
        if not id or not (id + name).isprintable():
            raise UsageError(f"`id` (non-empty) and `name` must be printable: {id!r}, {name!r}")
        self.id, self.name = id, name
        return self

    def record_training(self, id: str, name: str) -> Self:
        """Set the labels, and record the current call as the provenance."""
        self.provenance = provenance.get_current_record()
        return self.set_labels(id, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. Equal models produce identical bytes."""
        check_not_input(self, path)
        settings, arrays = self._serialize()
        header = {"format": FORMAT, "version": VERSION, "writer": _core.__version__}
        header |= {"kind": self.kind, "id": self.id, "name": self.name, "settings": settings}
        header |= {"provenance": self.provenance}
        with open_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)

    def __getstate__(self) -> dict[str, Any]:
        # Cached properties contain Rust objects, which are rebuilt on first use.
        state, cls = vars(self).items(), type(self)
        return {k: v for k, v in state if not isinstance(getattr(cls, k, 0), cached_property)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {f'{self.id} {self.name}'.strip()}>"


def pack_motifs(motifs: Motifs) -> list[Settings]:
    """Convert `motifs` to JSON-serializable dictionaries."""
    return [
        vars(m) | {"matrix": m.matrix.tolist(), "sites": [], "metadata": dict(m.metadata)}
        for m in motifs
    ]


def unpack_motifs(packed: list[Settings]) -> Motifs:
    return Motifs(Motif(**fields).replace(sites=()) for fields in packed)


def is_model_archive(path: Path) -> bool:
    """Check for the archive signature. Return False for a pipe, which cannot be reread."""
    if not os.path.isfile(path):  # noqa: PTH113 (accepts overlong names)
        return False
    with path.open("rb") as file:
        head = file.read(40)
    return head.startswith(b"PK\x03\x04") and _HEADER.encode().startswith(head[30:])


def read_model_archive(path: Path, trust_remote_code: bool) -> SavedModel:
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
                raise InputError(f"{size:,} bytes exceed the limit of {MAX_BYTES // 10**9} GB")
            header = json.loads(archive.read(_HEADER))
            model_class = _get_model_class(header)
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name[:-4]: _parse_array(archive.read(name)) for name in names}
        # Only the caller can enable remote code; a value in the file is ignored.
        settings = header["settings"] | {"trust_remote_code": trust_remote_code}
        model = model_class._deserialize(settings, arrays)
        model.provenance = header.get("provenance")
        return model.set_labels(header["id"], header["name"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _CORRUPTION_ERRORS as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: the model file is corrupt ({cause})") from None


def _get_model_class(header: Settings) -> type[SavedModel]:
    if header.get("format") != FORMAT:
        raise InputError(f"expected the format {FORMAT!r}, not {header.get('format')!r}")
    if header["version"] > VERSION or header["kind"] not in _KINDS:
        raise InputError(
            f"this model ({header['kind']}, format {header['version']}) needs a newer motifscan "
            f"than {_core.__version__}, which reads format {VERSION}; please upgrade"
        )
    module_name, class_name = _KINDS[header["kind"]]
    module = importlib.import_module(f"{__package__}.{module_name}")
    model_class: type[SavedModel] = getattr(module, class_name)
    return model_class


def _parse_array(data: bytes) -> np.ndarray:
    """Parse a .npy file without copying, so that its header cannot force an allocation."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    array = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
    if dtype.kind not in "fiu" or (dtype.kind == "f" and not np.isfinite(array).all()):
        raise ValueError(f"expected finite numbers in an array of type {dtype}")
    return array.reshape(shape, order="F" if fortran_order else "C")
