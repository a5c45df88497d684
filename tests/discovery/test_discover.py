import numpy as np
import polars as pl
import pytest
from Bio import motifs as bio
from simulation import (
    format_fasta,
    generate_sequences,
    get_chip_paths,
    implant_sites,
    reverse_complement,
    simulate_contrast,
)

import motifscan as ms
from motifscan.datasets.dataset import read_dataset
from motifscan.datasets.labels import label_peaks
from motifscan.discovery import discover_in, summary
from motifscan.discovery.examples import Examples
from motifscan.runtime.jobs import create_job
from motifscan.sequences.options import RegionOptions

STREME_AUROC = {"GABPA": 0.961, "REST": 0.948, "FOXA1": 0.967, "CTCFL": 0.915}
STREME_AUROC |= {"SP1": 0.801, "MYC": 0.793, "ARID3A": 0.792}


def contains_pattern(motif, pattern):
    """Return whether either strand of the consensus contains `pattern`; N matches any base."""
    return any(
        all(symbol in (base, "N") for symbol, base in zip(pattern, sequence[i:], strict=False))
        for sequence in (motif.consensus, reverse_complement(motif.consensus))
        for i in range(len(sequence) - len(pattern) + 1)
    )


def compute_auroc(motif, classes):
    return ms.metrics.auroc(*(ms.score_matrix(motif, s, method="occupancy")[:, 0] for s in classes))


def compute_naive_loss(examples, values, row_size):
    weights, (gain, *coefficients) = np.split(values, [-1 - examples.covariates.shape[1]])
    odds = np.exp(weights.reshape(-1, row_size))
    odds /= odds.mean(axis=1, keepdims=True)
    width, means = len(odds) + (row_size == 16), []
    for sequence in examples.sequences:
        strands = [sequence, reverse_complement(sequence)][: 1 + examples.both_strands]
        windows = [s[i : i + width] for s in strands for i in range(len(s) - width + 1)]
        codes = np.array([list(map("ACGT".index, w)) for w in windows if "N" not in w], int)
        codes = codes.reshape(-1, width)
        codes = codes if row_size == 4 else 4 * codes[:, :-1] + codes[:, 1:]
        means.append(odds[np.arange(len(odds)), codes].prod(axis=1).sum() / max(len(codes), 1))
    logits = examples.covariates @ coefficients + np.log1p(np.exp(gain) * np.array(means))
    return (np.logaddexp(0, logits) - examples.labels * logits).sum()


@pytest.mark.parametrize("seed", range(12))
def test_loss_and_gradient_match_naive_implementation(seed):
    rng = np.random.default_rng(seed)
    sequences = [
        sequence[: rng.integers(80)] for sequence in generate_sequences(rng, 40, 80)
    ] + generate_sequences(rng, 1, 1700)
    sequences = [
        sequence[:40] + "N" + sequence[40:] if rng.random() < 0.3 else sequence
        for sequence in sequences
    ]
    covariates = rng.normal(size=(41, 2))
    examples = Examples(
        ms.read_sequences(sequences), rng.random(41), covariates, None, seed % 3 > 0
    )
    row_size, rows = (4, 16)[seed % 2], 29 + (seed == 0) if seed < 2 else rng.integers(5, 20)
    values = rng.normal(0, 0.4, rows * row_size + 3)
    loss, gradient = examples.core.compute_loss(values.tolist(), row_size, create_job())
    assert loss == pytest.approx(compute_naive_loss(examples, values, row_size), rel=1e-6)
    step = 1e-5 * rng.normal(size=len(values))
    upper, lower = (compute_naive_loss(examples, values + s, row_size) for s in (step, -step))
    assert gradient @ step == pytest.approx((upper - lower) / 2, rel=1e-3)


def test_discover_outperforms_streme(reference):
    gains = [
        compute_auroc(
            ms.discover(*get_chip_paths(reference, f, "train"), count=1),
            get_chip_paths(reference, f, "test"),
        )
        - baseline
        for f, baseline in STREME_AUROC.items()
    ]
    # These negatives are not matched for CpG, so a wider lead would reward learning it as motif.
    assert np.mean(gains) > 0
    assert min(gains) >= -0.01


def test_discover_finds_gata_in_selex_cycles(reference):
    cycles = sorted(reference.glob("benchmarks/data/selex/GATA3*"))
    [motif] = ms.discover(cycles, kind="selex", count=1)
    assert contains_pattern(motif, "AGATAA")
    assert "GATA" in motif.metadata["nearest_name"].upper()


@pytest.mark.parametrize(
    ("factor", "pattern", "min_auroc"), [("Cebpb", "TTGCGNAA", 0.97), ("Egr2", "GCGTGGGCG", 0.87)]
)
def test_discover_pbm_motif_transfers_to_other_array_design(reference, factor, pattern, min_auroc):
    first, second = (reference / f"benchmarks/data/pbm/{factor}_{d}.tsv.gz" for d in ("ME", "HK"))
    [motif] = ms.discover(first, kind="pbm", linker="CCTGTG", count=1)
    table = ms.benchmark.pbm(motif, second, linker="CCTGTG")
    assert contains_pattern(motif, pattern)
    assert table.filter(protocol="pbm", metric="auroc")["value"].item() > min_auroc


def test_discover_orders_motifs_by_strength_and_stops(rng):
    positives = implant_sites(
        rng,
        implant_sites(rng, generate_sequences(rng, 600), "CACGTGAC", fraction=0.35),
        "TTAATCCG",
        fraction=0.8,
    )
    first, second = ms.discover(
        positives, generate_sequences(rng, 600), count=5, known="iupac:TTAATCCG,CACGTGAC,AAAAAA"
    )
    assert contains_pattern(first, "TTAATCCG")
    assert contains_pattern(second, "CACGTGAC")
    assert [motif.metadata["nearest"] for motif in (first, second)] == ["TTAATCCG", "CACGTGAC"]
    assert [first.width, second.width] == [8, 8]
    assert int(first.metadata["sites"]) == pytest.approx(480, rel=0.1)


@pytest.mark.parametrize("seed", [0, 9, 16, 17, 19, 25, 29])
def test_discover_recovers_exact_motif_boundaries(seed):
    rng = np.random.default_rng(seed)
    positives = implant_sites(
        rng,
        implant_sites(rng, generate_sequences(rng, 600), "CACGTGAC", fraction=0.35),
        "TTAATCCG",
        fraction=0.8,
    )
    first, second = ms.discover(positives, generate_sequences(rng, 600), count=2, known=None)
    assert first.consensus in ("TTAATCCG", "CGGATTAA")
    # Its core is a palindrome, so the two strands may be learned as one.
    assert second.consensus in ("CACGTGAC", "GTCACGTG", "GTCACGTGAC")


@pytest.mark.parametrize(("count", "fraction"), [(20, 1), (50, 1), (1000, 0.1)])
def test_discover_finds_motif_with_few_sequences_or_sites(rng, count, fraction):
    positives = implant_sites(rng, generate_sequences(rng, count), "CCGGAAGTAT", fraction=fraction)
    assert contains_pattern(
        ms.discover(positives, generate_sequences(rng, count), count=1)[0], "CCGGAAGTAT"
    )


def test_discover_finds_motif_with_long_gap(rng):
    pattern = "GACT" + "N" * 13 + "TCGA"
    assert contains_pattern(
        ms.discover(implant_sites(rng, generate_sequences(rng, 300), pattern), count=1)[0], pattern
    )


def test_dinucleotide_motif_outperforms_mononucleotide_motif(rng):
    def simulate_classes():
        """Simulate classes with equal base frequencies but different adjacent pairs."""
        bound = implant_sites(rng, generate_sequences(rng, 400), "TTGCGAAGACTG", "TTGCGCCGACTG")
        return bound, implant_sites(
            rng, generate_sequences(rng, 400), "TTGCGACGACTG", "TTGCGCAGACTG", fraction=0.5
        )

    train, test = simulate_classes(), simulate_classes()
    [mono], [di] = (ms.discover(*train, count=1, dinucleotide=d) for d in (False, True))
    assert di.dinucleotide
    assert compute_auroc(di, test) > max(compute_auroc(mono, test) + 0.02, 0.97)


def test_dinucleotide_motif_penalizes_unobserved_pairs(rng):
    sites = ["TTGCGAAGACTG", "TTGCGCCGACTG", "TTGCGACGACTG", "TTGCGCAGACTG"]
    positives = implant_sites(rng, generate_sequences(rng, 400), *sites[:2])
    motifs = ms.discover(positives, generate_sequences(rng, 400), count=1, dinucleotide=True)
    scores = ms.score_matrix(motifs, [f"{'A' * 20}{site}{'A' * 20}" for site in sites])[:, 0]
    assert scores[:2].min() > scores[2:].max() + 1


def test_discover_returns_single_strand_site_counts(rng):
    positives = implant_sites(rng, generate_sequences(rng, 200), "TGTAAATA", both_strands=False)
    negatives = implant_sites(rng, generate_sequences(rng, 200), "TATTTACA", both_strands=False)
    [motif] = ms.discover(positives, negatives, count=1, single_strand=True, matrix="sites")
    assert (motif.kind, motif.single_strand) == ("counts", True)
    assert motif.consensus in "TGTAAATA" or "TGTAAATA" in motif.consensus
    assert motif.matrix.sum(axis=1) == pytest.approx(200, rel=0.15)


def test_discover_uses_summits_and_soft_labels(rng):
    def insert_sites(sequence):
        return sequence[:5] + "CACGTGAC" + sequence[13:296] + "TTAATCCG" + sequence[304:]

    genome = {"c": "".join(map(insert_sites, generate_sequences(rng, 150, 500)))}
    starts = 500 * np.arange(150)
    peaks = pl.DataFrame({"sequence": "c", "start": starts, "end": starts + 500})
    peaks = peaks.with_columns(summit=starts + 300, signal=starts / 7)
    negatives = generate_sequences(rng, 150, 500)
    labels = label_peaks(
        read_dataset(peaks, negatives, RegionOptions(genome=genome), 1, 6), None
    ).labels
    np.testing.assert_allclose(labels, [*np.linspace(0.5, 1, 150), *np.zeros(150)])
    assert contains_pattern(ms.discover(peaks, negatives, genome=genome, count=1)[0], "TTAATCCG")


@pytest.mark.parametrize("case", ["shuffled", "longer", "richer", "copied"])
def test_discover_finds_nothing_in_null_data(rng, example_sequence, case):
    windows = [example_sequence[i : i + 100] for i in range(0, 50_000, 100)]
    classes = {
        "shuffled": [ms.negatives(windows, seed=9)],
        "longer": [generate_sequences(rng, 500, 150), generate_sequences(rng, 500, 40)],
        "richer": [
            generate_sequences(rng, 500, 60, (0.2, 0.3, 0.3, 0.2)),
            generate_sequences(rng, 500),
        ],
        "copied": [generate_sequences(rng, 50) * 10, generate_sequences(rng, 500)],
    }[case]
    with pytest.warns(ms.MotifscanWarning, match="no motif is significant"):
        assert len(ms.discover(*classes)) == 0


def test_discover_pvalues_are_calibrated(rng):
    options = {"count": 1, "max_pvalue": 1, "known": None, "max_width": 6}
    results = (
        ms.discover(generate_sequences(rng, 100, 30), generate_sequences(rng, 100, 30), **options)
        for _ in range(60)
    )
    pvalues = np.array([float(motifs[0].metadata["pvalue"]) for motifs in results])
    assert (pvalues < 0.1).sum() <= 12
    assert 0.35 < pvalues.mean() < 0.65


def test_discover_is_invariant_to_thread_count():
    classes = simulate_contrast(1, 2000)
    one, three = (ms.discover(*classes, dinucleotide=True, count=2, threads=n) for n in (1, 3))
    assert one == three


def test_discover_drops_short_and_ambiguous_sequences(rng):
    positives, negatives = simulate_contrast(2)
    mixed = [
        sequence + "N" * rng.integers(5) + sequence[: rng.integers(8)].lower()
        for sequence in positives
    ]
    with pytest.warns(ms.MotifscanWarning, match="left out 2 of 102 positives"):
        assert contains_pattern(
            ms.discover([*mixed, "", "NNNNNNNN"], negatives, count=1)[0], "GACGTCAT"
        )


@pytest.mark.parametrize(
    ("positive_count", "negative_count", "message"),
    [(5, 100, "at least 20 positives"), (100, 0, "negatives are empty")],
)
def test_discover_rejects_small_classes(positive_count, negative_count, message):
    positives, negatives = simulate_contrast(2)
    with pytest.raises(ms.InputError, match=message):
        ms.discover(positives[:positive_count], negatives[:negative_count])


def test_discover_finds_nothing_in_homopolymers():
    with pytest.warns(ms.MotifscanWarning, match="no motif"):
        assert not ms.discover(["A" * 30] * 50)


@pytest.mark.parametrize(
    "options", [{"min_width": 5}, {"max_width": 31}, {"linker": "ACGT"}, {"kind": "pbm"}], ids=str
)
def test_discover_rejects_invalid_options(options):
    with pytest.raises(ms.UsageError):
        ms.discover(*simulate_contrast(2), **options)


def test_discover_command_writes_valid_meme(cli, write, tmp_path):
    positives, negatives = simulate_contrast(3)
    write("positives.fa", format_fasta(positives))
    table = cli("discover", "--positives", "positives.fa", "-o", "motifs.meme").table
    with (tmp_path / "motifs.meme").open() as file:
        [motif] = bio.parse(file, "minimal")
    assert (motif.name, len(motif)) == table.select("motif", "width").row(0)
    assert "TGACGTCA" in str(motif.consensus)
    assert motif.evalue == table["pvalue"][0] < 1e-3
    assert table.columns == summary(ms.Motifs([])).columns
    assert (
        cli("discover", "--positives", "positives.fa").stdout
        == (tmp_path / "motifs.meme").read_bytes()
    )

    assert (
        cli("discover", "--positives", "positives.fa", "--dinucleotide", "-o", "di.meme").code == 0
    )
    mono, di = ms.read_motifs([tmp_path / "di.meme", tmp_path / "di.dpwm"])
    assert (mono.dinucleotide, di.dinucleotide) == (False, True)
    assert len(ms.pairs([mono, di], positives, negatives, calibration="example:chr20")) == 1

    run = cli(
        "discover", "--positives", write("negatives.fa", format_fasta(negatives)), "-o", "none.meme"
    )
    assert (len(run.table), "no motif is significant" in run.stderr) == (0, True)
    cli("discover", "--positives", "positives.fa", "--positives", "negatives.fa").assert_error(
        2, "selex"
    )
    assert cli("scan", "none.meme", "positives.fa").table.is_empty()


def test_discover_ranked_prefers_motif_of_top_peaks(rng):
    positives = implant_sites(rng, generate_sequences(rng, 180), "CCGGAAGTAT") + implant_sites(
        rng, generate_sequences(rng, 220), "TTAATCCGCA"
    )
    negatives = generate_sequences(rng, 400)
    assert contains_pattern(ms.discover(positives, negatives, count=1)[0], "TTAATCCGCA")
    assert contains_pattern(
        ms.discover(positives, negatives, count=1, ranked=True)[0], "CCGGAAGTAT"
    )
    with pytest.raises(ms.UsageError, match="ranked"):
        ms.discover(positives, negatives, ranked=True, signal=range(400))


def test_discover_in_matches_discover():
    classes = simulate_contrast(4)
    dataset = read_dataset(*classes, RegionOptions(), 1, 6)
    [result] = discover_in(dataset, count=3, known=ms.read_motifs("jaspar:vertebrates"), seed=1)
    motif = result.motif
    assert not result.is_composition
    assert motif == ms.discover(*classes)[0]
    assert 10 ** float(motif.metadata["log10_pvalue"]) == pytest.approx(
        float(motif.metadata["pvalue"]), rel=0.02, abs=0
    )
    assert float(motif.metadata["nearest_qvalue"]) < 0.05


def test_discover_report_lists_motifs_or_states_none(cli, write, tmp_path):
    for name, sequences in zip(("positives", "negatives"), simulate_contrast(3), strict=True):
        positives = write(f"{name}.fa", format_fasta(sequences))
        assert cli("discover", "--positives", positives, "--report", f"{name}.html").code == 0
    html = (tmp_path / "positives.html").read_text()
    assert "The first motif" in html
    assert "The nearest known motif is" in html
    assert "<img" in html
    assert "No motif is significant" in (tmp_path / "negatives.html").read_text()
