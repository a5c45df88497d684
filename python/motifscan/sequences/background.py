"""Markov background models, the null model of scores and p-values."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._typing import Floats
from ..alphabet import enumerate_kmers, reverse_complement
from ..constants import Split
from ..errors import InputError, UsageError, check_range, log, warn
from ..files.output import Destination, check_not_input, open_output
from ..files.text import read_text
from ..runtime.jobs import create_job
from ..runtime.public_api import public_api
from .collection import Sequences, create_read_job
from .formats.backgrounds import MAX_MODEL_BYTES, format_background, parse_background
from .genome import GenomeSource, is_pipe, load_file, resolve_path
from .options import AliasSource, RegionOptions
from .sources import SequenceSource, contains_sequences, is_file_name, open_sequences

# Divided among all k-mers, so that an unobserved one has a nonzero probability.
PSEUDOCOUNT = 0.1
_MIN_MEAN_COUNT = 100
# A shorter string, such as "cat", is a file name even if it consists of bases.
_MIN_SEQUENCE_LENGTH = 8


@dataclass(frozen=True, eq=False)
class Background:
    """A Markov chain, given by the frequencies of all (order + 1)-mers in alphabetical order.

    Frequencies are scaled to sum to 1.

    Examples
    --------
    >>> ms.Background([3, 2, 2, 3])
    <Background of order 0: A 0.300, C 0.200, G 0.200, T 0.300>
    """

    frequencies: Floats
    counted: int | None
    """The number of k-mers that the frequencies were estimated from, if known."""

    def __init__(self, frequencies: ArrayLike = (1, 1, 1, 1), counted: int | None = None) -> None:
        values = np.array(frequencies, dtype=np.float64).ravel()
        sizes = [4 ** (order + 1) for order in range(_core.MAX_ORDER + 1)]
        if len(values) not in sizes:
            raise InputError(f"expected 4, 16 ... {sizes[-1]} frequencies, got {len(values)}")
        if not (values.min() > 0 and np.isfinite(values.sum())):
            raise InputError(
                f"background frequencies must be finite and above 0, got {values.min():g} to {values.max():g}"
            )
        object.__setattr__(self, "frequencies", values / values.sum())
        object.__setattr__(self, "counted", counted)

    @property
    def order(self) -> int:
        return len(self.frequencies).bit_length() // 2 - 1

    def reverse_complement(self) -> Self:
        return type(self)(reverse_complement(self.frequencies))

    def symmetrize(self) -> Self:
        """Average both strands, so that a site and its reverse complement are equally probable."""
        return type(self)(self.frequencies + reverse_complement(self.frequencies))

    def reduce_order(self, order: int) -> Self:
        """Marginalize the chain to a lower `order`."""
        if not 0 <= order <= self.order:
            raise UsageError(f"`order={order}` is invalid: the background is of order {self.order}")
        return type(self)(self.frequencies.reshape(4 ** (order + 1), -1).sum(axis=1))

    def to_dict(self) -> dict[str, float]:
        return dict(zip(enumerate_kmers(self.order + 1), self.frequencies.tolist(), strict=True))

    def write(self, output: Destination = None) -> None:
        """Save in MEME's background format."""
        check_not_input(self, output)
        orders = [self.reduce_order(order).to_dict() for order in range(self.order + 1)]
        with open_output(output) as write:
            write(format_background(orders).encode())

    def __repr__(self) -> str:
        bases = ", ".join(f"{b} {f:.3f}" for b, f in self.reduce_order(0).to_dict().items())
        return f"<Background of order {self.order}: {bases}>"


type BackgroundSource = Background | SequenceSource | Mapping[str, float] | ArrayLike | None


@public_api(fork_safe=True)
def read_background(
    source: BackgroundSource = "uniform",
    *,
    order: int | None = None,
    single_strand: bool = False,
    skip_masked: bool = False,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> Background:
    """Read a background model, or count one in sequences.

    Parameters
    ----------
    source
        "uniform"; a model file (MEME, RSAT or INCLUSive); k-mer frequencies as numbers or as a
        mapping; or any sequences.

    Returns
    -------
    Background

    Examples
    --------
    >>> ms.read_background("example:chr20", order=1)
    <Background of order 1: A 0.270, C 0.230, G 0.230, T 0.270>
    """
    regions = RegionOptions.from_arguments(locals())
    if order is not None:
        check_range("order", order, 0, _core.MAX_ORDER)
    if genome is None and is_file_name(source) and is_pipe(Path(source)):
        source = _read_pipe(Path(source))
    if genome is None and (model := _convert_model(source)) is not None:
        return model if order is None else model.reduce_order(order)
    sequences = open_sequences(source, regions)  # type: ignore[arg-type]
    counts = count_kmers(sequences, (order or 0) + 1, skip_masked)
    if not counts.any():
        raise InputError(f"the background sequences contain no k-mer of {(order or 0) + 1} bases")
    if not single_strand:
        counts += reverse_complement(counts)
    if zero_count := int((counts == 0).sum()):
        warn(
            f"{zero_count:,} of the {len(counts):,} k-mers never occur in the background sequences; "
            "use more sequences or a lower `order`"
        )
    return Background(counts + PSEUDOCOUNT / len(counts), int(counts.sum()))


def fit_background(source: Sequences | Path, order: int, skip_masked: bool = False) -> Background:
    """Estimate a background from the input. A uniform pseudocount smooths sparse counts."""
    check_range("order", order, 0, _core.MAX_ORDER)
    counts = count_kmers(source, order + 1, skip_masked)
    pseudocount = max(_MIN_MEAN_COUNT - counts.mean(), PSEUDOCOUNT / len(counts))
    model = Background(counts + pseudocount, int(counts.sum()))
    gc = model.reduce_order(0).frequencies[1:3].sum()
    log.info(f"The background is counted in the input: order {order}, GC {gc:.1%}")
    return model


def count_kmers(source: Sequences | Path, length: int, skip_masked: bool = False) -> Floats:
    """Count k-mers of `length` on each region's own strand, in alphabetical order."""
    core = source.orient_strands().core if isinstance(source, Sequences) else source
    counts = _core.count_kmers(core, length, skip_masked, create_read_job(source, "Counting"))
    return counts.astype(np.float64)


def _convert_model(source: BackgroundSource) -> Background | None:
    if isinstance(source, Background):
        return source
    if source is None or (isinstance(source, str) and source == "uniform"):
        return Background()
    if isinstance(source, str | os.PathLike):
        return _read_model_file(source)
    if isinstance(source, Mapping):
        if any(isinstance(value, str) for value in source.values()):
            return None
        by_kmer = {kmer.upper(): value for kmer, value in source.items()}
        length = min(max(map(len, by_kmer), default=1), _core.MAX_ORDER + 2)
        return Background([by_kmer.get(kmer, 0) for kmer in enumerate_kmers(length)])
    if isinstance(source, list | tuple | np.ndarray):
        return None if any(isinstance(item, str) for item in source) else Background(source)
    return None


def _read_model_file(source: str | os.PathLike[str]) -> Background | None:
    """Read the model in a file. Return None if `source` is sequences."""
    if isinstance(source, str) and len(source) >= _MIN_SEQUENCE_LENGTH and not is_file_name(source):
        return None
    path = resolve_path(source)
    if not path.exists():
        raise InputError(f"{source}: no such file; expected 'uniform', a model file or sequences")
    if contains_sequences(path):
        return None
    return Background(parse_background(path, read_text(path, MAX_MODEL_BYTES)))


def _read_pipe(path: Path) -> Background | Sequences:
    """Read a model or sequences from a pipe, via a temporary file: detection consumes input."""
    with tempfile.TemporaryDirectory() as directory:
        copy, pipe = Path(directory, "background"), _core.Input(path, create_job())
        with copy.open("wb") as file:
            while data := pipe.read(1 << 24, create_job()):
                file.write(data)
        try:
            return _read_model_file(copy) or load_file(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None
