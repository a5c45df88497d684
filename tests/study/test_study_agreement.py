"""Approval of experiments and detection of artifacts. Known motifs replace discovered ones."""

import numpy as np
import polars as pl
import pytest
from studies import CEBP, CTCF, ETS, FOX, GATA, SRF, get_verdicts, run_study, simulate_study

import motifscan as ms


def run_with_motifs(directory, learned, **options):
    """Run a study. `learned` maps a dataset, or a factor for external motifs, to JASPAR IDs."""
    rows = []
    for source, labels in learned.items():
        factor, _, kind = source.partition("_")
        motifs = ms.read_motifs(f"jaspar:{labels}")
        ms.convert([m.replace(id=f"{source}:{m.id}") for m in motifs], directory / f"{source}.meme")
        rows.append((f"{source}.meme", factor, source if kind else None))
    schema = dict.fromkeys(["path", "factor", "dataset"], pl.String)
    pl.DataFrame(rows, schema, orient="row").write_csv(directory / "motifs.csv")
    return run_study(directory, **{"known": None} | options)


def run_with_true_motifs(directory, motifs_by_factor, **options):
    """Simulate and run a study whose learned motifs are exactly the simulated ones."""
    simulate_study(directory, motifs_by_factor)
    learned = {
        f"{factor}_{kind}": labels
        for factor, motif_ids in motifs_by_factor.items()
        for kind, labels in zip(("peaks", "selex", "pbm"), motif_ids, strict=True)
        if labels
    }
    return run_with_motifs(directory, learned, **options)


def get_artifact_ids(study):
    return sorted(study.table("motifs").drop_nulls("artifact")["motif"])


def test_agreement_finds_no_working_motif_in_random_data(tmp_path):
    simulate_study(tmp_path, {"X": ("", "", "")})
    (tmp_path / "motifs.csv").write_text("path,factor\njaspar:vertebrates,X\n")
    study = run_study(tmp_path, known=None, split="always")
    assert study.metrics.filter(metric="auroc")["value"].max() > 0.6
    # The collection is represented by its motif that works on the most experiments.
    assert len(study.agreement) == 3
    assert not study.agreement["works"].any()
    assert set(get_verdicts(study).values()) == {None}


def test_agreement_controls_for_base_composition(tmp_path, rng):
    probes = ["".join(probe) for probe in rng.choice(list("ACGT"), (5000, 35))]
    signal = np.exp([(probe.count("A") + probe.count("T")) / 4 for probe in probes])
    pl.DataFrame({"sequence": probes, "signal": signal}).write_csv(tmp_path / "sticky.csv")
    (tmp_path / "datasets.csv").write_text("dataset,factor,kind,path\nsticky,X,pbm,sticky.csv\n")
    (tmp_path / "motifs.csv").write_text("path,factor\niupac:TAWWWWTA,X\n")
    study = run_study(tmp_path, known=None)
    assert study.agreement["auroc"].item() > 0.8
    assert not study.agreement["works"].item()


def test_approval_is_undecided_if_two_platforms_disagree(tmp_path):
    study = run_with_true_motifs(tmp_path, {"X": (GATA, CTCF, None)}, approved=True)
    assert get_verdicts(study) == {"X_peaks": None, "X_selex": None}
    assert study.table("datasets")["ranked"].all()
    assert not (study.directory / "approved.meme").exists()


def test_approval_ignores_cofactor_matching_swapped_label(tmp_path):
    simulate_study(tmp_path, {"X": (CTCF, GATA, None)})
    study = run_with_motifs(tmp_path, {"X_peaks": f"{CTCF},{GATA}", "X_selex": GATA})
    assert get_verdicts(study) == {"X_peaks": None, "X_selex": None}


def test_approval_uses_one_motif_per_external_collection(tmp_path):
    simulate_study(tmp_path, {"X": (GATA, GATA, CTCF)})
    study = run_with_motifs(tmp_path, {"X": f"{CTCF},{GATA},{SRF}"})
    assert get_verdicts(study) == {"X_peaks": True, "X_selex": True, "X_pbm": None}


def test_approval_accepts_uncontradicted_replicates(tmp_path):
    simulate_study(tmp_path, {"X": (None, GATA, None), "Y": (None, GATA, None)})
    sheet = "dataset,factor,kind,path\nX_a,X,selex,X.cycle*\nX_b,X,selex,{}.cycle*\n"
    learned = {"X_a": GATA, "X_b": GATA}
    (tmp_path / "datasets.csv").write_text(sheet.format("Y"))
    assert get_verdicts(run_with_motifs(tmp_path, learned)) == {"X_a": True, "X_b": True}
    assert get_verdicts(run_with_motifs(tmp_path, learned | {"X": SRF})) == {
        "X_a": None,
        "X_b": None,
    }
    # The same files under two names are not replicates.
    (tmp_path / "datasets.csv").write_text(sheet.format("X"))
    assert get_verdicts(run_with_motifs(tmp_path, learned)) == {"X_a": None, "X_b": None}


CONTAMINATED = {
    "A": (GATA, SRF, None),
    "B": (CEBP, SRF, None),
    "C": (FOX, f"{FOX},{SRF}", None),
    "D": (None, SRF, None),
    "true": (SRF, SRF, None),
}


def test_artifacts_include_motif_winning_for_unrelated_factors(tmp_path):
    study = run_with_true_motifs(tmp_path, CONTAMINATED)
    assert get_artifact_ids(study) == [f"{factor}_selex:{SRF}" for factor in "ABCD"]
    reason = study.table("motifs").drop_nulls("artifact")["artifact"][0]
    assert reason.endswith("wins on HT-SELEX for the unrelated factors A, B, C")
    assert not set(get_artifact_ids(study)) & set(study.ranks["motif"])
    assert get_verdicts(study)["C_selex"]
    assert get_verdicts(study)["true_selex"]
    assert f"D_selex:{SRF}" not in get_artifact_ids(run_study(tmp_path, known=None, exempt="D"))


def test_artifacts_use_known_motifs_on_single_platform(tmp_path):
    names = ["CTCF", "GATA3", "CEBPB", "SRF"]
    study = run_with_true_motifs(
        tmp_path, dict.fromkeys(names, (None, SRF, None)), known="jaspar:vertebrates"
    )
    assert get_artifact_ids(study) == sorted(f"{name}_selex:{SRF}" for name in names[:3])


@pytest.mark.parametrize(
    "motifs_by_factor",
    [
        pytest.param(dict.fromkeys("ABCD", (GATA, GATA, None)), id="on two platforms"),
        pytest.param(dict.fromkeys("ABCD", (None, GATA, None)), id="on one platform"),
        pytest.param(dict.fromkeys("ABCD", ("", GATA, None)), id="whose peaks failed"),
        pytest.param(dict.fromkeys("ABCD", (CTCF, GATA, None)), id="with one cofactor"),
        pytest.param(
            dict.fromkeys("ABC", (GATA, GATA, None))
            | {"D": (ETS, GATA, None), "E": (CEBP, GATA, None), "F": (FOX, GATA, None)},
            id="with swapped labels",
        ),
    ],
)
def test_artifacts_exclude_family_motif(tmp_path, motifs_by_factor):
    study = run_with_true_motifs(tmp_path, motifs_by_factor)
    assert study.agreement.filter(target_platform="HT-SELEX", works=True)[
        "factor"
    ].n_unique() == len(motifs_by_factor)
    assert get_artifact_ids(study) == []


def test_run_splits_or_skips_all_peak_sets_of_factor(tmp_path):
    simulate_study(tmp_path, {"X": (GATA, GATA, None), "Y": (GATA, None, None)})
    sheet = pl.read_csv(tmp_path / "datasets.csv").with_columns(factor=pl.lit("X"))
    sheet.write_csv(tmp_path / "datasets.csv")
    (tmp_path / "motifs.csv").write_text(
        f"path,factor,dataset,split\njaspar:{GATA},X,X_peaks,train\njaspar:{FOX},X,X_peaks,all\n"
    )
    study = run_study(tmp_path, known=None)
    splits = dict(study.table("datasets").select("dataset", "split").rows())
    assert splits == {"X_peaks": "test", "Y_peaks": "test", "X_selex": None}
    assert set(study.metrics.filter(motif=FOX)["dataset"]) == {"X_selex"}
    # FOX has no rank on peaks, and must still rank below GATA, which beats it on the reads.
    assert study.ranks.filter(level="overall")["motif"].to_list() == [GATA, FOX]


def test_split_keeps_duplicate_reads_in_one_partition(tmp_path):
    """A model that memorizes the training reads must score at chance on the test reads."""
    simulate_study(tmp_path, {"X": (None, "", None)})
    reads = list(ms.read_sequences(tmp_path / "X.cycle1.fa.gz"))
    ms.Sequences(reads[1:] + reads[:1]).write(tmp_path / "X.cycle2.fa.gz")
    sheet = pl.DataFrame(
        {"dataset": "d", "factor": "X", "kind": "selex", "path": [str(tmp_path / "X.cycle*")]}
    )
    training_reads = set(ms.sample_reads(tmp_path / "X.cycle1.fa.gz", split="train"))
    models = {"X": lambda sequences: [sequence in training_reads for sequence in sequences]}
    for split, expected in [("needed", 1), ("always", 0.5)]:
        study = ms.study.run(sheet, models, tmp_path / "out", split=split, threads=1)
        assert study.metrics.filter(protocol="top10", metric="auroc")["value"].item() == expected


def test_agreement_matches_real_data_only_to_its_factor(reference, tmp_path):
    data = reference / "benchmarks/data"
    paths = {
        "CEBPB": ("pbm", data / "pbm/Cebpb_ME.tsv.gz"),
        "EGR2": ("pbm", data / "pbm/Egr2_ME.tsv.gz"),
        "SOX14": ("pbm", reference / "discovery/pbm_Sox14/train.tsv.gz"),
        "GATA3": ("selex", data / "selex/GATA3*"),
        "library": ("selex", data / "selex/TGTCGT*"),
    }
    rows = [(name, "X", kind, str(path)) for name, (kind, path) in paths.items()]
    datasets = pl.DataFrame(rows, ["dataset", "factor", "kind", "path"], orient="row")
    tools = ["CEBPB", "EGR2", "SOX14", "GATA3", "FOXA1", "CTCF", "MAX", "SPI1"]
    motifs = pl.DataFrame({"path": [f"jaspar:{t}" for t in tools], "factor": "X", "tool": tools})
    study = ms.study.run(datasets, motifs, tmp_path, known=None, sample=30_000, threads=1)
    actual = study.agreement.filter("works").select("source", "target").rows()
    assert actual == [(name, name) for name in sorted(tools[:4])]
