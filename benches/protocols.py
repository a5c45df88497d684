"""The benchmarks, k-mer counts and matrix quality compared with scripts on lightmotif, numpy and
scikit-learn. About 8 minutes; name cases to run fewer.

The scripts get their sequences in memory, while motifscan starts from the files.
"""

import gzip
import tempfile
from pathlib import Path

import harness
from harness import REFERENCE, compare_timings, load_chr20, print_header, print_row, time_isolated

from baselines import compute_weights
from isolated.common import time_job

import motifscan as ms

JASPAR = ms.read_motifs("jaspar:vertebrates")
WEIGHTS = compute_weights(JASPAR)
DATA = REFERENCE / "benchmarks/data"


def measure_peaks():
    path = REFERENCE / "scanning/data/peaks/HepG2_CTCF.chr20.narrowPeak.gz"
    genome = ms.read_sequences({"20": load_chr20()})
    summits = ms.read_regions(path, top=1000)["summit"]

    def extract_windows(start, length):
        return [load_chr20()[summit + start : summit + start + length] for summit in summits]

    contrast = extract_windows(-124, 250) + extract_windows(301, 250) + extract_windows(-549, 250)
    inputs = {
        "contrast": contrast,
        "central": extract_windows(-149, 300),
        "wide": extract_windows(-249, 500),
    }
    frequencies = ms.read_background(inputs["central"], order=1).frequencies.reshape(4, 4)
    inputs["transitions"] = frequencies / frequencies.sum(axis=1, keepdims=True)
    compare_timings(
        "`benchmark peaks`, 1,000 peaks",
        lambda: ms.benchmark.peaks(JASPAR, path, genome=genome, threads=1),
        time_isolated("lightmotif", "peaks", weights=WEIGHTS, **inputs),
    )


def measure_selex():
    cycles = sorted(DATA.glob("selex/GATA3*"))
    reads = ms.sample_reads(cycles)
    sequences = [f"TGTCGT{read}GA" for read in [*reads, *ms.negatives(reads, k=1)]]
    compare_timings(
        f"`benchmark selex`, {len(reads):,} reads",
        lambda: ms.benchmark.selex(JASPAR, cycles, flank5="TGTCGT", flank3="GA", threads=1),
        time_isolated("lightmotif", "selex", weights=WEIGHTS, sequences=sequences),
    )


def measure_pbm():
    path = DATA / "pbm/Cebpb_ME.tsv.gz"
    array = ms.read_array(path, linker="CCTGTG")
    sequences = list(array.sequences)
    compare_timings(
        f"`benchmark pbm`, {len(sequences):,} probes",
        lambda: ms.benchmark.pbm(JASPAR, path, linker="CCTGTG", threads=1),
        time_isolated(
            "lightmotif", "pbm", weights=WEIGHTS, sequences=sequences, intensities=array.intensities
        ),
    )


def measure_kmers():
    def decompress_file(path):
        with gzip.open(path) as file:
            while file.read(1 << 20):
                pass

    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "reads.fq.gz")
        path.write_bytes(b"".join(cycle.read_bytes() for cycle in DATA.glob("selex/*")) * 20)
        compare_timings(
            "8-mers of 4.5 million reads; Python's gzip alone",
            lambda: ms.kmers.count(path, threads=1),
            time_job(lambda: decompress_file(path)),
        )


def measure_quality():
    directory = REFERENCE / "quality/data"
    motifs = ms.read_motifs(directory / "regulondb_2010.tf.gz")
    upstream = directory / "ecoli_k12_upstream.fa.gz"
    counts = [motif.counts for motif in motifs]
    sequences, prior = list(ms.read_sequences(upstream)), ms.read_background(upstream).frequencies
    order0_seconds = compare_timings(
        "`quality`, 71 matrices, order 0",
        lambda: ms.quality(motifs, upstream, order=0, threads=1),
        time_isolated(
            "lightmotif", "quality", motif_counts=counts, sequences=sequences, prior=prior
        ),
    )
    for order in (2, 4):
        cpu_seconds = time_job(lambda: ms.quality(motifs, upstream, order=order, threads=1))  # noqa: B023
        print_row(
            f"`quality` at order {order}; itself at order 0",
            cpu_seconds,
            order0_seconds,
            f"costs {cpu_seconds / order0_seconds:.1f}x",
        )


if __name__ == "__main__":
    print_header("Job", "motifscan", "script", "ratio")
    harness.run_cases(globals())
