import math

import naive
import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import motifscan as ms
from motifscan import _core
from motifscan.benchmark import peak_protocols
from motifscan.benchmark.protocols import iter_scores
from motifscan.datasets.peaks import PeakSelection
from motifscan.models.sources import read_models
from motifscan.runtime.jobs import create_job
from motifscan.scanning.weights import Weights
from motifscan.sequences.genome import Genome
from motifscan.sequences.options import RegionOptions

PEAKS = {"ZNF143": "ZNF143_H1_hg19.narrowPeak.gz", "CTCF": "CTCF_K562_hg19_chr20.bed.gz"}
FLANKS = {"flank5": "TGTCGT", "flank3": "GA"}


@pytest.fixture(scope="module")
def data_directory(reference):
    return reference / "benchmarks/data"


@pytest.fixture(scope="module")
def read_expected(reference):
    return lambda name: pl.read_csv(reference / "benchmarks/expected" / name, separator="\t")


@pytest.fixture(scope="module")
def panel(data_directory):
    return ms.read_motifs(data_directory / "motifs/panel.pcm.gz")


@pytest.fixture(scope="module")
def genome(data_directory):
    return ms.read_sequences(data_directory / "peaks/hg19_chr20_near_peaks.fa.gz")


def index_metrics(table):
    return {row[:3]: row[3] for row in table.select("motif", "protocol", "metric", "value").rows()}


def get_best_names(table):
    ranked = table.sort("value", descending=True, nulls_last=True)
    return ranked.group_by("protocol", "metric").agg(pl.first("name"))["name"].to_list()


@pytest.mark.parametrize("name", PEAKS)
def test_peaks_matches_codebook_metrics(name, data_directory, read_expected, panel, genome):
    def run_benchmark(**options):
        source = data_directory / "peaks" / PEAKS[name]
        return index_metrics(
            ms.benchmark.peaks(panel, source, genome=genome, chromosomes="20", **options)
        )

    actual, fallback = (
        run_benchmark(overhang=True),
        run_benchmark(protocols="centrality", site_score=-np.inf),
    )
    for row in read_expected("peak_benchmark.tsv").filter(dataset=name).iter_rows(named=True):
        assert actual[row["motif"], "flanks", "auroc"] == pytest.approx(row["auroc"], abs=2e-5)
        assert actual[row["motif"], "flanks", "auprc"] == pytest.approx(
            row["auprc_integral"], abs=3e-4
        )
    for _, motif, _, auroc, _ in read_expected("pseudo_roc.tsv").filter(dataset=name).rows():
        assert actual[motif, "pseudo_roc", "pseudo_auroc"] == pytest.approx(auroc, abs=0.003)
    for _, motif, mode, _, ln_p, *_ in read_expected("centrimo.tsv").filter(dataset=name).rows():
        value = (actual if mode == "default" else fallback)[motif, "centrality", "centrality"]
        assert -value * math.log(10) == pytest.approx(ln_p, abs=0.02)


def test_peak_protocols_match_codebook_windows_and_scores(
    data_directory, read_expected, panel, genome
):
    choice = PeakSelection(RegionOptions(genome=genome, chromosomes=["chr20"]))
    peaks = ms.read_regions(
        data_directory / "peaks" / PEAKS["ZNF143"], chromosomes="chr20", top=1000
    )
    windows = choice.read_windows(peaks, "x")
    fetched = choice.validate_windows(windows, *Genome(genome).fetch(windows), "x")
    dataset = peak_protocols.PeakProtocols("x", fetched, peak_protocols.PeakSettings())
    table, chromosome = read_expected("peak_windows_ZNF143.tsv.gz"), genome[0]
    spans = [table.select(f"{kind}_start", f"{kind}_end").rows() for kind in ("pos", "down", "up")]
    assert list(dataset._dataset.sequences) == [chromosome[a:b] for kind in spans for a, b in kind]
    ids, scores = next(iter_scores(read_models(panel), dataset._dataset.sequences[:50], 0))
    for motif, peak, value in read_expected("occupancy_peaks_ZNF143.tsv").rows():
        assert scores[ids.index(motif), peak] == pytest.approx(value, rel=1e-5)
    sequences, background = dataset._pseudo_roc_data
    np.testing.assert_allclose(
        background.frequencies,
        read_expected("pseudo_roc_background.tsv").row(0)[1:],
        atol=1e-9,
        rtol=0,
    )
    best = ms.score_matrix(
        read_models(panel).with_weights(peak_protocols._compute_log_odds), sequences[:100]
    ) * math.log(2)
    for motif, peak, score, *_ in read_expected("besthit_ZNF143.tsv").rows():
        assert best[peak, panel.ids.index(motif)] == pytest.approx(score, abs=1e-4)


def test_selex_matches_codebook_metrics(data_directory, read_expected, panel):
    cycles, reads = (
        sorted(data_directory.glob("selex/GATA3*")),
        read_expected("selex_pos_neg.tsv.gz"),
    )
    assert list(ms.sample_reads(cycles, split="test", by_record=True)) == reads["read"].to_list()
    with_reference_negatives = index_metrics(
        ms.benchmark.selex(
            panel, cycles, split="test", preset="codebook", negatives=reads["shuffled"], **FLANKS
        )
    )
    actual = index_metrics(
        ms.benchmark.selex(panel, cycles, split="test", preset="codebook", **FLANKS)
    )
    for motif, fraction, _, auroc, auprc, _ in read_expected("selex_benchmark.tsv").rows():
        for metric, value in [("auroc", auroc), ("auprc", auprc)]:
            key = motif, f"top{fraction * 100:.0f}", metric
            assert with_reference_negatives[key] == pytest.approx(value, abs=3e-4)
            assert actual[key] == pytest.approx(value, abs=0.04)
    ids, scores = next(
        iter_scores(
            read_models(panel), ms.read_sequences("TGTCGT" + reads["read"][:50] + "GA"), 1e-4
        )
    )
    for motif, read, value in read_expected("occupancy_selex.tsv").rows():
        assert scores[ids.index(motif), read] == pytest.approx(
            value * 4 ** panel[motif].width, rel=1e-5
        )


def test_pbm_matches_codebook_metrics(data_directory, read_expected, panel):
    for (array, linker), rows in read_expected("pbm_benchmark.tsv").group_by("array", "linker"):
        linker_end, bases = linker.split("_")
        source = data_directory / f"pbm/{array}.tsv.gz"
        options = {"linker": bases, "linker_before": linker_end == "prefix", "pearson": True}
        table = ms.benchmark.pbm(panel, source, select=rows["motif"].to_list(), **options)
        metrics = index_metrics(table)
        for _, motif, _, _, _, auroc, auprc, logs, linear in rows.rows():
            actual = [
                metrics[motif, "pbm", metric] for metric in ("auroc", "pearson_log", "pearson")
            ]
            assert actual == pytest.approx([auroc, logs, linear], abs=1e-6)
            assert metrics[motif, "pbm", "auprc"] == pytest.approx(auprc, abs=5e-4)


def test_artifacts_matches_codebook_flank_hits(read_expected, panel):
    for (flank,), rows in read_expected("flank_hits.tsv").group_by("flank"):
        actual = dict(ms.artifacts(panel, flanks=flank).select("motif", "flank_pvalue").rows())
        for motif, _, level, *_ in rows.rows():
            assert -math.log10(actual[motif]) == pytest.approx(level, abs=0.03)


def test_benchmarks_rank_factor_family_first(reference, data_directory, jaspar, chr20):
    peaks = reference / "scanning/data/peaks/K562_CEBPB.chr20.narrowPeak.gz"
    tables = {
        "CEBP": ms.benchmark.peaks(jaspar, peaks, genome={"20": chr20}),
        "GATA": ms.benchmark.selex(
            jaspar, sorted(data_directory.glob("selex/GATA3*"))[2:], sample=10_000, **FLANKS
        ),
        "EGR": ms.benchmark.pbm(
            jaspar, data_directory / "pbm/Egr2_ME.tsv.gz", linker="CCTGTG"
        ).filter(metric="auprc"),
    }
    for family, table in tables.items():
        assert all(name.upper().startswith(family) for name in get_best_names(table))


@pytest.fixture
def simulated_peaks(rng, ctcf):
    """A genome of two chromosomes with the motif's consensus near 80 summits on each."""
    summits, genome = range(1000, 121_000, 1500), {}
    for name in ("chr1", "chr2"):
        bases = list(naive.generate_sequence(rng, 122_000))
        for start in summits + rng.integers(-20, 10, len(summits)):
            bases[start : start + ctcf.width] = ctcf.consensus
        genome[name] = "".join(bases)
    rows = [(name, summit - 50, summit + 50, rng.random()) for name in genome for summit in summits]
    return genome, pl.DataFrame(rows, ["chrom", "start", "end", "score"], orient="row")


class KmerCounter(ms.Model):
    id = "words"

    def __init__(self, kmer):
        self.kmer = kmer

    def predict(self, sequences, *, threads=None):
        return np.array([sequence.count(self.kmer) for sequence in sequences], float)


def test_peaks_applies_supported_protocols_to_each_model(simulated_peaks, ctcf, rng):
    genome, peaks = simulated_peaks
    pairs = np.log2(16 * (ctcf.probabilities[:-1, :, None] * ctcf.probabilities[1:, None] + 1e-3))
    models = [
        ctcf,
        KmerCounter(ctcf.consensus),
        ms.MotifSet([ctcf]),
        ms.Motif.from_weights(pairs.reshape(-1, 16), "di"),
    ]
    table = ms.benchmark.peaks(models, peaks, genome=genome, overhang=True)
    assert table.columns[:5] == ["motif", "dataset", "protocol", "metric", "value"]
    assert table["motif"].to_list() == [ctcf.id] * 4 + ["words"] * 2 + ["set"] * 2 + ["di"] * 4
    assert table.filter(metric="auroc")["value"].min() > 0.99
    assert table.filter(metric="centrality")["value"].min() > 100
    assert table.equals(ms.benchmark.peaks(models, peaks, genome=genome, overhang=True, threads=1))


def test_peaks_selects_peaks_by_split_and_preset(simulated_peaks, rng):
    genome, peaks = simulated_peaks
    motif = naive.generate_motif(rng, 7)

    def run_benchmark(peaks, **options):
        return ms.benchmark.peaks(motif, peaks, genome=genome, **options)

    assert run_benchmark(peaks, split="train").equals(run_benchmark(peaks[:80]))
    assert run_benchmark(peaks, split="test").equals(run_benchmark(peaks, chromosomes="2"))
    first = run_benchmark(peaks, top=60, file_order=True)
    assert first[2:].equals(run_benchmark(peaks[:60])[2:])
    assert first[:2].equals(run_benchmark(peaks.sort("score")[-60:].sort("chrom", "start"))[:2])
    sequences = [
        genome[c][s + 50 + a : s + 50 + a + 250] for a in (-124, 301) for c, s, *_ in peaks.rows()
    ]
    scores = ms.score_matrix(motif, sequences, method="occupancy", pseudocount=0)[:, 0]
    orenstein = run_benchmark(peaks, preset="orenstein")
    assert orenstein["protocol"].to_list() == ["flanks"] * 2
    assert orenstein["value"][0] == pytest.approx(roc_auc_score(np.arange(320) < 160, scores))


def add_unknown_contig(peaks):
    return pl.concat([peaks, peaks[:5].with_columns(chrom=pl.lit("chr9"), score=2.0)])


@pytest.mark.parametrize("case", ["few peaks", "short contig", "only N", "unknown contig"])
def test_peaks_rejects_invalid_input(simulated_peaks, ctcf, case):
    genome, peaks = simulated_peaks
    peaks, genome, message = {
        "few peaks": (peaks[:49], genome, "49 peaks are too few"),
        "short contig": (peaks, genome | {"chr2": genome["chr2"][:60_000]}, "another assembly"),
        "only N": (peaks, dict.fromkeys(genome, "N" * 122_000), "runs of N"),
        "unknown contig": (add_unknown_contig(peaks), genome, "chr9, which the genome lacks"),
    }[case]
    with pytest.raises(ms.InputError, match=message):
        ms.benchmark.peaks(ctcf, peaks, genome=genome)


def test_peaks_skip_missing_drops_unknown_contigs(simulated_peaks, ctcf):
    genome, peaks = simulated_peaks
    extended = add_unknown_contig(peaks)
    with pytest.warns(ms.MotifscanWarning, match="chr9"):
        actual = ms.benchmark.peaks(ctcf, extended, genome=genome, top=100, skip_missing=True)
    assert actual.equals(ms.benchmark.peaks(ctcf, peaks, genome=genome, top=100))


def test_central_sites_matches_brute_force(rng):
    length = 61
    sequences = [
        "".join(rng.choice(list("ACGTN"), length, p=[0.4, 0.1, 0.1, 0.38, 0.02]))
        for _ in range(3000)
    ]
    motifs = [
        ms.Motif.from_weights(rng.integers(0, 4, (w, 4)), f"m{i}")
        for i, w in enumerate([3, 4, 4, 4, 4, 4, 9, 17])
    ]
    thresholds = [float(m.matrix.max(axis=1).sum() * 0.75) for m in motifs]
    counts, tests = _core.compute_centrality(
        Weights(motifs).core, thresholds, _core.Sequences(sequences), length, create_job()
    )
    for motif, threshold, actual, (value, _) in zip(
        motifs, thresholds, counts.reshape(-1, length), tests, strict=True
    ):
        sites = np.zeros(length + 1 - motif.width)
        for scores in (
            np.nan_to_num(naive.score_windows(motif.matrix, sequence), nan=-1)
            for sequence in sequences
        ):
            tied = (scores == scores.max()) & (scores >= threshold)
            sites += tied.sum(axis=1) / max(tied.sum(), 1)
        np.testing.assert_allclose(actual[: len(sites)], sites, atol=1e-9)
        lefts = range(1, (len(sites) - 1) // 2 + 1)
        inside = [(sites[left:-left].sum(), 1 - 2 * left / len(sites)) for left in lefts]
        min_pvalue = min(
            special.betainc(x, round(sites.sum()) - x + 1, fraction) if x else 1
            for x, fraction in inside
        )
        assert value == pytest.approx(
            -np.log10(-np.expm1(len(lefts) * np.log1p(-min_pvalue))), abs=1e-7
        )


def test_ln_binomial_tails_avoids_underflow():
    actual = _core.compute_ln_binomial_tails([900, 3, 0], 1000, [0.01, 0.01, 0.5])
    expected = [
        special.logsumexp(stats.binom.logpmf(np.arange(k, 1001), 1000, 0.01)) for k in (900, 3)
    ]
    assert actual == pytest.approx([*expected, 0], rel=1e-9)


def test_artifacts_flags_catalog_matches_and_flank_overlaps(jaspar):
    motifs = jaspar.select("NFIC", "GATA3", "MA0139.2")
    table = ms.artifacts(motifs, catalogue="jaspar:NFIX", flanks=["CCCCCCCCGCCACCAGGGGGC"])
    flagged = table.filter("artifact")
    assert set(flagged["name"].cast(str).str.to_uppercase()) == {"NFIC", "CTCF"}
    assert flagged.filter(name="CTCF")["flank_pvalue"][0] < 1e-5


def test_benchmark_commands_write_tables_and_reports(
    cli, tmp_path, simulated_peaks, write, rng, ctcf
):
    genome, peaks = simulated_peaks
    ms.read_sequences(genome).write(tmp_path / "genome.fa")
    peaks.write_csv(tmp_path / "<b>.tsv", separator="\t")
    reads = [
        naive.generate_sequence(rng, 5)
        + (ctcf.consensus if i % 3 == 0 else naive.generate_sequence(rng, 15))
        for i in range(600)
    ]
    write("reads.fa", "".join(f">r\n{read}\n" for read in reads))
    write(
        "array.csv",
        "".join(f"{read},{100 + 900 * (i % 3 == 0) + i / 9}\n" for i, read in enumerate(reads)),
    )
    for kind, *inputs in [
        ("peaks", "<b>.tsv", "-g", "genome.fa"),
        ("selex", "reads.fa"),
        ("pbm", "array.csv"),
    ]:
        table = cli("benchmark", kind, "jaspar:MA0139.2,SP1", *inputs, "--report", "r.html").table
        assert table.filter(metric="auroc").sort("value")["motif"][-1] == ctcf.id
        html = (tmp_path / "r.html").read_text()
        assert html.count("<img") == 4
        assert "<b>" not in html
