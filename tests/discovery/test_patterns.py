import attribution_maps as maps
import h5py
import hdf5plugin
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulation import format_fasta

import motifscan as ms

KNOWN = "jaspar:MA0139.2,MA0035.5,MA0103.4,MA0861.1"


@pytest.fixture(scope="module")
def simulated():
    """Return codes, projected scores and sites: CTCF and GATA1 positive, ZEB1 negative."""
    rng = np.random.default_rng(3)
    codes = rng.integers(4, size=(400, 120)).astype(np.uint8)
    motifs = [ms.read_motifs(KNOWN)[id] for id in ("MA0139.2", "MA0035.5", "MA0103.4")]
    scores, sites, _ = maps.plant_sites(rng, codes, motifs, [1, 1, -1])
    return codes, scores, sites


@pytest.fixture(scope="module")
def one_hot(simulated):
    return maps.to_one_hot(simulated[0])


@pytest.fixture(scope="module")
def hypothetical(simulated, one_hot):
    return np.where(one_hot, simulated[1][:, None], np.float32(-0.125))


@pytest.fixture(scope="module")
def strings(simulated):
    return ["".join(row) for row in np.array(list("ACGT"))[simulated[0]]]


@pytest.fixture(scope="module")
def results(tmp_path_factory, hypothetical, one_hot):
    directory = tmp_path_factory.mktemp("patterns") / "results"
    ms.patterns(hypothetical, directory, sequences=one_hot, motifs=KNOWN)
    return directory


@pytest.fixture(scope="module")
def expected_instances(hypothetical, one_hot):
    return find_instances(hypothetical, sequences=one_hot)


def find_instances(attributions, **options):
    return ms.patterns(attributions, motifs=KNOWN, return_instances=True, **options)


def read_contributions(path):
    with h5py.File(path) as file:
        return [p["contrib_scores"][:] for group in file.values() for p in group.values()]


def test_patterns_names_motifs_of_both_signs(results):
    table = pl.read_csv(results / "patterns.tsv", separator="\t")
    assert table.columns[:4] == ["pattern", "sign", "seqlet_count", "log10_pvalue"]
    assert table.select("pattern", "sign", "nearest_name").rows() == [
        ("pos_patterns.pattern_0", 1, "CTCF"),
        ("pos_patterns.pattern_1", 1, "GATA1"),
        ("neg_patterns.pattern_0", -1, "ZEB1"),
    ]
    assert (table["contribution"].sign() == table["sign"]).all()
    assert "raises the prediction" in (results / "index.html").read_text()


def test_instances_match_planted_sites(simulated, expected_instances):
    ids = ["pos_patterns.pattern_0", "pos_patterns.pattern_1", "neg_patterns.pattern_0"]
    sites = simulated[2].with_columns(pattern=pl.Series(ids)[simulated[2]["label"]])
    assert maps.compute_overlap_fraction(sites, expected_instances) > 0.9
    assert maps.compute_overlap_fraction(expected_instances, sites) > 0.95
    assert 0.8 < expected_instances["coefficient"].mean() < 2


def test_h5_matrices_are_means_of_listed_seqlets(results, hypothetical, one_hot):
    arrays = {"hypothetical_contribs": hypothetical, "contrib_scores": hypothetical * one_hot}
    with h5py.File(results / "patterns.h5") as file:
        pattern = file["neg_patterns/pattern_0"]
        columns = [
            pattern[f"seqlets/{k}"][:] for k in ("example_idx", "start", "end", "is_revcomp")
        ]
        for key, array in arrays.items():
            windows = []
            for row, start, end, is_reverse in zip(*columns, strict=True):
                padding = 40 - (end - start)
                padding = (0, padding) if start else (padding, 0)
                window = np.pad(array[row, :, start:end].T, [padding, (0, 0)])
                windows.append(window[::-1, ::-1] if is_reverse else window)
            np.testing.assert_allclose(pattern[key][:], np.mean(windows, axis=0), atol=1e-5)


def test_h5_reads_as_same_motifs_as_meme(results):
    actual, expected = (ms.read_motifs(results / f"patterns.{kind}") for kind in ("h5", "meme"))
    assert [motif.id for motif in actual] == [motif.id for motif in expected]
    for first, second in zip(actual, expected, strict=True):
        np.testing.assert_allclose(first.base_probabilities, second.base_probabilities, atol=1e-4)


def test_stored_patterns_give_same_instances(results, hypothetical, one_hot, expected_instances):
    actual = find_instances(hypothetical, sequences=one_hot, patterns=results / "patterns.h5")
    assert_frame_equal(actual, expected_instances)


@pytest.mark.parametrize("layout", ["npz", "npy", "fasta", "chrombpnet", "bpnet", "finemo"])
def test_file_layouts_give_same_instances(
    tmp_path, write, layout, simulated, hypothetical, one_hot, strings, expected_instances
):
    path, sequences = tmp_path / "scores.npz", None
    np.savez_compressed(path, hypothetical)
    if layout == "npz":
        np.savez(sequences := tmp_path / "ohe.npz", one_hot.astype(bool))
    elif layout == "npy":
        np.save(path := tmp_path / "scores.npy", np.asfortranarray(hypothetical.swapaxes(1, 2)))
        np.save(sequences := tmp_path / "ohe.npy", one_hot.astype(">f4"))
    elif layout == "fasta":
        sequences = write("s.fa", format_fasta(strings))
    elif layout == "finemo":
        np.savez(path, sequences=one_hot, contributions=simulated[1])
    else:
        datasets = {"raw/seq": one_hot, "shap/seq": hypothetical}
        if layout == "bpnet":
            datasets = {"input_seqs": one_hot.mT, "hyp_scores": hypothetical.mT}
        with h5py.File(path := tmp_path / "scores.h5", "w") as file:
            for key, values in datasets.items():
                file.create_dataset(key, data=values, **hdf5plugin.Blosc())
    actual = find_instances(path, sequences=sequences)
    assert_frame_equal(actual.drop("sequence"), expected_instances.drop("sequence"))


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**20])
def test_instances_are_invariant_to_scale_and_threads(
    simulated, one_hot, expected_instances, scale
):
    actual = find_instances(simulated[1] * scale, sequences=one_hot, threads=2)
    assert_frame_equal(actual, expected_instances)


def test_regions_center_rows_on_summits(write, simulated, strings, one_hot, expected_instances):
    starts = 120 * np.arange(400)
    rows = (f"c\t{s + 10}\t{s + 90}\t.\t0\t.\t{s}\t1\t1\t50\n" for s in starts)
    regions, genome = write("p.narrowPeak", "".join(rows)), {"c": "".join(strings)}
    actual = find_instances(simulated[1], regions=regions, genome=genome)
    shifted = pl.col("start", "end") + 120 * pl.col("index")
    assert_frame_equal(actual, expected_instances.with_columns(shifted, sequence=pl.lit("c")))
    with pytest.raises(ms.InputError, match="of the bases differ from `genome`"):
        find_instances(simulated[1], sequences=one_hot[::-1], regions=regions, genome=genome)


def test_model_and_its_importance_table_give_same_patterns(tmp_path):
    sequences = ms.read_sequences("example:tp73")[:200]
    expected = ms.patterns("jaspar:MA0861.1", sequences=sequences, motifs=KNOWN)
    assert expected["nearest_name"][0] == "TP73"
    ms.write_table(ms.importance("jaspar:MA0861.1", sequences), tmp_path / "i.parquet")
    assert_frame_equal(ms.patterns(tmp_path / "i.parquet", motifs=KNOWN), expected)


def test_single_strand_separates_orientations(simulated, one_hot):
    instances = find_instances(simulated[1], sequences=one_hot, single_strand=True)
    assert instances["strand"].unique().to_list() == ["+"]
    assert instances["pattern"].n_unique() == 6


@pytest.mark.parametrize("deviation", [0, 0.15])
def test_noise_gives_empty_results(cli, tmp_path, rng, example_sequence, deviation):
    strings = [example_sequence[start : start + 200] for start in range(0, 200_000, 200)]
    (tmp_path / "s.fa").write_text(format_fasta(strings))
    np.save(tmp_path / "a.npy", maps.simulate_noise(rng, (1000, 200), deviation))
    assert cli("patterns", "a.npy", "--sequences", "s.fa", "-o", "out").code == 0
    assert pl.read_csv(tmp_path / "out/patterns.tsv", separator="\t").is_empty()
    assert "No pattern recurs" in (tmp_path / "out/index.html").read_text()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("rows", "399 rows of 120 bases"),
        ("nan", "NaN in row 7"),
        ("swapped", "not one-hot"),
        ("pickle", "dtype object"),
        ("truncated", "truncated or corrupt"),
        ("axes", "expected (regions, 4, length)"),
    ],
)
def test_command_rejects_invalid_arrays(cli, tmp_path, hypothetical, one_hot, fault, message):
    with_nan = hypothetical.copy()
    with_nan[7, 2, 5] = np.nan
    scores, sequences = {
        "rows": (hypothetical, one_hot[1:]),
        "nan": (with_nan, one_hot),
        "swapped": (one_hot, hypothetical),
        "pickle": (hypothetical.astype(object), one_hot),
        "truncated": (hypothetical, one_hot),
        "axes": (hypothetical[:, :3], one_hot),
    }[fault]
    np.save(tmp_path / "a.npy", scores)
    np.save(tmp_path / "s.npy", sequences)
    if fault == "truncated":
        (tmp_path / "a.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:5000])
    cli("patterns", "a.npy", "--sequences", "s.npy", "-o", "out").assert_error(1, message)
    assert not (tmp_path / "out").exists()


def test_one_hot_arrays_are_sequence_input(tmp_path, one_hot, strings):
    masked = one_hot.astype(np.float32)
    masked[0, :, 0], masked[0, :, 1] = 0, 0.25
    expected = ["NN" + strings[0][2:], *strings[1:]]
    np.savez(tmp_path / "ohe.npz", masked)
    assert list(ms.read_sequences(masked.mT)) == expected
    assert_frame_equal(ms.scan(KNOWN, tmp_path / "ohe.npz"), ms.scan(KNOWN, expected))


def test_patterns_recovers_reference_planted_motifs(reference, tmp_path):
    data = reference / "attributions/data"
    table = ms.patterns(data / "planted.regions.npz", tmp_path / "out", motifs=KNOWN)
    paths = data / "planted.patterns.h5", tmp_path / "out/patterns.h5"
    assert maps.count_recovered(*map(read_contributions, paths), 0.9) == len(table) >= 28


def test_patterns_recovers_tf_modisco_patterns(reference, tmp_path):
    data = reference / "attributions/data"
    scores, sequences = data / "legnet_hepg2.shap.npz", data / "legnet_hepg2.ohe.npz"
    ms.patterns(scores, tmp_path / "out", sequences=sequences, motifs=KNOWN)
    paths = data.parent / "expected/modisco.legnet_hepg2.h5", tmp_path / "out/patterns.h5"
    assert maps.count_recovered(*map(read_contributions, paths), 0.8, one_to_one=False) >= 15
    assert len(ms.read_motifs(paths[0])) == 16


def test_instances_match_reference_sites_and_finemo(reference):
    data = reference / "attributions/data"
    actual = find_instances(data / "planted.regions.npz", patterns=data / "planted.patterns.h5")
    sites = maps.read_planted_sites(data)
    hits = maps.read_finemo_hits(data.parent / "expected/finemo.planted.tsv.gz")
    assert maps.compute_overlap_fraction(sites, actual) >= 0.96
    assert maps.compute_overlap_fraction(actual, sites) >= 0.98
    assert maps.compute_overlap_fraction(hits, actual) >= 0.9
