import gzip

import naive
import numpy as np
import polars as pl
import pytest
from frames import cast_categoricals

import motifscan as ms

# MetArea multiplies counts, or frequencies, by 1e9 and adds a pseudocount of 1.
METAREA = {"pseudocount": 1e-9, "bootstrap": 0, "leading": 0}


@pytest.fixture(scope="module")
def data(reference):
    return reference / "pairs/data"


@pytest.fixture(scope="module")
def promoters(data):
    return ms.read_sequences(data / "promoters_human_500bp.fa.gz")


def read_expected(data, name):
    return pl.read_csv(data.parent / f"expected/{name}.tsv", separator="\t", null_values="NA")


def get_set_paths(data, name):
    return data / f"{name}_peaks.fa.gz", data / f"{name}_background.fa.gz"


def read_frequencies(data, name):
    return ms.read_motifs(data / f"motifs/{name}.pfm")[0].replace(id=name, site_count=1)


def create_offset_function(motifs, classes, calibration, **weighting):
    """Return a function for MetArea's extra area, which comes from starting at precision 1."""
    tables = ms.calibrate(motifs, calibration, **weighting)
    levels = [
        dict(
            zip(
                tables,
                tables.compute_log_errs(
                    tables, ms.score_matrix(motifs, class_values, **weighting).T
                ),
                strict=True,
            )
        )
        for class_values in classes
    ]

    def compute_offset(*ids):
        positives, negatives = (
            np.max([class_values[label] for label in ids], axis=0) for class_values in levels
        )
        recall, rate = (positives >= positives.max()).mean(), (negatives >= positives.max()).mean()
        return recall * rate / (recall + rate) * (positives.max() > -np.log10(0.002))

    return compute_offset


def assert_areas(table, singles, pairs, compute_offset):
    actual = {
        frozenset(row[:2]): row[2:]
        for row in table.select("motif_a", "motif_b", "pauprc_joint", "rauc").rows()
    }
    for a, b, joint in pairs.select("motif_a", "motif_b", "def_joint").rows():
        assert actual[frozenset((a, b))][0] + compute_offset(a, b) == pytest.approx(joint, abs=1e-3)
    expected = dict(singles.select("motif", "def_pauprc").rows())
    for motif, area in (
        table.select("motif_a", "pauprc_a").rows() + table.select("motif_b", "pauprc_b").rows()
    ):
        assert area + compute_offset(motif) == pytest.approx(expected[motif], abs=1e-3)
    return actual


def test_pairs_matches_metarea_on_ar_peaks(data, promoters):
    singles = read_expected(data, "ar_single")
    motifs = ms.read_motifs(data / "hocomoco12_core.pcm.gz", select=singles["motif"].to_list())
    table = ms.pairs(motifs, *get_set_paths(data, "ar"), calibration=promoters, **METAREA)
    compute_offset = create_offset_function(
        motifs, get_set_paths(data, "ar"), promoters, pseudocount=1e-9
    )
    actual = assert_areas(table, singles, read_expected(data, "ar_pairs"), compute_offset)
    for partner, expected in [
        ("FOXA2.H12CORE.0.PSM.A", (0.853, 1.03)),
        ("ANDR.H12CORE.2.P.B", (0.876, 1.06)),
    ]:
        assert actual[frozenset(("ANDR.H12CORE.0.P.B", partner))] == pytest.approx(
            expected, abs=0.02
        )


def test_pairs_matches_metarea_on_discovered_motifs(data, promoters):
    motifs = ms.Motifs(read_frequencies(data, f"streme{i}") for i in range(1, 8))
    pairs = read_expected(data, "bhlha15_pairs")
    assert_areas(
        ms.pairs(motifs, *get_set_paths(data, "bhlha15"), calibration=promoters, **METAREA),
        read_expected(data, "bhlha15_single"),
        pairs,
        create_offset_function(motifs, get_set_paths(data, "bhlha15"), promoters, pseudocount=1e-9),
    )
    joined = cast_categoricals(ms.compare(motifs, method="columns")).join(
        pairs, on=["motif_a", "motif_b"]
    )
    for actual, expected in joined.select("similarity", "ref_similarity").rows():
        # The original prints 1 for any p-value from 0.05 up.
        assert max(actual, 1.301) == pytest.approx(
            max(expected, 1.301), abs=0.2 if expected < 6 else 0.7
        )


def test_pairs_matches_metarea_with_sitega_model(data, promoters):
    model, peaks = (
        ms.read_motifs(data / "motifs/sga_bhlha15.mat")[0],
        get_set_paths(data, "bhlha15"),
    )
    best = ms.score_matrix(model, peaks[0])[:200, 0]
    np.testing.assert_allclose(
        best, read_expected(data, "sitega_best_scores")["sga_bhlha15_on_bhlha15_peaks"], atol=1e-6
    )
    table = ms.pairs(
        [read_frequencies(data, "bhlha15_denovo"), model],
        *peaks,
        calibration=promoters,
        pseudocount=1e-9,
    )
    assert table.row(0)[2:6] == pytest.approx(
        read_expected(data, "bhlha15_pwm_sitega").row(1)[1:], abs=1e-3
    )


def test_pairs_reads_metarea_calibration_tables(cli, data):
    first, second = (data / f"motifs/BHA15.H12CORE.{name}.B.pcm" for name in ("0.P", "1.SM"))
    peaks, background = get_set_paths(data, "bhlha15")
    options = (
        "--calibration",
        data / "mm10_tables",
        "--pseudocount",
        1e-9,
        "--positives",
        peaks,
        "--negatives",
        background,
    )
    row = cli("pairs", second, "--anchor", first, *options).table.row(0)
    assert row[2:6] == pytest.approx(read_expected(data, "bha15_mm10_pair").row(2)[2:6], abs=1e-3)


def test_pairs_matches_metarea_on_top_motifs(data, tmp_path):
    tables = pl.read_csv(
        gzip.decompress((data / "jaspar2024_insects_dm6_tables.tsv.gz").read_bytes()),
        separator="\t",
    )
    for (motif,), rows in tables.group_by("motif"):
        rows.drop("motif").write_csv(
            tmp_path / f"{motif}.dist", separator="\t", include_header=False
        )
    motifs = ms.read_motifs(data / "jaspar2024_insects.pcm.gz")
    options = {"calibration": tmp_path, "pseudocount": 1, "leading": 0}
    singles = read_expected(data, "insects_on_bhlha15_single")
    ranked = cast_categoricals(
        ms.evaluate(motifs, *get_set_paths(data, "bhlha15"), **options)
    ).join(singles, on="motif")
    compute_offset = create_offset_function(
        motifs, get_set_paths(data, "bhlha15"), tmp_path, pseudocount=1
    )
    actual = ranked["pauprc"].to_numpy() + list(map(compute_offset, ranked["motif"]))
    np.testing.assert_allclose(actual, ranked["def_pauprc"], atol=1e-3)
    table = ms.pairs(motifs, *get_set_paths(data, "bhlha15"), top=5, **options)
    assert len(table) == 10
    assert_areas(table, singles, read_expected(data, "insects_on_bhlha15_pairs"), compute_offset)


SITES = {"a": "TGACTCATCG", "b": "CCGGAAGTAC", "c": "TTGTTTACGA"}


def simulate_peaks(rng, draw_site_names):
    """Return peaks with a fixed slot for each site, and negatives."""

    def simulate_peak():
        text, present = naive.generate_sequence(rng, 90), draw_site_names()
        return "".join(
            site + text[:20] if name in present else text[30 * i : 30 * i + 30]
            for i, (name, site) in enumerate(SITES.items())
        )

    return [simulate_peak() for _ in range(200)], [
        naive.generate_sequence(rng, 90) for _ in range(400)
    ]


def create_motif(name, pseudocount=1):
    return ms.Motif.from_counts(
        20 * ms.Motif.from_sites([SITES[name]]).matrix + pseudocount, f"{name}{pseudocount}"
    )


def test_pairs_finds_planted_exclusive_pair(rng, tmp_path):
    peaks, negatives = simulate_peaks(
        rng, lambda: rng.choice(["a", "b", ""], p=[0.4, 0.4, 0.2]) + "c" * (rng.random() < 0.2)
    )
    motifs = [*map(create_motif, SITES), ms.Motif.from_sites(["GCGCGCGCGCGC"], "absent")]
    table = ms.pairs(motifs, peaks, negatives, report=tmp_path / "r.html")
    best = table.row(0, named=True)
    assert (best["motif_a"], best["motif_b"]) == ("a1", "b1")
    assert 1.5 < best["rauc_low"] < best["rauc"] < best["rauc_high"]
    assert best["exclusion_padj"] == pytest.approx(6 * best["exclusion_pvalue"], abs=0)
    assert table["exclusive"].to_list() == [True] + [False] * 5
    assert "RAUC" in (tmp_path / "r.html").read_text()

    tables = ms.calibrate(motifs, negatives)
    levels = [
        table.compute_log_errs(row)
        for table, row in zip(
            tables.values(), ms.score_matrix(motifs, peaks + negatives).T, strict=True
        )
    ]
    assert best["pauprc_joint"] == pytest.approx(
        ms.metrics.pauprc(*np.split(np.maximum(*levels[:2]), [200]), -np.log10(0.002))
    )


def test_exclusion_test_controls_error_rate(rng):
    motifs, pvalues = [create_motif("a"), create_motif("b"), create_motif("a", 2)], []
    for _ in range(100):
        peaks, negatives = simulate_peaks(
            rng, lambda: [name for name in "ab" if rng.random() < 0.45]
        )
        table = ms.pairs(
            motifs[1:], peaks, negatives, anchor=motifs[0], keep_common=True, bootstrap=0
        )
        pvalues.append(table.sort("motif_b")["exclusion_pvalue"])
    near_duplicate, independent = np.array(pvalues).T
    assert near_duplicate.min() > 0.99
    assert (independent <= 0.05).sum() <= 9
    assert 0.2 < (independent <= 0.5).mean() < 0.6


def test_pairs_filters_common_motifs_and_gives_null_rauc(example_sequence):
    motifs = [create_motif("a"), create_motif("b"), ms.Motif.from_sites(["CAGGC"], "common")]
    with pytest.warns(ms.MotifscanWarning, match="left out 1 motifs.*common"):
        table = ms.pairs(motifs, ["A" * 50] * 5, [example_sequence], top=3)
    assert table.select("pauprc_joint", "rauc", "exclusion_pvalue").rows() == [(0, None, 1)]


@pytest.mark.parametrize("seed", range(3))
def test_pairs_finds_no_exclusion_in_random_regions(jaspar, seed):
    text = ms.read_sequences("example:genome")[0]
    starts = np.random.default_rng(seed).choice(len(text) // 400 - 1, 1500, replace=False) * 400
    table = ms.pairs(jaspar[seed::20], [text[start : start + 200] for start in starts], bootstrap=0)
    assert table["exclusive"].count() == 120
    assert not table["exclusive"].any()
