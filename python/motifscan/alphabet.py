"""Base codes, k-mers and complements."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

IUPAC = {
    "A": "A", "C": "C", "G": "G", "T": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT",
    "K": "GT", "M": "AC", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT",
}  # fmt: skip
COMPLEMENT = str.maketrans("ACGTURYKMBDHVacgturykmbdhv", "TGCAAYRMKVHDBtgcaayrmkvhdb")
# The code of each byte: 0 to 3 for a base, otherwise 4.
BASE_CODES = np.full(256, 4, np.uint8)
BASE_CODES[list(b"ACGTUacgtu")] = [0, 1, 2, 3, 3] * 2


def enumerate_kmers(length: int) -> list[str]:
    """List all k-mers of `length` bases in lexicographic order."""
    return ["".join(bases) for bases in itertools.product("ACGT", repeat=length)]


def encode_sites(sites: Sequence[str]) -> np.ndarray:
    """Encode `sites` of equal length as a matrix of base codes, one row per site."""
    ascii_codes = np.frombuffer("".join(sites).encode(), np.uint8).reshape(len(sites), -1)
    return np.asarray((ascii_codes >> 1 ^ ascii_codes >> 2) & 3)


def reverse_complement_codes(codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Reverse-complement base codes along the last axis. The code 4 is its own complement."""
    return np.array([3, 2, 1, 0, 4], np.uint8)[codes[..., ::-1]]


def reverse_complement[Number: np.number[Any]](kmer_values: NDArray[Number]) -> NDArray[Number]:
    """Permute values in lexicographic k-mer order so that each k-mer gets its reverse complement's."""
    return kmer_values[::-1].reshape((4,) * (len(kmer_values).bit_length() // 2)).T.ravel()


def is_rna(bases: Iterable[str]) -> bool:
    """Return whether `bases`, such as row labels or a consensus, have U and no T."""
    text = "".join(bases).upper()
    return "U" in text and "T" not in text
