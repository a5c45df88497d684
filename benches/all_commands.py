"""Every command on a tiny input, a usual one and one ten times larger, on one core.

About 12 minutes, with the extra `neural`. Each job that has a baseline is also timed in this
process, which excludes import time, and compared with that baseline.
"""

import argparse
import contextlib
import os
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import measure_command, print_header, print_row

import alternatives as alt
from inputs import write_inputs
from isolated.common import limit_cores, time_job

from motifscan.cli import app

SETS = "--positives peaks.fa --negatives negatives.fa"
PEAKS = "peaks.bed --genome genome.fa"
CYCLES = "cycle1.fq.gz cycle2.fq.gz"


def build_scan_job(motifs, sequences, output="o.parquet"):
    return f"scan {motifs} {sequences} -o {output}", partial(alt.time_scan, motifs, sequences)


def build_score_job(method):
    command_line = f"score hocomoco:core peaks.fa --method {method} -o o.parquet"
    return command_line, partial(alt.time_score, "hocomoco:core", "peaks.fa", method)


JOBS = {
    "`scan` human, gzip to TSV": build_scan_job("hocomoco:core", "human.fa.gz", "o.tsv"),
    "`scan` E. coli": build_scan_job("hocomoco:core", "coli.fa"),
    "`scan` 80% AT": build_scan_job("hocomoco:core", "at.fa"),
    "`scan` repeats": build_scan_job("hocomoco:core", "repeats.fa"),
    "`scan` reads": build_scan_job("hocomoco:core", "cycle1.fq.gz"),
    "`scan` wide zinc fingers": build_scan_job("wide.meme", "human.fa.gz"),
    "`scan` to BED.gz, no overlaps": ("scan hundred.meme coli.fa --no-overlaps -o o.bed.gz", None),
    "`scan` to GFF3, q-values": ("scan hundred.meme coli.fa --qvalues -o o.gff3", None),
    "`score` best": build_score_job("best"),
    "`score` occupancy": build_score_job("occupancy"),
    "`score` count": ("score hocomoco:core peaks.fa --method count -o o.parquet", None),
    "`variants`": ("variants hocomoco:core v.vcf --genome genome.fa -o o.parquet", None),
    "`score` to mtx": ("score hocomoco:core peaks.fa --method count -o o.mtx", None),
    "`mutagenesis`": ("mutagenesis jaspar:MA0139.2 peaks.fa -o o.parquet", None),
    "`importance`": ("importance jaspar:MA0139.2 peaks.fa -o o.parquet", None),
    "`analyze`": (f"analyze {PEAKS} -o results", None),
    "`motifs`": ("motifs many.meme -o o.tsv", None),
    "`convert`": ("convert many.meme -o o.jaspar", None),
    "`logo`": ("logo some.meme -o o.svg", partial(alt.time_logo, "some.meme")),
    "`thresholds`": ("thresholds many.meme -o o.tsv", partial(alt.time_thresholds, "many.meme")),
    "`thresholds` by ERR": ("thresholds hundred.meme --calibration coli.fa -o o.tsv", None),
    "`compare`": ("compare some.meme hundred.meme -o o.tsv", None),
    "`compare` Jaccard": ("compare some.meme five.meme --method jaccard -o o.tsv", None),
    "`compare` columns": ("compare some.meme five.meme --method columns -o o.tsv", None),
    "`cluster`": ("cluster some.meme -o o.tsv", None),
    "`artifacts`": ("artifacts many.meme --flank ACGACGCTCTTCCGATCT -o o.tsv", None),
    "`sequences`": (
        f"sequences {PEAKS} -o o.fa",
        partial(alt.time_program, "bedtools getfasta -fi genome.fa -bed peaks.bed -fo baseline.fa"),
    ),
    "`background`": (
        "background coli.fa --order 3 -o o.txt",
        partial(alt.time_kmers, "coli.fa", 4),
    ),
    "`negatives` shuffle": ("negatives peaks.fa -o o.fa", partial(alt.time_shuffle, "peaks.fa")),
    "`negatives` gc": (f"negatives {PEAKS} --copies 2 -o o.bed", None),
    "`evaluate`": (
        f"evaluate hocomoco:core {SETS} -o o.tsv",
        partial(alt.time_evaluate, "hocomoco:core"),
    ),
    "`enrich`": (f"enrich hocomoco:core {SETS} -o o.tsv", None),
    "`spacing`": (
        "spacing hundred.meme --anchor jaspar:MA0139.2 --positives peaks.fa -o o.tsv",
        None,
    ),
    "`pairs`": (f"pairs hundred.meme {SETS} -o o.tsv", None),
    "`benchmark peaks`": (f"benchmark peaks hundred.meme {PEAKS} --top 1000000 -o o.tsv", None),
    "`benchmark selex`": (f"benchmark selex hundred.meme {CYCLES} -o o.tsv", None),
    "`benchmark pbm`": ("benchmark pbm hundred.meme array.tsv -o o.tsv", None),
    "`pbm normalize`": ("pbm normalize array.tsv -o o.tsv", alt.time_detrend),
    "`kmers count`": (
        "kmers count cycle1.fq.gz -o o.tsv",
        partial(alt.time_kmers, "cycle1.fq.gz", 8),
    ),
    "`kmers score`": ("kmers score array.tsv -o o.tsv", None),
    "`kmers compare`": (f"kmers compare array.tsv {CYCLES} -o o.tsv", None),
    "`selex qc`": (f"selex qc {CYCLES} -o o.tsv", None),
    "`quality`": ("quality hocomoco:CTCF --sequences coli.fa --order 1 -o o.tsv", None),
    "`rebuild`": ("rebuild sites.fa --sequences peaks.fa --width 12 --width 16 -o o.tsv", None),
    "`discover`": (f"discover {SETS} --count 1 -o o.meme", None),
    "`train svm`": (f"train svm {SETS} -o svm.model", None),
    "`score` with that SVM": ("score svm.model negatives.fa -o o.tsv", None),
    "`train forest`": (f"train forest --motifs hundred.meme {SETS} -o o.model", None),
    "`train neural`, 3 epochs": (f"train neural {SETS} --epochs 3 -o o.model", None),
    "`study run`": ("study run datasets.csv motifs.csv --genome genome.fa -o study{}", None),
    "`study models`": ("study models halves.csv --size 0 -o study{}", None),
    "`study rank`": ("study rank metrics.tsv -o o.tsv", None),
}


def build_arguments(command_line):
    """Fill in a unique output directory, because a study would resume in an existing one."""
    return [*command_line.format(time.perf_counter_ns()).split(), "--quiet"]


def run_in_process(command_line):
    with Path(os.devnull).open("w") as sink, contextlib.redirect_stdout(sink):
        assert not app(build_arguments(command_line), standalone_mode=False)


def measure_job(label, command_line, directories):
    usages = []
    for directory in directories:
        with contextlib.chdir(directory), limit_cores(1):
            usages.append(measure_command(*build_arguments(command_line)))
    print_row(label, *(f"{usage.cpu:.2f} s, {usage.peak:.0f} MB" for usage in usages))


def compare_job(label, command_line, time_baseline):
    name, baseline_seconds = time_baseline()
    job_seconds = time_job(lambda: run_in_process(command_line), timeout=2)
    print_row(label, job_seconds, name, f"{baseline_seconds / job_seconds:.1f}x")


def select_jobs(patterns, excluded):
    def is_match(label, substrings):
        return any(substring in label for substring in substrings)

    labels = (label for label in JOBS if not patterns or is_match(label, patterns))
    return {label: JOBS[label] for label in labels if not is_match(label, excluded)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", help="run only the jobs whose labels contain one")
    parser.add_argument("--without", nargs="+", default=[], help="skip the jobs that match one")
    parser.add_argument("--scales", nargs="+", type=float, default=[0.01, 1, 10])
    parser.add_argument("--alone", action="store_true", help="time no alternative")
    options = parser.parse_args()
    jobs = select_jobs(options.patterns, options.without)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directories = [Path(temporary_directory, str(scale)) for scale in options.scales]
        for directory in directories:
            directory.mkdir()
            with contextlib.chdir(directory):
                write_inputs(float(directory.name))
        print_header("Command", *(f"scale {scale:g}" for scale in options.scales))
        for label, (command_line, _) in jobs.items():
            measure_job(label, command_line, directories)
        if not options.alone:
            directory = directories[len(directories) // 2]
            print_header(f"Within Python, scale {directory.name}", "CPU s", "alternative", "ratio")
            with contextlib.chdir(directory):
                for label, (command_line, time_baseline) in jobs.items():
                    if time_baseline:
                        compare_job(label, command_line, time_baseline)
