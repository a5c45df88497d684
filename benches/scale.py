"""The largest expected inputs, as whole commands on all cores. About 7 minutes.

The genomes are copies of chromosome 20 without its gaps. Name cases to run fewer.
"""

import subprocess
from pathlib import Path

from harness import measure_command, ms, print_header, print_row, run_cases

import numpy as np
import polars as pl
from inputs import HOCOMOCO, load_ungapped_chr20

CTCF, JASPAR = "jaspar:MA0139.2", "jaspar:vertebrates"
PEAKS = "peaks.bed --genome genome.fa"


def write_genome(record_count, length):
    chr20 = load_ungapped_chr20().encode()
    sequence = (chr20 * (length // len(chr20) + 1))[:length]
    with Path("genome.fa").open("wb") as file:
        for number in range(record_count):
            file.writelines([f">{number + 1}\n".encode(), sequence, b"\n"])


def write_reads(millions):
    rng, lines = np.random.default_rng(1), np.full((1_000_000, 44), ord("\n"), np.uint8)
    lines[:, :2] = list(b">r")
    with Path("reads.fa").open("wb") as file:
        for _ in range(millions):
            codes = rng.integers(0, 4, (len(lines), 40), np.uint8)
            lines[:, 3:43] = np.frombuffer(b"ACGT", np.uint8)[codes]
            file.write(lines)


def write_peaks(rng, contig_count, starts, width):
    """Write unsorted peaks on random contigs, named 1, 2 and so on, and index the genome."""
    contigs = rng.integers(1, contig_count + 1, len(starts))
    peaks = pl.DataFrame({"contig": contigs, "start": starts, "end": starts + width})
    peaks.write_csv("peaks.bed", separator="\t", include_header=False)
    subprocess.run(["samtools", "faidx", "genome.fa"], check=True)


def write_random_peaks(count, width):
    """Write peaks at random positions in a genome of 3 Gb."""
    rng = np.random.default_rng(1)
    write_genome(48, 60_000_000)
    write_peaks(rng, 48, rng.integers(0, 60_000_000 - width, count), width)


def report_command(label, command_line):
    cpu, wall, peak = measure_command(*command_line.split())
    print_row(label, cpu, wall, round(peak))


def measure_chromosome():
    write_genome(1, 250_000_000)
    report_command("`scan`, JASPAR, one record of 250 Mb", f"scan {JASPAR} genome.fa -o o.parquet")
    report_command("`quality`, CTCF, order 2", f"quality {CTCF} --sequences genome.fa --order 2")
    report_command("ERR tables, HOCOMOCO", "thresholds hocomoco:core --calibration genome.fa")


def measure_short():
    write_reads(50)
    report_command("`scan`, JASPAR, 50 million reads", f"scan {JASPAR} reads.fa -o o.parquet")
    write_reads(100)
    report_command("`benchmark selex`, 100 million reads", f"benchmark selex {JASPAR} reads.fa")


def measure_motifs():
    motifs = [HOCOMOCO[i % len(HOCOMOCO)].replace(id=f"M{i}") for i in range(200_000)]
    ms.convert(motifs, "many.meme")
    report_command("`scan`, 200,000 motifs, 200 kb", "scan many.meme example:chr20 -o o.parquet")


def measure_whole():
    write_genome(12, 250_000_000)
    report_command("`scan`, JASPAR, 3 Gb", f"scan {JASPAR} genome.fa -o o.parquet")
    hit_count = pl.scan_parquet("o.parquet").select(pl.len()).collect().item()
    print(f"{hit_count:,} hits in {Path('o.parquet').stat().st_size / 1e9:.1f} GB")


def measure_regions():
    write_random_peaks(1_000_000, 500)
    report_command("`scan`, CTCF, a million regions", f"scan {CTCF} {PEAKS}")


def measure_negatives():
    write_random_peaks(100_000, 500)
    report_command("`negatives`, 100,000 peaks", f"negatives {PEAKS}")


def measure_evaluate_many():
    write_random_peaks(100_000, 500)
    report_command("`evaluate`, CTCF, 100,000 peaks", f"evaluate {CTCF} --positives {PEAKS}")


def measure_evaluate_jaspar():
    write_random_peaks(20_000, 200)
    report_command("`evaluate`, JASPAR, 20,000 peaks", f"evaluate {JASPAR} --positives {PEAKS}")


def measure_analyze():
    """Analyze peaks around distinct sites of three factors, so that motifs are enriched."""
    write_genome(48, 60_000_000)
    rng = np.random.default_rng(1)
    hits = ms.scan(f"{CTCF},MA0476.2,MA0148.5", load_ungapped_chr20(), no_overlaps=True)
    starts = hits.sample(20_000, seed=1)["start"] - rng.integers(70, 130, 20_000)
    write_peaks(rng, 48, starts.clip(0), 200)
    report_command("`analyze`, 20,000 peaks", f"analyze {PEAKS} -o out")


def measure_contigs():
    chr20 = load_ungapped_chr20()
    starts = np.random.default_rng(1).integers(len(chr20) - 500, size=1_000_000)
    with Path("genome.fa").open("w") as file:
        file.writelines(
            f">{n}\n{chr20[start : start + 500]}\n" for n, start in enumerate(starts, 1)
        )
    rng = np.random.default_rng(1)
    write_peaks(rng, len(starts), rng.integers(0, 300, 2000), 200)
    report_command("`negatives`, 2,000 peaks, a million contigs", f"negatives {PEAKS}")


if __name__ == "__main__":
    print_header("Command", "CPU s", "wall s", "peak MB")
    run_cases(globals())
