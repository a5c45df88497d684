"""Random DNA, with and without sites."""

import numpy as np


def generate_sequences(rng, count, length=60, base_frequencies=(0.25, 0.25, 0.25, 0.25)):
    return ["".join(row) for row in rng.choice(list("ACGT"), (count, length), p=base_frequencies)]


def reverse_complement(sequence):
    return sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))


def implant_sites(rng, sequences, *patterns, fraction=1.0, both_strands=True):
    """Insert one of `patterns` into a fraction of `sequences`. N keeps the existing base."""
    result = []
    for sequence in sequences:
        pattern = patterns[rng.integers(len(patterns))]
        pattern = reverse_complement(pattern) if both_strands and rng.random() < 0.5 else pattern
        offset = rng.integers(len(sequence) - len(pattern) + 1)
        site = "".join(
            old if new == "N" else new for old, new in zip(sequence[offset:], pattern, strict=False)
        )
        result.append(
            sequence[:offset] + site + sequence[offset + len(pattern) :]
            if rng.random() < fraction
            else sequence
        )
    return result


def simulate_contrast(seed, count=100, pattern="TGACGTCATC"):
    rng = np.random.default_rng(seed)
    return implant_sites(rng, generate_sequences(rng, count), pattern), generate_sequences(
        rng, count
    )


def format_fasta(sequences):
    return "".join(f">s{index}\n{sequence}\n" for index, sequence in enumerate(sequences))


def get_chip_paths(reference, factor, split):
    """Return the paths of the positives and negatives of a reference ChIP-seq dataset."""
    suffixes = "pos", "genomic" if factor == "NFE2" else "other"
    return [reference / f"learning/data/{factor}/{split}.{suffix}.fa.gz" for suffix in suffixes]
