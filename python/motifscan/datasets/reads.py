"""Pooling and sampling of SELEX reads."""

from pathlib import Path

import numpy as np

from .. import _core, constants
from ..constants import Split
from ..errors import InputError, check_choice, check_range, log, warn
from ..runtime.docstrings import PARAMETERS
from ..runtime.jobs import create_job, validate_seed
from ..runtime.public_api import public_api
from ..sequences.collection import Sequences, get_core_source
from ..sequences.sources import SequenceSets, list_sets, open_sequences

MAX_SAMPLE = 100_000_000


@public_api(fork_safe=True, size=PARAMETERS["sample"])
def sample_reads(
    reads: SequenceSets,
    *,
    size: int = constants.SAMPLE,
    split: Split | None = None,
    by_record: bool = False,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> Sequences:
    """Pool SELEX cycles, and draw a uniform sample of their distinct reads.

    Memory depends on `size` alone. Reads with letters other than bases are left out.

    Parameters
    ----------
    reads
        The reads of one cycle, or a list of cycles.
    split
        Use only the "test" side, a third of the distinct reads, or the "train" side. A read's
        letters decide, so that all its copies in all cycles fall on one side.
    by_record
        Test on every third record of each file instead, as Codebook did.

    Returns
    -------
    Sequences

    Examples
    --------
    >>> len(ms.sample_reads(["ACGT", "ACGT", "TTGA", "ANGT"]))
    2
    """
    check_range("sample", size, 1, MAX_SAMPLE)
    check_choice("split", split or "test", ("train", "test"))
    cycles = [open_sequences(cycle) for cycle in list_sets(reads)]
    total_bytes = sum(c.stat().st_size for c in cycles if isinstance(c, Path) and c.is_file())
    job = create_job("Reading", total_bytes or None)
    partition = (split == "test", by_record) if split else None
    sources = list(map(get_core_source, cycles))
    core, valid_count, ambiguous_count = _core.sample_reads(
        sources, size, partition, validate_seed(seed), job
    )
    if not valid_count:
        raise InputError(f"none of the {ambiguous_count:,} reads consists of A, C, G and T alone")
    sample = Sequences(core)
    log.info(
        f"Using {len(sample):,} distinct reads of {valid_count:,}; skipped {ambiguous_count:,} ambiguous"
    )
    warn_of_mixed_lengths(np.bincount(sample.lengths), "the reads")
    return sample


def warn_of_mixed_lengths(counts: np.ndarray, label: str) -> None:
    """Warn if `counts`, the number of reads per length, has several nonzero entries."""
    lengths = np.flatnonzero(counts)
    if len(lengths) > 1:
        warn(
            f"{label} have mixed lengths, from {lengths[0]} to {lengths[-1]} "
            f"({counts.max() / counts.sum():.1%} have {counts.argmax()}); none is trimmed"
        )
