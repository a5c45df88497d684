"""Discovery in repeats, in coding sequence and in RNA."""

import numpy as np
import pytest
from simulation import generate_sequences, implant_sites, reverse_complement

import motifscan as ms
from motifscan.discovery import summary

pytestmark = pytest.mark.filterwarnings("ignore:no motif is significant")


def simulate_repeat_windows(rng, max_shift):
    """Cut 100 bases from each of 100 diverged copies of an element, around its position 200."""
    [element] = generate_sequences(rng, 1, 400)
    windows = []
    for start in 150 + rng.integers(-max_shift, max_shift + 1, 100):
        [random] = generate_sequences(rng, 1, 100)
        bases = np.where(rng.random(100) < 0.15, list(random), list(element[start : start + 100]))
        windows.append("".join(bases))
    return element, windows


def test_discover_reports_central_part_of_repeat_once(rng):
    element, positives = simulate_repeat_windows(rng, 5)
    [motif] = ms.discover(positives, generate_sequences(rng, 1200, 100), known=None)
    kmer = motif.consensus[motif.width // 2 - 3 :][:6]
    assert kmer in element[175:225] or reverse_complement(kmer) in element[175:225]
    assert int(motif.metadata["sites"]) >= 80


def test_discover_ignores_repeat_at_random_positions(rng):
    _, positives = simulate_repeat_windows(rng, 150)
    assert not ms.discover(positives, generate_sequences(rng, 1200, 100), known=None)


def test_discover_finds_znf675_in_its_repeat(reference):
    peaks = ms.read_sequences(reference / "accuracy/data/ZNF675.fa.gz")[:200]
    [motif] = ms.discover([peak[50:150] for peak in peaks], genome="example:genome")
    assert motif.metadata["nearest_name"] == "ZNF675"
    assert float(motif.metadata["similarity"]) > 0.7


def simulate_genes(rng, count):
    """Return windows of coding DNA whose codons prefer a few, in any frame and on either strand."""
    preferred = ["GCT", "GGT", "AAG", "GAA", "TTG", "ACC", "GTC", "CCA", "AGA", "GAT"]
    codons = [*preferred * 4, *generate_sequences(rng, 60, 3)]
    genes = ["".join(rng.choice(codons, 42))[i % 3 :][:120] for i in range(count)]
    return [reverse_complement(gene) if i % 2 else gene for i, gene in enumerate(genes)]


@pytest.mark.parametrize("site_fraction", [0, 0.2])
def test_discover_skips_codon_periodicity(rng, site_fraction):
    promoters = generate_sequences(rng, 150, 120)
    promoters = implant_sites(rng, promoters, "TTACCCGGAT", fraction=site_fraction)
    positives = simulate_genes(rng, 250) + promoters
    motifs = ms.discover(positives, generate_sequences(rng, 400, 120), known=None)
    actual = [min(motif.consensus, reverse_complement(motif.consensus)) for motif in motifs]
    assert actual == (["ATCCGGGTAA"] if site_fraction else [])


@pytest.mark.filterwarnings("ignore:left out")
@pytest.mark.parametrize(
    ("name", "streme_auroc"), [("TIA1", 0.815), ("ELAVL1", 0.853), ("hnRNPL", 0.616)]
)
def test_discover_labels_low_complexity_rna_motif(reference, name, streme_auroc):
    train, test = (
        [reference / f"accuracy/data/clip/{name}.{part}.{label}.fa.gz" for label in ("pos", "neg")]
        for part in ("train", "test")
    )
    motifs = ms.discover(*train, single_strand=True, count=1, known=None)
    scores = (ms.score_matrix(motifs, path, method="occupancy")[:, 0] for path in test)
    assert ms.metrics.auroc(*scores) > streme_auroc
    assert summary(motifs)["is_composition"].item()


@pytest.mark.parametrize("is_composition", [False, True])
def test_discover_labels_rna_motif_only_if_composition_explains_it(rng, tmp_path, is_composition):
    if is_composition:
        positives = generate_sequences(rng, 300, 60, (0.15, 0.25, 0.25, 0.35))
    else:
        sequences = generate_sequences(rng, 300, 60)
        positives = implant_sites(rng, sequences, "TGCATGCA", fraction=0.4, both_strands=False)
    negatives, report = generate_sequences(rng, 300, 60), tmp_path / "report.html"
    motifs = ms.discover(
        positives, negatives, single_strand=True, count=1, known=None, report=report
    )
    assert summary(motifs)["is_composition"].item() == is_composition
    assert ("It may reflect composition" in report.read_text()) == is_composition
