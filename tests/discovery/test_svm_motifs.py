import pytest
from simulation import (
    format_fasta,
    generate_sequences,
    implant_sites,
    reverse_complement,
    simulate_contrast,
)

import motifscan as ms


def contains_site(motif, site):
    return site in motif.consensus or reverse_complement(site) in motif.consensus


@pytest.mark.parametrize("kernel", [None, 2])
def test_svm_motifs_recover_both_sites(rng, kernel):
    positives = implant_sites(rng, generate_sequences(rng, 200), "TTAATCCGCA") + implant_sites(
        rng, generate_sequences(rng, 100), "GGGACTTTCC"
    )
    first, second = ms.train.svm(
        positives, generate_sequences(rng, 300), kernel=kernel, motif_count=2
    ).motifs
    assert contains_site(first, "TAATCCGC")
    assert contains_site(second, "GGACTTTC")
    assert max(first.width, second.width) <= 12
    assert float(first.metadata["importance"]) > float(second.metadata["importance"]) > 0


def test_svm_finds_no_motifs_in_noise(rng):
    with pytest.warns(ms.MotifscanWarning, match="no pattern recurs"):
        assert not ms.train.svm(
            generate_sequences(rng, 50), generate_sequences(rng, 50), motif_count=3
        ).motifs


def test_svm_command_saves_motifs_to_file_and_model(cli, write, tmp_path):
    positives = write("positives.fa", format_fasta(simulate_contrast(1)[0]))
    run = cli("train", "svm", "--positives", positives, "-o", "a.model", "--save-motifs", "a.meme")
    assert run.code == 0
    written, stored = (
        ms.read_motifs(tmp_path / "a.meme"),
        ms.read_model(tmp_path / "a.model").motifs,
    )
    assert contains_site(written[0], "GACGTCAT")
    assert [motif.consensus for motif in stored] == [motif.consensus for motif in written]
