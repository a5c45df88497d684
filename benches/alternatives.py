"""The fastest known baseline for each job of all_commands.py, on the same input files.

Each function returns the baseline's name and its seconds.
"""

import io
import subprocess
import time

from harness import ms, time_isolated

import numpy as np
import polars as pl
from baselines import build_queries, compute_weights
from isolated.common import encode_one_hot, read_sequences, time_job


def time_scan(motifs, path):
    """Time lightmotif with precomputed thresholds and no output table."""
    queries = build_queries(ms.read_motifs(motifs))
    return "lightmotif", time_isolated("lightmotif", "scan_file", queries=queries, path=path)


def time_score(motifs, path, method):
    inputs = {"weights": compute_weights(ms.read_motifs(motifs)), "path": path, "method": method}
    return "lightmotif", time_isolated("lightmotif", "score_file", **inputs)


def time_evaluate(motifs):
    weights, paths = compute_weights(ms.read_motifs(motifs)), ["peaks.fa", "negatives.fa"]
    return "lightmotif, auROC only", time_isolated(
        "lightmotif", "evaluate", weights=weights, paths=paths
    )


def time_thresholds(path):
    from MOODS.tools import threshold_from_p

    matrices = [matrix.tolist() for matrix in compute_weights(ms.read_motifs(path))]
    return "MOODS", time_job(lambda: [threshold_from_p(m, [0.25] * 4, 1e-4) for m in matrices])


def time_logo(path):
    import logomaker
    import matplotlib.pyplot as plt
    import pandas as pd

    def run_job():
        for motif in motifs:
            heights = motif.probabilities * motif.column_information[:, None]
            figure = logomaker.Logo(pd.DataFrame(heights, columns=list("ACGT"))).fig
            figure.savefig(io.BytesIO(), format="svg")
            plt.close(figure)

    motifs = ms.read_motifs(path)
    return "Logomaker", time_job(run_job)


def time_kmers(path, k):
    return "numpy", time_isolated("lightmotif", "count_kmers", path=path, k=k)


def time_shuffle(path):
    import dinuc_shuf

    def run_job():
        encoded = encode_one_hot(read_sequences(path)).transpose(0, 2, 1).copy()
        codes = dinuc_shuf.shuffle(encoded, verify=False).argmax(axis=2)
        return "".join(
            f">s\n{sequence_codes.tobytes().decode()}\n"
            for sequence_codes in np.frombuffer(b"ACGT", np.uint8)[codes]
        )

    return "dinuc-shuf", time_job(run_job)


def time_detrend():
    from scipy.ndimage import median_filter

    def run_job():
        table = pl.read_csv("array.tsv", separator="\t")
        grid = table["signal"].to_numpy().reshape(-1, 200)
        detrended = grid * np.median(grid) / median_filter(grid, 11)
        table.with_columns(signal=detrended.ravel()).write_csv("baseline.tsv", separator="\t")

    return "SciPy, without flags", time_job(run_job)


def time_program(command_line):
    # Use wall time: the CPU clock of this process excludes its children.
    arguments = command_line.split()
    return arguments[0], time_job(
        lambda: subprocess.run(arguments, check=True), clock=time.perf_counter
    )
