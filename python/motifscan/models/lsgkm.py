"""Reading and writing LS-GKM model files."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core import learn
from ..errors import InputError, UsageError
from ..files.output import Destination, open_output
from ..files.text import Lines, read_text
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences
from .svm import Kernel, KernelSvm, Svm

_SIGNATURE = re.compile(rb"(?im)^\W*svm_type\s")
_SVM_TYPES = ("c_svc", "nu_svc", "epsilon_svr", "nu_svr")
_DNA = re.compile(r"(?i)[ACGTURYSWKMBDHVN]+")


def _parse_float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


# Maps each kernel key of the header to its `Kernel` field and its parser.
_KERNEL_FIELDS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "kernel_type": ("name", str.lower),
    "L": ("word_length", int),
    "k": ("informative", int),
    "d": ("mismatches", int),
    "norc": ("both_strands", lambda text: not int(text)),
    "gamma": ("gamma", _parse_float),
    "M": ("peak_weight", int),
    "H": ("half_life", _parse_float),
}


def is_lsgkm(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (accepts overlong names)
        return False
    return bool(_SIGNATURE.search(_core.Input(path, create_job()).read(512, create_job())))


def read_lsgkm(path: Path) -> KernelSvm:
    lines = Lines(path, read_text(path))
    end = next((i for i, line in enumerate(lines.lines) if line.upper() == "SV"), len(lines))
    key_lines = {lines[index].split()[0].lower(): index for index in range(end)}
    if "svm_type" not in key_lines:
        raise InputError(f"{path}: expected a motifscan model or an LS-GKM model with svm_type")

    def parse_field(key: str, parse: Callable[[str], Any]) -> Any:
        if (index := key_lines.get(key.lower())) is None:
            raise lines.make_error(end, f"the LS-GKM header has no {key}")
        try:
            return parse(" ".join(lines[index].split()[1:]))
        except ValueError:
            raise lines.make_error(index, f"cannot parse {lines[index][:40]!r}") from None

    if (svm_type := parse_field("svm_type", str.lower)) not in _SVM_TYPES:
        raise lines.make_error(
            key_lines["svm_type"], f"svm_type {svm_type!r} is not in {_SVM_TYPES}"
        )
    # Set one field at a time on a valid kernel, so that an error has the line of its key.
    kernel = Kernel(informative=1, mismatches=0)
    for key, (field, parse) in _KERNEL_FIELDS.items():
        if key in _get_kernel_keys(kernel) and (key != "norc" or key in key_lines):
            try:
                kernel = replace(kernel, **{field: parse_field(key, parse)})
            except UsageError as error:
                raise lines.make_error(key_lines[key.lower()], error) from None
    rows = [_parse_support_vector(lines, index) for index in range(end + 1, len(lines))]
    if len(rows) != (total := parse_field("total_sv", int)) or not rows:
        raise lines.make_error(
            len(lines), f"total_sv is {total:,}, but {len(rows):,} vectors follow"
        )
    coefficients, supports = zip(*rows, strict=True)
    is_short = len(supports[-1]) < min(map(len, supports[:-1] or supports))
    if is_short and not lines.text.rstrip(" \t").endswith("\n"):
        raise lines.make_error(len(lines), "the last vector has no newline and appears truncated")
    bias = -parse_field("rho", _parse_float)
    model = KernelSvm(kernel, Sequences(supports), np.array(coefficients), bias)
    return model.set_labels(re.sub(r"(?<=.)(\.model)?(\.txt)?(\.gz)?$", "", path.name))


def _parse_support_vector(lines: Lines, index: int) -> tuple[float, str]:
    try:
        coefficient, bases = lines[index].split()
        if _DNA.fullmatch(bases) and len(bases) <= learn.MAX_LENGTH:
            return _parse_float(coefficient), bases
    except ValueError:
        pass
    raise lines.make_error(index, f"expected a coefficient and DNA, not {lines[index][:40]!r}")


def _get_kernel_keys(kernel: Kernel) -> list[str]:
    optional = ["gamma"] * kernel.is_radial + ["M", "H"] * kernel.is_center_weighted
    return [*list(_KERNEL_FIELDS)[:5], *optional]


@public_api()
def write_lsgkm(model: Svm, output: Destination) -> None:
    """Write an SVM in LS-GKM's format, as gkmtrain would.

    Parameters
    ----------
    model
        An SVM with one of LS-GKM's kernels.
    output
        The output file.

    Examples
    --------
    >>> peaks = ms.read_sequences("example:tp73")[:20]
    >>> ms.train.write_lsgkm(ms.train.svm(peaks, kernel=2), "tp73.model.txt")
    """
    if not isinstance(model, KernelSvm):
        raise UsageError(f"`model` must be an SVM with an LS-GKM kernel, not {model!r}")
    values = vars(model.kernel) | {"both_strands": int(not model.kernel.both_strands)}
    rows = sorted(zip(model.coefficients.tolist(), model.supports, strict=True), key=_is_negative)
    negative_count = sum(map(_is_negative, rows))
    lines = [
        "svm_type c_svc",
        *(f"{key} {values[_KERNEL_FIELDS[key][0]]}" for key in _get_kernel_keys(model.kernel)),
        *("nr_class 2", f"total_sv {len(rows)}", f"rho {-model.bias!r}", "label 1 -1"),
        *(f"nr_sv {len(rows) - negative_count} {negative_count}", "SV"),
        *(f"{coefficient!r} {bases.upper()}" for coefficient, bases in rows),
    ]
    with open_output(output) as write:
        write("\n".join([*lines, ""]).encode())


def _is_negative(row: tuple[float, str]) -> bool:
    return row[0] < 0
