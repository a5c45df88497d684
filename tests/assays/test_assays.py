"""Arrays, reads, k-mers and SELEX quality control."""

from collections import Counter

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

import motifscan as ms
from motifscan.datasets.arrays import read_arrays

LINKER = "GTCTGTGTTCCGTTGTCCGTGCTG"


@pytest.fixture
def spots(rng):
    return [
        (naive.generate_sequence(rng, 35), round(float(rng.lognormal(7, 1)), 1)) for _ in range(300)
    ]


def format_table(spots, row, header=""):
    return header + "".join(row.format(s=s, y=y, i=i) for i, (s, y) in enumerate(spots))


CODEBOOK = "#id_spot\trow\tcol\tcontrol\tid_probe\tpbm_sequence\tlinker_sequence\tmean_signal_intensity\tmean_background_intensity\tflag\n"  # noqa: E501


@pytest.mark.parametrize(
    ("header", "row", "linker_prefix"),
    [
        ("sequence\tsignal\tbackground\n", "{s}\t{y}\t5\n", ""),
        ("\ufeffMy array\r\n\r\nSequence;Intensity\r\n", '"{s}";{y};\r\n;;\r\n', ""),
        ("", "{y}  {s}\n", ""),
        ("oligo,Cebpb\n", "{s},{y}\n", ""),
        ("", "{y}\t{s}" + LINKER + "\n", "GTCTGT"),
        (
            CODEBOOK + "0\t1\t1\tTRUE\tdark\t\t\t5\t\t0\n0\t1\t2\tFALSE\tx\tACGT\tCC\t5\t\t1\n",
            "{i}\t2\t{i}\tFALSE\tp{i}\t{s}\tCCTGTGTG\t{y}\t\t0\n",
            "CCTGTG",
        ),
    ],
)
def test_read_array_parses_dialects(write, spots, header, row, linker_prefix):
    array = ms.read_array(write("a.txt", format_table(spots, row, header)))
    assert (array.name, list(array.sequences)) == ("a", [s + linker_prefix for s, _ in spots])
    assert array.intensities.tolist() == [y for _, y in spots]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "sequence\tsignal\nACGTACGTAC\t1\nACGTACGTAA\t1,5\n",
            "line 3: an intensity must be a number with a decimal point",
        ),
        ("sequence,signal\nACGTACGTAC,1,5\n", "line 2: more cells"),
        ("sequence,signal\nACGTACGTAC,1\nhello,2\n", "line 3: a sequence must be DNA"),
        ("sequence,signal\nACGTACGTAC,NA\n", "no unflagged probe has an intensity"),
        ("ACGTACGTAC,1,2\n", "could all be intensities"),
        (">x\nACGTACGTAC\n", "expected a table"),
        ("sequence,signal\n", "no probes"),
    ],
)
def test_read_array_rejects_malformed_file(write, content, message):
    with pytest.raises(ms.InputError, match=message):
        ms.read_array(write("a.csv", content))


def test_read_array_skips_and_counts_missing_intensities(write, spots):
    path = write("a.csv", format_table(spots, "{s},{y}\n") + "ACGTACGTACGT,\nACGTACGTACGA,NaN\n")
    with pytest.warns(ms.MotifscanWarning, match="2 of 302 probes"):
        assert len(ms.read_array(path).sequences) == 300


def test_pbm_metrics_match_scikit_learn(rng):
    motif, sequences = (
        naive.generate_motif(rng, 6),
        [naive.generate_sequence(rng, 30) for _ in range(3000)],
    )
    odds = np.log2(4 * (motif.probabilities + 1e-4) / 1.0004)
    scores = np.array(
        [np.exp2(naive.score_windows(odds, sequence)).sum() for sequence in sequences]
    )
    y = (scores + 1) * rng.lognormal(0, 1, len(sequences))
    actual = ms.benchmark.pbm(motif, pl.DataFrame({"sequence": sequences, "signal": y}))
    cutoffs = [
        min(y.mean() + 4 * y.std(), np.sort(y)[-50]),
        np.median(y) + 4 * stats.median_abs_deviation(y) / 0.6745,
    ]
    for protocol, cutoff in zip(["pbm", "pbm_mad"], cutoffs, strict=True):
        metrics, bound = (
            dict(actual.filter(protocol=protocol).select("metric", "value").rows()),
            y >= cutoff,
        )
        fpr, tpr, _ = roc_curve(bound, scores, drop_intermediate=False)
        assert metrics["auroc"] == pytest.approx(roc_auc_score(bound, scores), abs=1e-5)
        assert metrics["sensitivity"] == pytest.approx(tpr[fpr <= 0.01].max())
        assert metrics["spearman"] == pytest.approx(
            stats.spearmanr(scores[bound], y[bound])[0], abs=1e-4
        )


@pytest.mark.parametrize("method", ["sd", "sdqn", "qnzs"])
def test_normalize_matches_codebook(reference, method, tmp_path):
    actual = ms.pbm.normalize(sorted(reference.glob("benchmarks/data/pbm/grid/*")), method=method)
    expected = pl.read_csv(
        reference / "benchmarks/expected/pbm_preprocessing.tsv.gz", separator="\t"
    )
    both = expected.join(actual, left_on=["array", "id_probe"], right_on=["dataset", "probe"])
    assert len(both) == 3000
    np.testing.assert_allclose(both["signal"], both[method], rtol=1e-8, atol=1e-8)
    for suffix in ("tsv", "parquet"):
        ms.write_table(actual, tmp_path / f"all.{suffix}")
        arrays = read_arrays(tmp_path / f"all.{suffix}")
        assert [array.name for array in arrays] == actual["dataset"].unique(
            maintain_order=True
        ).to_list()
        assert (
            arrays[0].intensities.tolist()
            == actual.filter(dataset="Cebpb", flag=False)["signal"].to_list()
        )


def test_normalize_aligns_probes_and_rejects_other_designs(write, spots):
    a = write("a.csv", format_table(spots, "{s},{y}\n"))
    b = write("b.csv", format_table([(s, y * 3) for s, y in spots[::-1]], "{s},{y}\n"))
    c = write("c.csv", format_table([(s, y * 9) for s, y in spots[1:]], "{s},{y}\n"))
    with_missing = write(
        "d.csv",
        format_table([(s, "NA" if i == 1 else y) for i, (s, y) in enumerate(spots)], "{s},{y}\n"),
    )
    signal = ms.pbm.normalize([a, b, with_missing], method="qnzs")["signal"]
    assert signal[:300].to_list() == signal[300:600].to_list()[::-1]
    assert signal[601] is None
    with pytest.raises(ms.InputError, match=r"different probes \(299 and 300"):
        ms.pbm.normalize([a, b, c], method="qnzs")
    with pytest.raises(ms.InputError, match="row and col"):
        ms.pbm.normalize(a)


def test_sample_reads_is_distinct_and_uniform(rng):
    distinct = [naive.generate_sequence(rng, 20) for _ in range(2000)]
    reads = distinct + [read.lower() for read in distinct[:200]] * 20 + ["ACGTN" * 4]
    assert list(ms.sample_reads(reads)) == distinct
    samples = [list(ms.sample_reads(reads, size=100, seed=seed)) for seed in range(40)]
    assert {len(set(sample)) for sample in samples} == {100}
    assert set(ms.sample_reads(reads[::-1], size=100, seed=0)) == set(samples[0])
    assert sum(len(set(sample) & set(distinct[:200])) for sample in samples) == pytest.approx(
        400, abs=70
    )
    assert list(ms.sample_reads([distinct[:4], distinct[4:]], split="test", by_record=True))[
        :2
    ] == [distinct[2], distinct[6]]


def test_sample_reads_keeps_copies_in_one_partition(rng):
    distinct = [naive.generate_sequence(rng, 20) for _ in range(3000)]
    reverse_complements = [read[::-1].translate(str.maketrans("ACGT", "TGCA")) for read in distinct]
    cycles = [distinct, list(rng.choice(distinct, 5000)), reverse_complements]
    train, test = (set(ms.sample_reads(cycles, split=split)) for split in ("train", "test"))
    assert (len(train & test), len(test) / 6000) == (0, pytest.approx(1 / 3, abs=0.03))
    assert all(
        (read in test) == (other in test)
        for read, other in zip(distinct, reverse_complements, strict=True)
    )


def test_selex_benchmark_warns_on_mixed_lengths(rng, ctcf):
    with pytest.warns(ms.MotifscanWarning, match="mixed lengths, from 20 to 30"):
        table = ms.benchmark.selex(ctcf, [naive.generate_sequence(rng, n) for n in [20, 30] * 200])
    assert table["value"].is_between(0.2, 0.8).all()


@pytest.mark.parametrize(
    ("reads", "message"),
    [(["ACGT" * 5] * 500, "1 distinct"), (["ANNA"], "none of"), (["A" * 1001], "longer than")],
)
def test_selex_benchmark_rejects_unusable_reads(ctcf, reads, message):
    with pytest.raises(ms.InputError, match=message):
        ms.benchmark.selex(ctcf, reads)


def list_kmers(sequence, k):
    return [
        sequence[i : i + k] for i in range(len(sequence) - k + 1) if "N" not in sequence[i : i + k]
    ]


def canonicalize_kmer(kmer):
    return min(kmer, naive.reverse_complement(kmer))


@pytest.mark.parametrize("k", [1, 2, 5])
def test_kmer_counts_match_brute_force(rng, k):
    sequences = [
        naive.generate_sequence(rng, n) + "N" + naive.generate_sequence(rng, 9) for n in range(60)
    ]
    kmers = [kmer for sequence in sequences for kmer in list_kmers(sequence, k)]
    for single_strand, expected in [
        (True, Counter(kmers)),
        (False, Counter(map(canonicalize_kmer, kmers))),
    ]:
        actual = ms.kmers.count(sequences, k=k, single_strand=single_strand)
        assert dict(actual.filter(pl.col("count") > 0).select("kmer", "count").rows()) == expected
        assert actual["frequency"].sum() == pytest.approx(1)


def test_kmer_scores_and_correlations_match_brute_force(spots, rng):
    array = pl.DataFrame(spots, ["sequence", "signal"], orient="row")
    signals_by_kmer = {}
    for sequence, signal in spots:
        for kmer in set(map(canonicalize_kmer, list_kmers(sequence, 4))):
            signals_by_kmer.setdefault(kmer, []).append(signal)
    for statistic, function in [("median", np.median), ("mean", np.mean)]:
        actual = dict(
            ms.kmers.score(array, k=4, statistic=statistic).select("kmer", "score").rows()
        )
        assert actual == pytest.approx(
            {kmer: function(signals) for kmer, signals in signals_by_kmer.items()}
        )
    cycles = [
        [naive.generate_sequence(rng, 30, [0.3, 0.3, 0.2, 0.2]) for _ in range(900)]
        for _ in range(2)
    ]
    counts = [
        Counter(w for t in c for s in (t, naive.reverse_complement(t)) for w in list_kmers(s, 4))
        for c in cycles
    ]
    ratios = {kmer: counts[1][kmer] / counts[0][kmer] for kmer in actual}
    table = ms.kmers.compare(array, cycles, k=4, top=20).filter(method_b="ratio")
    for ranking, row in zip([actual, ratios], table.iter_rows(named=True), strict=True):
        top = sorted(sorted(actual), key=ranking.get, reverse=True)[:20]
        pair = [actual[kmer] for kmer in top], [ratios[kmer] for kmer in top]
        assert row["pearson"] == pytest.approx(stats.pearsonr(*pair)[0])
        assert row["spearman"] == pytest.approx(stats.spearmanr(*pair)[0], abs=0.01)


@pytest.mark.parametrize("capacity", [1 << 21, 400])
def test_selex_checks_detect_simulated_biases(rng, monkeypatch, capacity):
    monkeypatch.setattr(ms.selex, "_COUNTER_CAPACITY", capacity)
    true_reads = [
        naive.generate_sequence(rng, 6) + "TGACGTCT" + naive.generate_sequence(rng, 6)
        for _ in range(300)
    ]
    near_match, false_read = "GGGGGGAGACCTCAGGGGGG", "CCCCCCCCACCCCCCCCTCC"
    pool = [naive.generate_sequence(rng, 20) for _ in range(2000)]
    cycles = [
        pool,
        [*pool[:1000], *true_reads * 2, *[near_match] * 4, false_read],
        [*pool[:500], *true_reads, *[near_match] * 40, *[false_read] * 300],
    ]
    actual = ms.selex.checks(
        [list(rng.permutation(cycle)) for cycle in cycles], expect="GACGTCAT", top=5
    )
    rows = actual.cycles.rows(named=True)
    assert [(row["top_kmer"], row["matches"]) for row in rows[1:]] == [
        ("TGACGTCT", True),
        ("CCCCCCCC", False),
    ]
    assert rows[2]["C"] == pytest.approx("".join(cycles[2]).count("C") / (20 * len(cycles[2])))
    assert rows[2]["poly_c_growth"] > 50 * rows[2]["other_growth"]
    assert rows[0]["over_selection"] is None
    assert "few reads dominate" in rows[2]["over_selection"]
    assert "the expected 8-mer was lost" in rows[2]["over_selection"]
    oligos = ms.selex.checks(cycles, seed_words="TGACGTCW", top=2).oligos[-2:]
    assert oligos.select("read", "count", "false", "previous_count").rows() == [
        (false_read, 300, True, 1),
        (near_match, 40, False, 4),
    ]
    assert oligos["skew"][0] == 0.9
    assert oligos["enrichment"][1] == pytest.approx(10 * len(cycles[1]) / len(cycles[2]))


def test_assay_commands_run_on_gata3_cycles(reference, cli, tmp_path):
    cycles = sorted(reference.glob("benchmarks/data/selex/*"), key=lambda path: path.name[-10:])
    table = cli(
        "selex", "qc", *cycles, "--expect", "AGATAAGA", "--oligos", "o.csv", "--report", "r.html"
    ).table
    assert table["matches"].to_list()[::4] == [False, True]
    assert len(pl.read_csv(tmp_path / "o.csv")) == 500
    array = reference / "benchmarks/data/pbm/Cebpb_ME.tsv.gz"
    assert cli("kmers", "score", array).table["kmer"][0] in (
        "TTGCGCAA",
        "ATTGCGCA",
        "ATTGCGTA",
        "TTACGCAA",
    )
    assert len(cli("kmers", "compare", array, *cycles[-2:], "--report", "r.html").table) == 6


def test_selex_default_seed_accepts_true_gata3_sites(reference):
    cycles = sorted(reference.glob("benchmarks/data/selex/GATA3*"))
    actual = ms.selex.checks(cycles)
    assert actual.oligos.filter(pl.col("read").str.contains("GATAA.|.TTATC"), "false").is_empty()
    assert actual.cycles["over_selection"][-1] is None
