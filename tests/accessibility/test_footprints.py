import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import motifscan as ms
from motifscan.accessibility.footprints.statistics import AccessibilityModel
from motifscan.sequences.genome import EXAMPLES

READS = ["example:atac_treated", "example:atac_control"]
OPTIONS = {
    "peaks": "example:atac_peaks",
    "genome": "example:genome",
    "motifs": "jaspar:MA0139.2,MA0035.5,SP1,FOS,MAX,SOX2,FOXA1,ELK4",
}


def read_bed(path):
    table = pl.read_csv(EXAMPLES.get(path, path), separator="\t", has_header=False)
    return table.rename(
        dict(zip(table.columns, ["chrom", "start", "end", "barcode"], strict=False))
    )


def write_bed(frame, path):
    frame.write_csv(path, separator="\t", include_header=False)
    return path


def read_tsv(path):
    return pl.read_csv(path, separator="\t")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("footprints")
    ms.footprints(READS, directory, tracks=True, threads=2, **OPTIONS)
    return directory


def test_footprints_finds_simulated_factors(results):
    top = read_tsv(results / "differential.tsv").row(0, named=True)
    assert (top["condition_a"], top["name"]) == ("atac_treated", "GATA1")
    assert min(top["z"], top["protection_z"]) > 4
    protected = read_tsv(results / "motifs.tsv").filter(pl.col("qvalue") < 0.01)
    expected = {("atac_treated", "CTCF"), ("atac_treated", "GATA1"), ("atac_control", "CTCF")}
    assert set(protected.select("sample", "name").rows()) == expected
    conclusion = json.loads((results / "run.json").read_text())["conclusion"]
    assert conclusion.startswith("Peaks with GATA1 motifs are more accessible in atac_treated")
    # Unchanged peaks lose only in proportion.
    assert "accessible in atac_control" not in conclusion
    assert "compares libraries" in conclusion


def test_cut_counts_match_brute_force(results):
    fragments = read_bed(READS[0]).unique()
    cuts = np.sort(np.concatenate([fragments["start"], fragments["end"]]))
    sites = pl.read_parquet(results / "sites.parquet").filter(sample="atac_treated")
    centers = ((sites["start"] + sites["end"]) // 2).to_numpy()
    expected = np.searchsorted(cuts, centers + 51) - np.searchsorted(cuts, centers - 50)
    assert sites["cut_count"].to_list() == expected.tolist()
    assert sites.select((pl.col("binding_score").diff().over("motif") <= 0).all()).item()
    counts = read_tsv(results / "counts.tsv")
    expected = np.searchsorted(cuts, counts["end"]) - np.searchsorted(cuts, counts["start"])
    assert counts["atac_treated"].to_list() == expected.tolist()
    expected = np.zeros(101)
    for start, end, strand in sites.filter(name="CTCF").select("start", "end", "strand").rows():
        offsets = cuts - (start + end) // 2 if strand == "+" else (start + end - 1) // 2 - cuts
        expected += np.bincount(offsets[abs(offsets) <= 50] + 50, minlength=101)
    profile = pl.read_parquet(results / "profiles.parquet").filter(
        sample="atac_treated", name="CTCF"
    )
    assert profile["observed"].to_list() == expected.tolist()
    assert profile["expected"].sum() == pytest.approx(expected.sum(), rel=1e-4)


def test_tracks_contain_cuts(results):
    import pyBigWig

    peak = read_tsv(results / "counts.tsv").row(5, named=True)
    for kind, tolerance in {"observed": 1e-9, "expected": 0.1}.items():
        track = pyBigWig.open(str(results / f"tracks/atac_treated.{kind}.bw"))
        actual = sum(
            value for *_, value in track.intervals(peak["chrom"], peak["start"], peak["end"])
        )
        assert actual == pytest.approx(peak["atac_treated"], rel=tolerance)


def test_results_are_invariant_to_shift_order_threads_and_batches(results, tmp_path, monkeypatch):
    monkeypatch.setattr("motifscan.accessibility.footprints.sites._SITES_PER_BATCH", 200)
    paths = []
    for source, (left, right) in zip(READS, [(-4, 5), (0, 1)], strict=True):
        moved = (
            read_bed(source).reverse().with_columns(pl.col("start") + left, pl.col("end") + right)
        )
        paths.append(write_bed(moved, tmp_path / f"{source.removeprefix('example:')}.bed"))
    ms.footprints(paths, tmp_path / "out", threads=1, **OPTIONS)
    assert "+4/-5" in read_tsv(tmp_path / "out/libraries.tsv")["cuts"][0]
    assert_frame_equal(read_tsv(tmp_path / "out/counts.tsv"), read_tsv(results / "counts.tsv"))
    actual, expected = (read_tsv(path / "differential.tsv") for path in (tmp_path / "out", results))
    assert_frame_equal(actual, expected)


def test_pseudobulks_equal_separate_files(results, tmp_path):
    parts = [read_bed(source).with_columns(barcode=pl.lit(source[13:])) for source in READS]
    path = write_bed(
        pl.concat([*parts, parts[0].with_columns(barcode=pl.lit("x"))]), tmp_path / "f.tsv"
    )
    cells = pl.DataFrame({"barcode": ["treated", "control"], "type": ["T", "C"]})
    actual = ms.footprints(path, cells=cells, by="type", **OPTIONS)
    assert actual.row(0)[:2] == ("T", "C")
    np.testing.assert_allclose(actual["z"], read_tsv(results / "differential.tsv")["z"])


@pytest.mark.parametrize(("conditions", "is_significant"), [("aabb", True), ("abab", False)])
def test_replicates_must_agree(tmp_path, conditions, is_significant):
    halves = [read_bed(source).gather_every(2, offset) for source in READS for offset in (0, 1)]
    paths = [write_bed(half, tmp_path / f"s{index}.bed") for index, half in enumerate(halves)]
    sheet = pl.DataFrame({"sample": [path.stem for path in paths], "condition": list(conditions)})
    actual = ms.footprints(paths, samples=sheet, **OPTIONS).filter(name="GATA1")
    assert actual["replicate_t"].count() == 1
    assert (actual["qvalue"][0] < 0.05) == is_significant


def test_dnase_cuts_are_not_shifted(tmp_path, rng, example_sequence):
    bases = np.frombuffer(example_sequence[:50_000].upper().encode(), "S1")
    starts = np.flatnonzero((bases[1:-2] == b"T") & (bases[3:] != b"G")) + 1
    ends = np.flatnonzero((bases[2:] == b"A") & (bases[:-2] != b"C")) + 3
    starts = rng.choice(starts[starts < 49_000], 5000)
    ends = ends[np.searchsorted(ends, starts + rng.integers(50, 300, len(starts)))]
    path = write_bed(
        pl.DataFrame({"c": "chr20_piece", "s": starts, "e": ends}), tmp_path / "dnase.bed"
    )
    ms.footprints(
        path,
        tmp_path / "out",
        peaks=["chr20_piece:0-50000"],
        genome="example:chr20",
        motifs="jaspar:SP1",
    )
    assert read_tsv(tmp_path / "out/libraries.tsv")["cuts"][0].startswith("DNase")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (pl.col("start", "end") + 137, "another assembly"),
        (pl.col("chrom") + "_alt", "contigs that `genome` lacks"),
    ],
)
def test_reads_from_another_genome_are_rejected(tmp_path, edit, message):
    path = write_bed(read_bed(READS[0]).with_columns(edit), tmp_path / "reads.bed")
    with pytest.raises(ms.InputError, match=message):
        ms.footprints(path, tmp_path / "out", **OPTIONS)
    assert not (tmp_path / "out").exists()


def test_accessibility_z_matches_dense_formula(rng):
    a, b = rng.poisson(rng.gamma(2, 20, 300), (2, 300)).astype(float)
    gc, has_motif = rng.random(300), rng.random((4, 300)) < 0.3
    total, fraction = a + b, (a.sum() + 1) / (a.sum() + b.sum() + 2)
    weights, y = total / (total + 50), np.log2((a + 4 * fraction) / (b + 4 - 4 * fraction))
    design = np.column_stack([gc**0, gc, gc**2, np.log1p(total)])
    values, root = np.column_stack([y, has_motif.T]), np.sqrt(weights)[:, None]
    residuals = values - design @ np.linalg.lstsq(design * root, values * root)[0]
    scores = weights[:, None] * residuals[:, :1] * residuals[:, 1:]
    actual = AccessibilityModel.from_contrast(a, b, gc).compute_z(np.nonzero(has_motif), 4)
    np.testing.assert_allclose(actual, scores.sum(axis=0) / np.sqrt((scores**2).sum(axis=0)))


def test_sites_of_real_library_predict_chip_seq(reference, chr20, tmp_path):
    data = reference / "accessibility/data"
    expected = read_tsv(reference / "accessibility/expected/GM12878_sites.tsv.gz")
    ms.footprints(
        data / "GM12878_atac.chr20.fragments.tsv.gz",
        tmp_path,
        peaks=data / "GM12878_atac.chr20.peaks.bed.gz",
        genome={"20": chr20},
        motifs=f"jaspar:{','.join(expected['motif'].unique(maintain_order=True))}",
    )
    sites = pl.read_parquet(tmp_path / "sites.parquet").cast({"motif": pl.String})
    joined = expected.join(sites, on=["motif", "start", "end"])
    assert len(joined) > 0.98 * len(expected)
    assert (joined["cut_count"] - joined["cuts_100bp"]).abs().mean() < 0.5
    aurocs = [
        roc_auc_score(part["bound"], part["binding_score"])
        for part in joined.partition_by("factor")
    ]
    assert np.mean(aurocs) >= 0.81
    assert read_tsv(tmp_path / "libraries.tsv")["bias_bits"][0] >= 1.10
    assert read_tsv(tmp_path / "motifs.tsv")["name"][0] == "CTCF"
