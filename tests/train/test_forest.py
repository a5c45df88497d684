import sys

import numpy as np
import polars as pl
import pytest
from simulation import format_fasta, generate_sequences, implant_sites, simulate_contrast

import motifscan as ms

MOTIFS = "iupac:TGACGTCA,CCGGAAGT,TTTATGGC"


def simulate_classes(rng, count):
    """Simulate positives with one of two sites, so that no single motif matches all."""
    return implant_sites(
        rng, generate_sequences(rng, count), "TGACGTCA", "TGACGTCA", "CCGGAAGT"
    ), generate_sequences(rng, 2 * count)


@pytest.mark.parametrize("classifier", ["forest", "logistic"])
def test_forest_matches_scikit_learn(rng, classifier):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    (positives, negatives), unseen, motifs = (
        simulate_classes(rng, 100),
        generate_sequences(rng, 200),
        "jaspar:CREB1,GABPA,SP1",
    )
    model = ms.train.forest(
        positives, negatives, motifs=motifs, classifier=classifier, trees=20, seed=3
    )
    estimator = {
        "forest": RandomForestClassifier(20, max_depth=6, class_weight="balanced", random_state=3),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
    }[classifier].fit(ms.score_matrix(motifs, positives + negatives), [1] * 100 + [0] * 200)
    expected = estimator.predict_proba(ms.score_matrix(motifs, unseen + positives))[:, 1]
    np.testing.assert_allclose(model.predict(unseen + positives), expected, atol=1e-5)
    assert model.importances["importance"].sum() == pytest.approx(1)


@pytest.mark.parametrize("classifier", ["forest", "logistic"])
def test_forest_file_is_invariant_to_thread_count(rng, tmp_path, classifier):
    classes = simulate_classes(rng, 100)
    for threads in 1, 3:
        model = ms.train.forest(*classes, motifs=MOTIFS, classifier=classifier, threads=threads)
        model.save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_forest_outperforms_best_motif_on_all_negatives(rng, cli, write):
    bases = list(generate_sequences(rng, 1, 400_000)[0])
    summits = np.arange(2000, 398_000, 2000)
    for summit in summits[np.arange(len(summits)) % 3 < 2]:
        bases[summit : summit + 8] = rng.choice(["TGACGTCA", "TGACGTCA", "CCGGAAGT"])
    write("genome.fa", ">c\n" + "".join(bases))
    for index, name in enumerate(["train.bed", "test.bed", "aliens.bed"]):
        radius = 500 if index == 2 else 50
        write(
            name,
            "".join(f"c\t{summit - radius}\t{summit + radius}\n" for summit in summits[index::3]),
        )
    files = "--positives", "train.bed", "--test", "test.bed", "--aliens", "aliens.bed"
    run = cli("train", "forest", "--motifs", MOTIFS, *files, "-g", "genome.fa", "-o", "both.model")
    table = run.table
    assert table["motif"].to_list() == ["both", "TGACGTCA", "CCGGAAGT", "TTTATGGC"]
    assert table["role"].to_list() == ["model", "best motif", "motif", "motif"]
    assert table["importance"][3] < 0.1 < table["importance"][2]
    for kind in "random", "shades", "aliens":
        assert table[f"auroc_{kind}"][0] > 0.97 > table[f"auroc_{kind}"][1]
    scores = cli("score", "both.model", "test.bed", "-g", "genome.fa").table["score"]
    assert (scores > 0.5).mean() > 0.95


def test_assess_forest_matches_evaluate(rng):
    model, (positives, negatives) = (
        ms.train.forest(*simulate_classes(rng, 50), motifs=MOTIFS),
        simulate_classes(rng, 50),
    )
    table = ms.train.assess_forest(model, positives, negatives)
    expected = ms.evaluate([model, MOTIFS], positives, negatives, bootstrap=0, max_err=0.1)
    assert "auroc_shades" not in table
    expected_auprc = dict(expected.select("motif", "auprc").rows())
    assert dict(table.select("motif", "auprc_random").rows()) == pytest.approx(expected_auprc)


def test_forest_handles_short_ambiguous_and_missing_sequences():
    positives, negatives = simulate_contrast(1, 20)
    model = ms.train.forest(
        [*positives, "TGACGTCA"], negatives, motifs=[MOTIFS, "jaspar:MA0139.2"], trees=5
    )
    scores = model.predict(["TGACGTCA", "ACGT", "N" * 40])
    assert np.isnan(scores).tolist() == [False, True, True]
    assert len(model.predict([])) == 0
    with pytest.raises(ms.InputError, match="at least 5 negatives"):
        ms.train.forest(positives, negatives[:1], motifs=MOTIFS)
    frame = pl.DataFrame({"sequence": ["c"], "position": [0], "ref": ["A"], "alt": ["C"]})
    assert ms.variants(model, frame, genome={"c": "ACGT" * 9})["change"].is_not_null().all()


def test_forest_command_prints_importances(cli, write):
    write("train.fa", format_fasta(simulate_contrast(2)[0]))
    command = "train", "forest", "--positives", "train.fa", "--motifs", MOTIFS, "-o", "x.model"
    assert cli(*command, "--trees", 10).table["motif"][0] == "TGACGTCA"
    cli(*command, "--aliens", "train.fa").assert_error(2, "need --test")


def test_neural_command_names_extra_without_torch(cli, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    write("train.fa", format_fasta(simulate_contrast(2)[0]))
    cli("train", "neural", "--positives", "train.fa", "-o", "x").assert_error(1, "extra 'neural'")
