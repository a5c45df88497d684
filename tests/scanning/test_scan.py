import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import motifscan as ms

COLUMNS = ["sequence", "start", "end", "motif", "name", "strand", "score", "pvalue"]
KMER_MOTIF = ms.Motif.from_sites(["GATTACAG"] * 9, "word")


@pytest.mark.filterwarnings("ignore:these log-odds")
@pytest.mark.parametrize("count", [1, 60])
def test_scan_matches_naive_scorer(rng, count):
    motifs = [naive.generate_motif(rng, rng.integers(6, 25), f"m{i}") for i in range(count)]
    motifs.append(ms.Motif.from_weights(rng.normal(0, 2, (7, 16)), "pairs"))
    records = {
        "long": naive.generate_sequence(rng, 70_000),
        "empty": "",
        "odd": naive.generate_sequence(rng, 300).lower()
        + "NNRY-"
        + naive.generate_sequence(rng, 300).replace("T", "U"),
        "short": "ACG",
    }
    actual = ms.scan(motifs, records, score=5, warn_unreachable=False)
    assert actual.columns == COLUMNS
    assert len(actual) > 100
    naive.assert_hits(actual, naive.find_hits(motifs, records, 5))


@pytest.mark.filterwarnings("ignore:skipped 1 of . records")
def test_scan_is_invariant_to_input_type(ctcf, example_sequence, write):
    sequences = [example_sequence[:90_000], "", example_sequence[90_000:]]
    expected = ms.scan(ctcf, dict(zip("012", sequences, strict=True)))
    path = write("s.fa", "".join(f">{i}\n{sequence}\n" for i, sequence in enumerate(sequences)))
    series = pl.Series([sequences[0], None, sequences[2]])
    for source in (sequences, tuple(sequences), series, path, str(path), ms.read_sequences(path)):
        assert_frame_equal(ms.scan(ctcf, source), expected)
    assert_frame_equal(ms.scan(ctcf, sequences[0]), expected.filter(sequence="0"))
    assert_frame_equal(pl.concat(ms.scan_batches(ctcf, sequences)), expected)


@pytest.mark.parametrize("source", [[], "", [""], "N" * 100])
def test_scan_without_hits_keeps_schema(ctcf, example_sequence, source):
    assert_frame_equal(ms.scan(ctcf, source), ms.scan(ctcf, example_sequence).clear())


def test_scan_includes_first_and_last_window():
    actual = ms.scan(
        KMER_MOTIF, {"a": "GATTACAG", "b": "GATTACAGttCTGTAATC", "c": "GATTACA"}, matched=True
    )
    assert actual.select("sequence", "start", "end", "strand", "matched").rows() == [
        ("a", 0, 8, "+", "GATTACAG"),
        ("b", 0, 8, "+", "GATTACAG"),
        ("b", 10, 18, "-", "GATTACAG"),
    ]
    assert actual["pvalue"].to_list() == [0.25**8] * 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"strand": "+"}, [0]), ({"strand": "-"}, [9, 18]), ({"skip_masked": True}, [0, 18])],
)
def test_scan_applies_strand_and_mask_options(options, expected):
    actual = ms.scan(KMER_MOTIF, "GATTACAGnctgtaatcNCTGTAATC", **options)
    assert actual["start"].to_list() == expected


def test_scan_reports_palindrome_on_both_strands():
    actual = ms.scan("iupac:CACGTG", "TCACGTGT")
    assert actual.select("start", "strand").rows() == [(1, "+"), (1, "-")]


@pytest.mark.filterwarnings("ignore:skipped 1 of . records")
def test_scan_index_distinguishes_duplicate_names(write):
    actual = ms.scan(KMER_MOTIF, write("s.fa", ">x\nGATTACAG\n>y\n>x\nAGATTACAG\n"), index=True)
    assert actual.select("sequence", "index", "start").rows() == [("x", 0, 0), ("x", 2, 1)]


def test_scan_batches_bounds_batch_size_on_poly_a():
    motifs = [ms.Motif.from_sites(["A" * width], f"a{width}") for width in range(8, 14)]
    sizes = [len(batch) for batch in ms.scan_batches(motifs, "A" * 1_000_000 + "N" * 1_000_000)]
    assert sum(sizes) == sum(1_000_001 - motif.width for motif in motifs)
    assert max(sizes) < 1_300_000


def test_scan_without_pseudocount_forbids_zero_count_bases():
    actual = ms.scan(KMER_MOTIF, "GATTACAGGATTACAT", pseudocount=0, pvalue=1)
    assert actual.select("start", "score").rows() == [(0, 16)]


def test_scan_accepts_max_width_and_motif_rejects_wider(rng):
    site = naive.generate_sequence(rng, 300)
    actual = ms.scan(ms.Motif.from_sites([site]), f"AC{site}GT", relative_score=0.9)
    assert actual.select("start", "end").rows() == [(2, 302)]
    assert actual["pvalue"][0] == pytest.approx(0.25**300, rel=1e-9, abs=0)
    with pytest.raises(ms.InputError, match="1 to 300"):
        ms.Motif.from_sites([site + "A"])


def test_scan_handles_thousands_of_motifs(rng):
    kmers = sorted({naive.generate_sequence(rng, 9) for _ in range(5000)})
    motifs = [ms.Motif.from_sites([kmer], kmer) for kmer in kmers]
    sequence = naive.generate_sequence(rng, 20_000)
    kmer_set = set(kmers)
    expected = [
        (i, sequence[i : i + 9]) for i in range(len(sequence)) if sequence[i : i + 9] in kmer_set
    ]
    actual = ms.scan(motifs, sequence, relative_score=1, strand="+")
    assert actual.select("start", "motif").rows() == expected


def test_scan_with_reported_score_reproduces_hit(ctcf, example_sequence):
    for score in ms.scan(ctcf, example_sequence)["score"].cast(pl.String)[:20]:
        assert (
            ms.scan(ctcf, example_sequence, score=float(score))["score"]
            .cast(pl.String)
            .to_list()
            .count(score)
        )


def test_scan_is_invariant_to_other_sequences(ctcf, example_sequence):
    actual = ms.scan(ctcf, {"a": example_sequence, "b": "AT" * 100_000})
    assert_frame_equal(actual, ms.scan(ctcf, {"a": example_sequence}))


@pytest.mark.parametrize("options", [{}, {"matched": True, "qvalues": True, "no_overlaps": True}])
def test_scanner_per_sequence_calls_match_single_call(jaspar, example_sequence, options):
    scanner = ms.Scanner(jaspar[:20], background="uniform", **options)
    sequences = {
        str(position): example_sequence[position : position + 200]
        for position in range(0, 40_000, 200)
    }
    frames = [scanner.scan({name: sequence}) for name, sequence in sequences.items()]
    assert {frame.is_empty() for frame in frames} == {True, False}
    assert_frame_equal(
        *(f.drop("qvalue", strict=False) for f in (pl.concat(frames), scanner.scan(sequences)))
    )
    # Mutating a returned frame must not affect later calls.
    scanner.scan("ACGT").drop_in_place("score")
    assert scanner.scan([]).schema == frames[0].schema
    regions = pl.DataFrame({"sequence": "0", "start": 0, "end": 5})
    assert "region" in scanner.scan(regions, genome=sequences).columns


def test_scanner_is_invariant_to_threads_pickling_and_fork(jaspar, example_sequence):
    scanner = ms.Scanner(jaspar, warn_unreachable=False, threads=3)
    sequences = {"a": example_sequence * 8, "b": example_sequence}
    expected = ms.scan(jaspar, sequences, warn_unreachable=False, threads=1)
    with ThreadPoolExecutor(3) as pool:
        for actual in pool.map(
            lambda s: s.scan(sequences), [scanner, scanner, pickle.loads(pickle.dumps(scanner))]
        ):
            assert_frame_equal(actual, expected)

    def scan_in_child():
        assert len(scanner.scan(sequences)) == len(expected)
        assert len(ms.scan("jaspar:CTCF", "example:chr20", matched=True)) > 0
        assert len(ms.scan("jaspar:CTCF", [example_sequence, example_sequence])) > 0

    process = multiprocessing.get_context("fork").Process(target=scan_in_child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.mark.parametrize(
    "options",
    [
        {"pvalue": 0},
        {"pvalue": 2},
        {"pvalue": float("nan")},
        {"relative_score": 80},
        {"pvalue": 0.1, "score": 3},
        {"strand": "x"},
        {"threads": 0},
        {"pseudocount": -1},
        {"order": 9},
        {"width": 10},
    ],
)
def test_scan_rejects_invalid_options(options):
    with pytest.raises(ms.UsageError):
        ms.scan(KMER_MOTIF, "ACGT", **options)


@pytest.mark.parametrize("sequence", ["MKVLAAGIVSWHDEFPQ", "ACGT\nACGT", "ACGTéACGT", "ACGT 12"])
def test_scan_rejects_non_dna_strings(sequence):
    with pytest.raises(ms.InputError, match="sequence 1"):
        ms.scan(KMER_MOTIF, ["ACGT", sequence])


def test_qvalues_match_benjamini_hochberg_over_all_windows(rng, jaspar, example_sequence):
    motifs, sequences = (
        jaspar[5:400:40],
        [example_sequence[:60_000] + "N" + example_sequence[60_000:], "ACGTACGTAC"],
    )
    actual = ms.scan(motifs, sequences, pvalue=1e-2, qvalues=True, background="uniform")
    for (motif_id,), hits in actual.group_by("motif"):
        test_count = sum(
            np.isfinite(naive.score_windows(naive.compute_weights(motifs[motif_id]), t)).sum()
            for t in sequences
        )
        ordered = hits.sort("pvalue")
        ratios = ordered["pvalue"].to_numpy() * test_count / np.arange(1, len(hits) + 1)
        np.testing.assert_allclose(
            ordered["qvalue"], np.minimum.accumulate(ratios[::-1])[::-1].clip(0, 1), rtol=1e-9
        )
    assert_frame_equal(actual.drop("qvalue"), ms.scan(motifs, sequences, pvalue=1e-2))
    assert ms.scan(KMER_MOTIF, "ACGT", qvalues=True, no_overlaps=True).columns == [
        *COLUMNS,
        "qvalue",
    ]


def test_no_overlaps_is_greedy_across_batches(rng, example_sequence):
    motifs = [
        naive.generate_motif(rng, 5, "a"),
        naive.generate_motif(rng, 12, "b"),
        ms.Motif.from_sites(["AAAA"], "c"),
    ]
    sequences = [example_sequence * 2 + "A" * 3000, example_sequence[:1000]]
    batches = list(ms.scan_batches(motifs, sequences, pvalue=0.3))
    all_hits, covered, kept = pl.concat(batches).with_row_index(), set(), []
    ranked = all_hits.sort("score", descending=True, maintain_order=True)
    for row, name, start, end, motif_id in ranked.select("index", *COLUMNS[:4]).iter_rows():
        if (name, motif_id, start) not in covered and (name, motif_id, end - 1) not in covered:
            covered.update((name, motif_id, position) for position in range(start, end))
            kept.append(row)
    assert len(batches) > 1
    assert_frame_equal(
        ms.scan(motifs, sequences, pvalue=0.3, no_overlaps=True),
        all_hits[sorted(kept)].drop("index"),
    )
