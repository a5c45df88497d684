"""The threshold scan compared with lightmotif, memelite and MOODS. About 30 minutes.

Name cases of levels.py, such as `jaspar` or `one`, to run only those. lightmotif and MOODS get
precomputed thresholds and compute neither p-values nor a table. memelite gets encoded sequences.
"""

import sys

from harness import print_header, print_row, time_isolated

from baselines import build_queries, get_probabilities, scan_moods
from isolated.common import time_job
from levels import CASES, Scan

SCANS = {name: case for name, case in CASES.items() if isinstance(case, Scan)}


def compare_scanners(case):
    motifs, sequences, pvalue = case.load_motifs(), case.load_sequences(), case.pvalue
    queries = build_queries(motifs, pvalue)
    # A wider MOODS window amortizes its lookup tables only on a large job.
    window = 9 if len(motifs) > 500 and sum(map(len, sequences)) > 25_000_000 else 7
    job_seconds = case.time_motifscan(motifs, sequences)
    inputs = {"probabilities": get_probabilities(motifs), "sequences": sequences, "pvalue": pvalue}
    baseline_seconds = [
        case.time_baseline(motifs, sequences),
        time_isolated("memelite", "scan", **inputs),
        time_job(lambda: scan_moods(queries, "N".join(sequences), window)),
    ]
    print_row(
        case.label, job_seconds, *baseline_seconds, f"{min(baseline_seconds) / job_seconds:.1f}x"
    )


if __name__ == "__main__":
    print_header("Job", "motifscan", "lightmotif", "memelite", "MOODS", "x the fastest")
    for name in sys.argv[1:] or SCANS:
        compare_scanners(SCANS[name])
