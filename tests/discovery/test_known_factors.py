"""Motifs of real experiments, compared with JASPAR and with other tools."""

import functools

import numpy as np
import polars as pl
import pytest

import motifscan as ms


@pytest.fixture(scope="module")
def directory(reference):
    return reference / "discovery"


@functools.cache
def discover_cached(directory, name, count=1, seed=1):
    paths = (directory / name / f"train.{suffix}.fa.gz" for suffix in ("pos", "neg"))
    return ms.discover(*paths, count=count, seed=seed)


def compute_auroc(motif, directory, name, negatives):
    paths = (directory / name / f"test.{suffix}.fa.gz" for suffix in ("pos", negatives))
    return ms.metrics.auroc(*(ms.score_matrix(motif, s, method="occupancy")[:, 0] for s in paths))


def compute_similarity(motif, factor):
    return ms.compare(motif, f"jaspar:{factor}")["similarity"].max()


@pytest.mark.parametrize(
    ("suffix", "negatives"), [("shuf", "dinucleotide_shuffles"), ("neg", "genomic")]
)
def test_discover_first_motif_outperforms_streme(directory, suffix, negatives):
    baselines = pl.read_csv(directory / "rivals.tsv", separator="\t")
    streme = baselines.filter(pl.col("train") == pl.col("test"), tool="streme", negatives=negatives)
    gains = [
        compute_auroc(discover_cached(directory, name), directory, name, suffix) - baseline
        for name, baseline in streme.select("train", "auroc_first").rows()
    ]
    assert len(gains) == 16
    assert np.mean(gains) > 0
    assert suffix == "neg" or min(gains) > -0.02


def test_discover_median_information_is_at_least_11_bits(directory):
    names = [path.parent.name for path in directory.glob("*/test.shuf.fa.gz")]
    assert np.median([discover_cached(directory, name)[0].information for name in names]) >= 11


def test_discover_srf_motif_has_no_cpg(directory):
    [motif] = discover_cached(directory, "SRF")
    assert "CG" not in motif.trim().consensus
    assert motif.metadata["nearest_name"] == "SRF"


def test_discover_finds_e_box_in_max_and_hnf4_in_foxa1(reference, chr20_path):
    def discover_motifs(factor, count):
        peaks = reference / f"scanning/data/peaks/HepG2_{factor}.chr20.narrowPeak.gz"
        return ms.discover(peaks, genome=chr20_path, width=100, count=count, known=None)

    assert "CACGTG" in discover_motifs("MAX", 1)[0].consensus
    second = discover_motifs("FOXA1", 2)[1]
    nearest = ms.compare(second, "jaspar:vertebrates", top=1).row(0, named=True)
    assert nearest["name_b"].upper().startswith("HNF4")
    assert nearest["similarity"] > 0.9


@pytest.mark.parametrize(("name", "factor"), [("TF40", "Esrrb"), ("SRF", "SRF")])
def test_discover_is_stable_across_seeds(directory, name, factor):
    motifs = [discover_cached(directory, name, seed=seed)[0] for seed in range(1, 11)]
    assert min(compute_similarity(motif, factor) for motif in motifs) > 0.85
    assert np.ptp([compute_auroc(motif, directory, name, "shuf") for motif in motifs]) < 0.02


@pytest.mark.parametrize(("name", "cofactor"), [("KLF1", "GATA2"), ("TP73", "FOS")])
def test_discover_ranks_cofactors_after_primary_motif(directory, name, cofactor):
    first, *others = discover_cached(directory, name, 3)
    assert compute_similarity(first, name) > 0.85
    assert max(compute_similarity(motif, cofactor) for motif in others) > 0.85


def test_discover_separates_znf143_and_ctcf(directory):
    peaks = ms.read_sequences(directory / "big_ZNF143/train.pos.fa.gz")
    ranks = peaks.names.str.extract(r"rank(\d+)").cast(int)
    first, second = ms.discover(peaks.take(ranks.arg_sort()), ranked=True, count=2)
    assert compute_similarity(first, "ZNF143") > 0.85
    assert compute_similarity(second, "CTCF") > 0.85


def test_discover_pbm_ranks_factor_above_artifacts(directory):
    array = directory / "pbm_Junb/train.tsv.gz"
    [motif] = ms.discover(array, kind="pbm", linker="CCTGTG", count=1)
    assert "TGACTCA" in (motif.consensus, motif.reverse_complement().consensus)
    assert compute_auroc(motif, directory, "JUN", "neg") > 0.8


def test_discover_mean_cosine_to_jaspar_reaches_streme(directory):
    streme = ms.read_motifs(directory / "motifs/streme.meme.gz")
    gains = []
    for name in (path.parent.name for path in directory.glob("*/test.shuf.fa.gz")):
        factor = {"POU5F1": "POU5F1::SOX2", "TF40": "ESRRB"}.get(name, name)
        actual = compute_similarity(discover_cached(directory, name)[0], factor)
        gains.append(actual - compute_similarity(streme[f"{name}.streme.1"], factor))
    assert np.mean(gains) >= 0
