"""JASPAR on chr20 as a whole command, from gzip to a file, compared with another build. About 4 minutes.

    python benches/commands.py OTHER/.venv/bin/python [--level avx2] [CASE ...]

The cases are the output formats, and `lightmotif`: its scan of the same job in memory, with no file
read or written.
"""

import argparse
import os
import tempfile
from pathlib import Path

from harness import CHR20, measure_command, print_header, print_row

import levels
import polars as pl
from isolated.common import limit_cores

FORMATS = ["tsv", "parquet", "bed.gz"]
SCAN = ["scan", "jaspar:vertebrates", CHR20, "--pvalue", "1e-4"]


def measure_scan(output, threads, **options):
    with limit_cores(threads):
        return measure_command(*SCAN, "--threads", threads, "-o", output, output=output, **options)


def count_hits(output):
    if output.suffix == ".parquet":
        return pl.scan_parquet(output).select(pl.len()).collect().item()
    lines = pl.scan_csv(output, separator="\t", has_header=output.suffix == ".tsv")
    return lines.select(pl.len()).collect().item()


def compare_builds(format, baseline):
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, f"hits.{format}")
        baseline_usage = measure_scan(output, 1, python=baseline, runs=2)
        serial, parallel = (measure_scan(output, threads, runs=3) for threads in (1, 2))
        bytes_per_hit = output.stat().st_size / count_hits(output)
    timings = (
        baseline_usage.cpu / serial.cpu,
        serial.wall,
        parallel.wall,
        serial.wall / parallel.wall,
    )
    print_row(format, serial.cpu, baseline_usage.cpu, *timings, round(parallel.peak), bytes_per_hit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("baseline", help="the python of the build to compare with")
    parser.add_argument("cases", nargs="*", default=[*FORMATS, "lightmotif"])
    parser.add_argument("--level", default="avx2")
    options = parser.parse_intermixed_args()
    levels.require_level(options.baseline, options.level)
    os.environ["MOTIFSCAN_SIMD"] = options.level
    columns = "CPU s", "baseline", "x baseline", "wall s", "on 2 threads", "x 1 thread"
    print_header(f"Output, at {options.level}", *columns, "peak MB", "bytes a hit")
    for format in FORMATS:
        if format in options.cases:
            compare_builds(format, options.baseline)
    if "lightmotif" in options.cases:
        case = levels.CASES["jaspar"]
        print(
            f"\nlightmotif in memory: {case.time_baseline(case.load_motifs(), case.load_sequences()):.1f} CPU s"
        )
