import json

import pytest
import simulation

import motifscan as ms

MOTIFS = "jaspar:MA0476.2,MA0036.4,MA0139.2"


@pytest.fixture
def analyze(tmp_path):
    def run_analyze(peaks, count=0, **options):
        signals = ms.analyze(peaks, tmp_path, count=count, threads=1, **options)
        return signals, json.loads((tmp_path / "run.json").read_text())["conclusion"]

    return run_analyze


@pytest.fixture
def data(reference):
    return reference / "accuracy/data"


def test_uniform_sites_get_no_sentence_on_centrality(analyze, rng):
    peaks = simulation.implant_sites(rng, simulation.generate_sequences(rng, 200, 200), "ATGACTCAT")
    negatives = simulation.generate_sequences(rng, 400, 200)
    signals, conclusion = analyze(peaks + peaks[:10], negatives=negatives, motifs=MOTIFS)
    fraction = signals["tested_positives_fraction"][0]
    assert f"{fraction:.0%} of the 200 distinct sequences (of 210)" in conclusion
    assert "bases of the" not in conclusion


def test_yeast_genome_selects_fungal_motifs(analyze, data):
    signals, conclusion = analyze(data / "yeast/Rap1_CX.bed", genome=data / "yeast/sacCer3.fa.gz")
    assert signals["factors"][0].startswith("RAP1")
    assert "jaspar:fungi" in conclusion


def test_sequences_alone_select_their_taxon(analyze, data):
    signals, conclusion = analyze(data / "PDR3.pos.fa.gz", 2, negatives=data / "PDR3.neg.fa.gz")
    assert "jaspar:fungi" in conclusion
    # A motif fitted to these 46 peaks has a higher z-score, but must not lead.
    assert signals["factors"][0].startswith("PDR")


def test_b_box_in_trna_genes_is_a_finding(analyze, data):
    signals, conclusion = analyze(data / "yeast/Tfc3_CX.bed", genome=data / "yeast/sacCer3.fa.gz")
    assert signals.select("family", "repeat").row(0) == ("B box", False)
    assert "repeated gene family" in conclusion


def test_tata_box_is_named_as_core_promoter_element(analyze, rng):
    peaks = simulation.implant_sites(rng, simulation.generate_sequences(rng, 200, 100), "CTATAAATA")
    _, conclusion = analyze(
        peaks, negatives=simulation.generate_sequences(rng, 200, 100), motifs=MOTIFS
    )
    assert "the TATA box, a core promoter element" in conclusion


def test_motif_outside_the_collection_is_looked_up_in_all_of_jaspar(analyze, rng):
    peaks = simulation.implant_sites(rng, simulation.generate_sequences(rng, 200, 60), "GTTACCCGG")
    negatives = simulation.generate_sequences(rng, 200, 60)
    signals, conclusion = analyze(peaks, 1, negatives=negatives, motifs=MOTIFS)
    assert "REB1" in conclusion
    assert "new motif" not in conclusion
    assert signals["nearest_qvalue"][0] > 0.05


def test_single_strand_names_no_dna_binding_factor(analyze, rng):
    sequences = simulation.generate_sequences(rng, 400, 60)
    peaks = simulation.implant_sites(rng, sequences[:200], "TGTAAATA", both_strands=False)
    signals, conclusion = analyze(peaks, 1, negatives=sequences[200:], single_strand=True)
    assert signals["factors"].count() == 0
    assert "Pumilio response element" in conclusion


def test_every_fitting_factor_is_named(analyze, data, chr20):
    peaks = data / "peaks/GM12878u_USF1.chr20.narrowPeak.gz"
    signals, conclusion = analyze(peaks, genome={"chr20": chr20}, top=150)
    assert signals["family"][0] == "bHLH-ZIP"
    assert "USF1" in signals["factors"][0]
    assert "USF1" in conclusion
