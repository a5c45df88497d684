"""Discovery must not report random genomic DNA, composition, duplicates or repeats."""

import numpy as np
import polars as pl
import pytest
from simulation import generate_sequences, implant_sites, reverse_complement

import motifscan as ms

pytestmark = pytest.mark.filterwarnings("ignore:no motif is significant")

CTCF = "CCACCAGGGGGCGC"


def sample_starts(seed, chromosome, count, length=100):
    """Sample window starts that do not overlap, even when shifted by `length`."""
    starts = np.arange(0, len(chromosome) - 2 * length, 2 * length)
    return np.random.default_rng(seed).choice(starts, count, replace=False)


@pytest.fixture(scope="module")
def chromosome():
    """Two million bases of a human chromosome, with its repeats."""
    return ms.read_sequences("example:genome")[0]


@pytest.mark.parametrize("shifts", [[0], [0, 15, 40]], ids=["once", "three replicates"])
@pytest.mark.parametrize("negatives", ["matched", "random", "shuffles"])
def test_discover_finds_nothing_in_random_regions(chromosome, negatives, shifts):
    false_count = 0
    for seed in range(8):
        positive_starts, negative_starts = np.split(sample_starts(seed, chromosome, 800), 2)
        starts = np.add.outer(positive_starts, shifts).ravel()
        if negatives == "matched":
            regions = pl.DataFrame({"sequence": "c", "start": starts, "end": starts + 100})
            false_count += len(ms.discover(regions, genome={"c": chromosome}, count=1, known=None))
        else:
            positives, controls = (
                [chromosome[i : i + 100] for i in class_starts]
                for class_starts in (starts, negative_starts)
            )
            false_count += len(
                ms.discover(positives, controls if negatives == "random" else None, known=None)
            )
    # At the nominal 1%, two of eight runs give a motif once in 370 times.
    assert false_count <= 1


def test_discover_finds_nothing_in_gc_rich_regions(reference, chr20_path):
    positives, controls = (
        reference / f"everyday/data/null_{name}.chr20.bed.gz"
        for name in ("gc_rich", "random_control")
    )
    assert not ms.discover(positives, controls, genome=chr20_path, known=None)


def test_discover_separates_site_from_genomic_repeats(rng, chromosome):
    positives = implant_sites(
        rng,
        [chromosome[i : i + 200] for i in sample_starts(1, chromosome, 1500, 200)],
        CTCF,
        fraction=0.1,
    )
    [motif] = ms.discover(positives, known=None)
    assert CTCF in (motif.consensus, motif.reverse_complement().consensus)


def test_discover_ranks_site_above_repeat_family(rng):
    [family] = generate_sequences(rng, 1, 60)
    copies = ["".join(np.where(rng.random(60) < 0.1, "N", list(family))) for _ in range(30)]
    positives = implant_sites(rng, generate_sequences(rng, 500, 100), "TGACGTCATC", fraction=0.1)
    positives += implant_sites(rng, generate_sequences(rng, 60, 100), *copies)
    positives += implant_sites(rng, generate_sequences(rng, 100, 100), "CA" * 12, "A" * 20)
    first = ms.discover(positives, generate_sequences(rng, 660, 100), known=None)[0]
    assert first.consensus in ("TGACGTCATC", "GATGACGTCA", "GATGACGTCATC")


def test_discover_skip_masked_ignores_lowercase(rng):
    positives = implant_sites(rng, generate_sequences(rng, 300), "ttaatccg")
    positives = [
        sequence + suffix
        for sequence, suffix in zip(positives, generate_sequences(rng, 300), strict=True)
    ]
    classes = positives, generate_sequences(rng, 300, 120)
    assert ms.discover(*classes, known=None)[0].consensus in ("TTAATCCG", "CGGATTAA")
    assert not ms.discover(*classes, known=None, skip_masked=True)


def test_discover_excludes_cpg_bias_from_motif(rng):
    def deplete_cpg(sequences):
        return [sequence.replace("CG", "CA", 4) for sequence in sequences]

    positives = implant_sites(rng, generate_sequences(rng, 600, 100), "TGACTCAT", fraction=0.5)
    [motif] = ms.discover(positives, deplete_cpg(generate_sequences(rng, 600, 100)), known=None)
    assert motif.consensus in ("TGACTCAT", "ATGAGTCA")


@pytest.mark.parametrize(
    "sites", [("ACGAATAATG", "CGGCATGGTG"), ("TGGAGTCATG", "AGTATGAATC")], ids="-".join
)
def test_discover_separates_motifs_with_shared_bases(rng, sites):
    positives = [
        sequence
        for site in sites
        for sequence in implant_sites(rng, generate_sequences(rng, 200, 100), site)
    ]
    motifs = ms.discover(positives, generate_sequences(rng, 400, 100), known=None)
    actual = {min(motif.consensus, reverse_complement(motif.consensus)) for motif in motifs}
    expected = {min(site, reverse_complement(site)) for site in sites}
    assert actual == expected
