"""Speed, memory and error rates of `activity` and `deviations`.

    python benches/accessibility.py [blood] [cells] [nulls] [large_table] [atlas]

The last two run only on request. `atlas` needs 5 GB of temporary disk space.
"""

import json
import resource
import time
from contextlib import ExitStack
from pathlib import Path

import harness

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
from isolated.common import limit_cores
from scipy import io, sparse

import motifscan as ms
from motifscan.accessibility.deviations.background import Background
from motifscan.accessibility.deviations.blocks import Blocks
from motifscan.accessibility.deviations.matches import Matches
from motifscan.accessibility.deviations.statistics import Deviations

DATA = harness.REFERENCE / "accessibility/data"
BLOOD = DATA / "blood_atac.chr20.tsv.gz"


def print_command_usage(label, *arguments):
    usage = harness.measure_command(*arguments, "-g", harness.CHR20, "--threads", 1, "-o", "out")
    harness.print_header("Job", "CPU seconds", "Peak MB")
    harness.print_row(label, usage.cpu, round(usage.peak))


def tile_chr20(count, width):
    starts = np.linspace(100_000, 62_800_000, count).astype(int)
    return [f"20:{start}-{start + width}" for start in starts]


def simulate_cells(rng, rates, gc, cell_count):
    """Draw about 3,200 non-zero counts per cell, with a GC bias per cell and no motif effect."""
    pool = rng.choice(len(rates), 4_000_000, p=rates / rates.sum()).astype(np.int32)
    rows = []
    for bias in rng.normal(0, 1, cell_count):
        peaks = pool[rng.integers(len(pool), size=6700)]
        is_kept = rng.random(len(peaks)) < 0.5 + bias * (gc[peaks] - 0.5) / 2
        rows.append(np.unique(peaks[is_kept], return_counts=True))
    offsets = np.cumsum([0, *(len(peaks) for peaks, _ in rows)], dtype=np.int32)
    peaks, counts = (np.concatenate(part, dtype=np.int32) for part in zip(*rows, strict=True))
    return sparse.csr_array((counts, peaks, offsets), (cell_count, len(rates)))


def measure_blood():
    print_command_usage("`activity`, 9,726 peaks by 18 cell types", "activity", BLOOD)
    print("Variance explained:", json.loads(Path("out/run.json").read_text())["variance_explained"])


def measure_large_table():
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.lognormal(3, 1, (150_000, 1)), (150_000, 100))
    table = pl.DataFrame(counts).select(pl.all().name.prefix("sample_"))
    table.insert_column(0, pl.Series("region", tile_chr20(150_000, 400)))
    table.write_csv("counts.tsv", separator="\t")
    print_command_usage("`activity`, 150,000 regions of 400 bases by 100", "activity", "counts.tsv")


def measure_cells():
    """Time the steps after matching, for 700 motifs that are each in a tenth of the peaks."""
    rng, peak_count = np.random.default_rng(1), 100_000
    gc = rng.beta(12, 12, peak_count)
    rates = rng.lognormal(0, 1, peak_count)
    counts = sparse.vstack([simulate_cells(rng, rates, gc, 500) for _ in range(10)])
    matches = Matches.create_empty(peak_count, 700)
    for motif in range(700):
        peaks = np.flatnonzero(rng.random(peak_count) < 0.1)
        matches.add_pairs(peaks, np.full(len(peaks), motif))
    with limit_cores(1):
        start = time.process_time()
        blocks = Blocks.from_matrix("the matrix", counts, ExitStack())
        totals = blocks.sum_peaks()
        peaks = np.flatnonzero(totals)
        background = Background.from_peaks(matches, totals, peaks, gc[peaks])
        result = Deviations.from_counts(blocks, background, None, True)
        variability = result.compute_variability()
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    harness.print_header("Counts", "CPU seconds", "Peak MB of this script", "SD of z", "q < 0.05")
    deviation, call_count = (
        variability["variability"].median(),
        (variability["qvalue"] < 0.05).sum(),
    )
    harness.print_row(f"{counts.nnz:,}", seconds, peak, deviation, call_count)


def measure_atlas():
    rng, peak_count, cell_count = np.random.default_rng(1), 300_000, 200_000
    block = simulate_cells(rng, rng.lognormal(0, 1, peak_count), np.full(peak_count, 0.5), 5000)
    block.indptr = block.indptr.astype(np.int64)
    obs = pd.DataFrame(index=[f"cell_{index}" for index in range(cell_count)])
    obs["group"] = pd.Categorical(rng.integers(20, size=cell_count))
    with h5py.File("cells.h5ad", "w") as file:
        parts = {"X": block, "obs": obs, "var": pd.DataFrame(index=tile_chr20(peak_count, 200))}
        for name, part in parts.items():
            anndata.io.write_elem(file, name, part)
        for _ in range(cell_count // block.shape[0] - 1):
            anndata.io.sparse_dataset(file["X"]).append(block)
    label = "`deviations`, 300,000 peaks by 200,000 cells"
    print_command_usage(label, "deviations", "cells.h5ad", "--by", "group")


def measure_nulls():
    """Permute the regions of real counts: within 50 GC strata for samples, freely for cells."""
    rng, chr20 = np.random.default_rng(1), harness.load_chr20()
    options = {"genome": ms.read_sequences({"chr20": chr20}), "threads": 1}
    blood = pl.read_csv(BLOOD, separator="\t")
    gc = [sum(map(chr20[start:end].upper().count, "GC")) for start, end in blood[:, 1:3].rows()]
    strata = np.array_split(np.argsort(gc, kind="stable"), 50)
    counts = io.mmread(DATA / "blood_scatac.chr20.mtx.gz", spmatrix=False)
    peaks = ms.read_regions(DATA / "blood_scatac.chr20.peaks.bed.gz")
    cells = {"cells": DATA / "blood_scatac.cells.tsv.gz", "by": "cell_type"}
    harness.print_header(
        "Marginal p < 0.05", "Largest family z", "SD of cells' z", "Variable at q < 0.05",
        "Group p < 0.05", "Group q < 0.05",
    )  # fmt: skip
    for _ in range(3):
        values = blood[:, 3:][np.concatenate(list(map(rng.permutation, strata)))]
        table = ms.activity(blood[:, :3][np.concatenate(strata)].hstack(values), "out", **options)
        pvalues = pl.read_csv("out/motifs.tsv", separator="\t")["pvalue"]
        data = ms.deviations(counts, regions=peaks[rng.permutation(len(peaks))], **cells, **options)
        groups = data.uns["groups"]
        harness.print_row(
            (pvalues < 0.05).mean(), table["z"].abs().max(), float(data.X.std()),
            (data.var["qvalue"] < 0.05).sum(), (groups["pvalue"] < 0.05).mean(),
            (groups["qvalue"] < 0.05).sum(),
        )  # fmt: skip


if __name__ == "__main__":
    harness.run_cases(globals(), optional=["large_table", "atlas"])
