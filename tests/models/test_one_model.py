"""Motifs, trained models and functions share one interface; each option applies or is rejected."""

import numpy as np
import polars as pl
import pytest
from simulation import format_fasta, simulate_contrast

import motifscan as ms

CTCF = "jaspar:MA0139.2"


def count_gata(sequences):
    return [sequence.count("GATAA") + sequence.count("TTATC") for sequence in sequences]


@pytest.fixture(scope="module")
def svm():
    return ms.train.svm(*simulate_contrast(1), id="svm")


def test_function_model_works_in_all_analyses(example_study, tmp_path):
    assert ms.score(count_gata, ["GATAAGATAA", "CC"]).select("motif", "score").rows() == [
        ("count_gata", 2),
        ("count_gata", 0),
    ]
    peaks, genome = example_study / "GATA3.peaks.tsv", example_study / "genome.fa.gz"
    table = ms.evaluate([count_gata, lambda sequences: [0] * len(sequences)], peaks, genome=genome)
    assert table["motif"].to_list() == ["count_gata", "lambda"]
    assert table["auroc"][0] > 0.65
    assert ms.benchmark.peaks(count_gata, peaks, genome=genome)["value"][0] > 0.65
    assert (
        ms.benchmark.pbm({"mine": count_gata}, example_study / "GATA3.array.tsv")["motif"][0]
        == "mine"
    )
    snv = pl.DataFrame({"sequence": ["c"], "position": [3], "ref": ["A"], "alt": ["C"]})
    assert ms.variants(count_gata, snv, genome={"c": "CCGATAACC"})["change"].item() == -1
    sheet = pl.DataFrame({"dataset": ["d"], "factor": "GATA3", "kind": "peaks", "path": str(peaks)})
    study = ms.study.run(
        sheet, {"GATA3": [count_gata, CTCF]}, tmp_path / "out", genome=genome, threads=1
    )
    aurocs = study.metrics.filter(metric="auroc")
    assert aurocs["value"][0] == ms.benchmark.peaks(count_gata, peaks, genome=genome)["value"][0]


def test_study_does_not_cache_function_results(example_study, tmp_path):
    path = str(example_study / "GATA3.array.tsv")
    sheet = pl.DataFrame({"dataset": ["d"], "factor": "GATA3", "kind": "pbm", "path": path})
    aurocs = []
    for sign in (1, -1):
        models = {
            "GATA3": {
                "same name": lambda sequences, sign=sign: sign * np.array(count_gata(sequences))
            }
        }
        study = ms.study.run(sheet, models, tmp_path, threads=1)
        aurocs.append(study.metrics.filter(protocol="pbm", metric="auroc")["value"].item())
    assert aurocs[0] == pytest.approx(1 - aurocs[1])


def test_score_keeps_motif_sites_with_other_models(svm, example_sequence):
    sequences = [example_sequence[:300], example_sequence[500:900]]
    expected, actual = ms.score(CTCF, sequences), ms.score([count_gata, CTCF, svm], sequences)
    assert actual.filter(motif="MA0139.2").equals(expected)
    assert actual.filter(motif="svm")["start"].null_count() == 2


def test_motif_set_scores_variant_by_best_member():
    motifs = ms.read_motifs("jaspar:MA0139.2,MA0035.5")
    snv = pl.DataFrame(
        {"sequence": ["chr20_piece"], "position": [199743], "ref": ["T"], "alt": ["A"]}
    )
    individual = ms.variants(motifs, snv, genome="example:chr20", pvalue=1)
    combined = ms.variants(ms.MotifSet(motifs), snv, genome="example:chr20")
    assert combined["alt_score"].item() == pytest.approx(individual["alt_score"].max(), abs=1e-4)


@pytest.mark.parametrize("returned", [1.0, [1.0], [[1, 2]] * 3, ["a", "b", "c"], None])
def test_score_requires_one_number_per_sequence(returned):
    with pytest.raises(ms.InputError, match="must return"):
        ms.score(lambda _: returned, ["AC", "GT", "TT"])


def test_skip_masked_applies_to_trained_models(svm):
    sequence = "ACGTTGCATGCATTGCA" + "tgacgtcatc" + "GGCATTACGGATCA"
    masked = ms.score_matrix(svm, [sequence], skip_masked=True)
    assert masked == ms.score_matrix(svm, [sequence.replace("tgacgtcatc", "N" * 10)])
    assert masked != ms.score_matrix(svm, [sequence])


@pytest.mark.parametrize(
    "option",
    [("--background", "missing.txt"), ("--pseudocount", -5), ("--pseudocount", 1), ("--combine",),
     ("--strand", "+"), ("--method", "count"), ("--order", 1)],
)  # fmt: skip
def test_commands_reject_motif_options_for_trained_model(cli, svm, write, tmp_path, option):
    svm.save(tmp_path / "svm.model")
    write("a.fa", format_fasta(simulate_contrast(2)[0]))
    cli("score", "svm.model", "a.fa", *option).assert_error(2, option[0][2:])
    cli("evaluate", "svm.model", "--positives", "a.fa", *option).assert_error(2, option[0][2:])


def test_score_rejects_unknown_keyword(svm):
    with pytest.raises(TypeError, match="pseudocont"):
        ms.score(svm, ["ACGT"], pseudocont=1)


def test_calibration_applies_to_sets_and_mixed_models(svm, example_sequence):
    options = {"method": "count", "err": 1e-3, "calibration": ms.calibrate(CTCF, "example:chr20")}
    [[expected]] = ms.score_matrix(CTCF, example_sequence[:20_000], **options)
    assert expected > 10
    assert ms.score_matrix(CTCF, example_sequence[:20_000], combine=True, **options) == expected
    assert ms.score_matrix([svm, CTCF], example_sequence[:20_000], **options)[0, 1] == expected


def test_single_strand_score_is_independent_of_other_motifs(ctcf, example_sequence):
    rna, options = ctcf.replace(id="rna", single_strand=True), {"background": [4, 1, 2, 3]}
    expected = [ms.score(motif, example_sequence[:5000], **options) for motif in (rna, ctcf)]
    assert ms.score([rna, ctcf], example_sequence[:5000], **options).equals(pl.concat(expected))


@pytest.mark.parametrize(("combine_method", "reduce"), [("sum", np.sum), ("max", np.max)])
def test_combine_method_reduces_member_occupancies(combine_method, reduce):
    inputs = "jaspar:TP73,TP53,FOS", simulate_contrast(1)[0]
    expected = reduce(ms.score_matrix(*inputs, method="occupancy"), axis=1)
    options = {"combine": True, "combine_method": combine_method}
    actual = ms.score_matrix(*inputs, method="occupancy", **options)[:, 0]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
