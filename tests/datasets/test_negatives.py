import itertools
from collections import Counter

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats

import motifscan as ms


def count_kmers(sequence, k):
    return Counter(sequence[i : i + k] for i in range(len(sequence) - k + 1))


def compute_gc(sequence):
    return (sequence.count("G") + sequence.count("C")) / len(sequence)


def list_positions(regions):
    return [
        position
        for start, end in regions.select("start", "end").iter_rows()
        for position in range(start, end)
    ]


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_shuffle_preserves_kmer_counts_and_n_positions(rng, k):
    sequences = [
        naive.generate_sequence(rng, 400),
        "",
        "AC",
        naive.generate_sequence(rng, 90) + "NN" + naive.generate_sequence(rng, 90).lower(),
    ]
    shuffled = list(ms.negatives(sequences, k=k, copies=2))
    for original, permuted in zip(np.repeat(sequences, 2), shuffled, strict=True):
        assert [count_kmers(run, k) for run in permuted.split("N")] == [
            count_kmers(run, k) for run in original.upper().split("N")
        ]
    assert len({sequences[0], *shuffled[:2]}) == 3
    assert (
        shuffled
        == list(ms.negatives(sequences, k=k, copies=2, threads=3))
        != list(ms.negatives(sequences, k=k, copies=2, seed=2))
    )


def test_dinucleotide_shuffle_is_uniform():
    sequence = "ACAGACCAT"
    expected = {
        t
        for p in itertools.permutations(sequence[1:])
        if count_kmers(t := "A" + "".join(p), 2) == count_kmers(sequence, 2)
    }
    actual = Counter(ms.negatives([sequence] * 6000))
    assert set(actual) == expected
    assert stats.chisquare(list(actual.values())).pvalue > 0.001


@pytest.fixture
def genome(example_sequence):
    return {"1": example_sequence[:100_000] + "N" * 5000 + example_sequence[100_000:]}


@pytest.fixture
def peaks():
    starts = np.arange(3000, 100_000, 4000)
    return pl.DataFrame({"sequence": "chr1", "start": starts, "end": starts + 100 + starts % 70})


def test_gc_matches_avoid_peaks_blacklist_n_and_each_other(genome, peaks):
    blacklist = pl.DataFrame({"sequence": ["1"], "start": [150_000], "end": [190_000]})
    actual = ms.negatives(peaks, genome=genome, blacklist=blacklist)
    positives = np.repeat(list(ms.read_sequences(peaks, genome=genome)), 5)
    for positive, negative, (name, start, end) in zip(
        positives, actual, actual.regions[:, :3].iter_rows(), strict=True
    ):
        assert (name, len(negative), negative) == ("chr1", len(positive), genome["1"][start:end])
        assert abs(compute_gc(negative) - compute_gc(positive)) <= 0.01 + 1e-9
        assert "N" not in negative
    bases = list_positions(actual.regions) + list_positions(peaks) + list_positions(blacklist)
    assert len(bases) == len(set(bases))
    assert list(actual) == list(ms.negatives(peaks, genome=genome, blacklist=blacklist))


def test_flanks_and_shades_have_expected_offsets(genome, peaks):
    peaks = pl.DataFrame(
        {"sequence": "1", "start": [50, 2000, 2210, 99_850], "end": [150, 2100, 2310, 99_950]}
    )
    with pytest.warns(ms.MotifscanWarning, match="4 of the 8"):
        flanks = ms.negatives(peaks, genome=genome, method="flanks")
    assert flanks.regions["start"].to_list() == [250, 1800, 2410, 99_650]
    shades = ms.negatives(peaks[1], genome=genome, method="shades", copies=40).regions
    distances = (shades["start"] + 50 - 2050).to_numpy()
    assert ((np.abs(distances) >= 450) & (np.abs(distances) <= 750)).all()
    assert (distances > 0).sum() == 20


def test_pool_reports_shortfall(cli, write):
    write("p.fa", ">a\nGGGGCCCCAT\n>b\nATATATATGC\n>c\nGGGGGGGGGG\n")
    write("pool.fa", ">x\nAAAATTTTCC\n>y\nTAGCGCGCGC\n>z\nGC\n")
    result = cli("negatives", "p.fa", "--pool", "pool.fa")
    assert result.stdout == b">a_pool1\nTAGCGCGCGC\n>b_pool1\nAAAATTTTCC\n"
    assert "found 2 of the 3" in result.stderr
    assert "GC 0.500" in result.stderr
    cli("negatives", "p.fa", "--method", "gc").assert_error(2, "genome")


@pytest.mark.parametrize("method", ["gc", "flanks", "shades"])
@pytest.mark.parametrize("part", [slice(None), slice(0, None, 3)])
def test_negatives_of_slice_keep_partition_and_avoid_all_peaks(example_study, method, part):
    peaks, genome = example_study / "CTCF.peaks.tsv", example_study / "genome.fa.gz"
    train = ms.read_sequences(peaks, genome=genome, split="train", width=50)[part]
    actual = ms.negatives(train, genome=genome, method=method, copies=1).regions
    assert set(actual["sequence"]) == {"chr1", "chr3"}
    pairs = actual.join(ms.read_regions(peaks), on="sequence")
    assert pairs.filter(
        pl.col("start") < pl.col("end_right"), pl.col("start_right") < pl.col("end")
    ).is_empty()
