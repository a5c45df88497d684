"""Reading motifs, drawing logos, reading regions and scoring variants. About a minute.

Name cases to run fewer.
"""

import subprocess
from functools import partial
from pathlib import Path

import harness
from harness import REFERENCE, compare_timings, load_chr20, print_header, print_row, time_isolated

import numpy as np
from baselines import compute_weights
from Bio import motifs as biopython
from isolated.common import time_job

import motifscan as ms

JASPAR = ms.read_motifs("jaspar:vertebrates")


def read_with_biopython(path, dialect):
    with Path(path).open() as file:
        return list(biopython.parse(file, dialect))


def measure_reading():
    motifs = [motif.replace(id=f"M{i}") for i, motif in enumerate((list(JASPAR) * 5)[:5000])]
    dialects = {
        "jaspar": "jaspar",
        "meme": "minimal",
        "transfac": "transfac",
        "hocomoco": "pfm-four-columns",
    }
    for format, dialect in dialects.items():
        ms.convert(motifs, path := f"m.{format}")
        baseline_seconds = time_job(partial(read_with_biopython, path, dialect))
        label = f"read 5,000 motifs, {format}; Biopython"
        compare_timings(label, partial(ms.read_motifs, path), baseline_seconds)

    def convert_with_biopython():
        motifs = read_with_biopython("m.meme", "minimal")
        Path("baseline.jaspar").write_text(biopython.write(motifs, "jaspar"))

    job = partial(ms.convert, "m.meme", "motifscan.jaspar")
    compare_timings("convert MEME to JASPAR; Biopython", job, time_job(convert_with_biopython))


def measure_variants():
    rng = np.random.default_rng(1)
    positions = np.sort(rng.choice(np.arange(100_000, 26_000_000), 100_000, replace=False))
    rows = [
        f"20\t{position + 1}\t.\t{load_chr20()[position]}\t{'CGTA'['ACGT'.find(load_chr20()[position])]}\n"
        for position in positions
    ]
    (path := Path("v.vcf")).write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(rows))
    genome = ms.read_sequences({"20": load_chr20()})
    thresholds = ms.thresholds(JASPAR, pvalue=1e-4)["score"].to_list()
    inputs = {"weights": compute_weights(JASPAR), "thresholds": thresholds}
    compare_timings(
        "100,000 variants x JASPAR; lightmotif, without p-values",
        lambda: ms.variants(JASPAR, path, genome=genome, pvalue=1e-4, threads=1),
        time_isolated("lightmotif", "variants", **inputs, sequence=load_chr20(), path=str(path)),
    )


def measure_regions():
    peaks = REFERENCE / "scanning/data/peaks/HepG2_CTCF.chr20.narrowPeak.gz"
    genome = ms.read_sequences({f"{n}": load_chr20() for n in range(16, 21)})
    for name in ("g.fa", "g.fa.gz"):
        genome.write(path := name)
        for label in ("", " with its index"):
            cpu_seconds = time_job(
                lambda path=path: ms.read_sequences(peaks, genome=path, top=1000)
            )
            print_row(f"1,000 peaks of 315 Mb, {name}{label}", cpu_seconds, "", "")
            subprocess.run(["samtools", "faidx", path], check=True)


def measure_logos():
    print_row(
        "one logo as SVG", time_job(lambda: [m._repr_svg_() for m in JASPAR]) / len(JASPAR), "", ""
    )


if __name__ == "__main__":
    print_header("Job; baseline", "motifscan", "baseline", "ratio")
    harness.run_cases(globals())
