"""Simulate example:counts, example:samples and example:cells in regions of example:genome.

Each of three cell types opens the regions that contain its factor's motif. Each sample and each
cell also has its own depth and GC bias.
"""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array

import motifscan as ms

DATA_DIRECTORY = Path(__file__).parents[1] / "python/motifscan/data"
FACTORS = {"erythroid": "GATA1", "monocyte": "SPI1", "b_cell": "EBF1"}
REGION_COUNT, REGION_WIDTH, REPLICATE_COUNT, CELL_COUNT = 1500, 300, 3, 270


def simulate_counts(rng, log_rates, gc, depth):
    """Draw regions by columns, with a mean total of `depth` per column."""
    column_count = log_rates.shape[1]
    rates = np.exp(log_rates + np.outer(gc - gc.mean(), rng.normal(0, 1, column_count)))
    depths = depth * rng.lognormal(0, 0.3, column_count)
    return rng.poisson(rates / rates.sum(axis=0) * depths)


def bundle_counts():
    rng = np.random.default_rng(1)
    starts = 1300 * np.arange(REGION_COUNT) + 1000
    regions = pl.DataFrame({"start": starts, "end": starts + REGION_WIDTH})
    regions = regions.select(pl.lit("chr20_2mb").alias("chrom"), pl.all())
    sequences = ms.read_sequences(regions, genome="example:genome")
    gc = np.array([(s.upper().count("G") + s.upper().count("C")) / len(s) for s in sequences])
    motifs = [ms.read_motifs(f"jaspar:{factor}")[0] for factor in FACTORS.values()]
    has_site = ms.score_matrix(motifs, sequences, method="count", pvalue=2e-4) > 0
    baseline = rng.normal(0, 0.8, (REGION_COUNT, 1))
    log_rates = baseline + has_site + rng.normal(0, 0.4, has_site.shape)

    conditions = np.repeat(list(FACTORS), REPLICATE_COUNT)
    names = [f"{name}_{index % REPLICATE_COUNT + 1}" for index, name in enumerate(conditions)]
    noise = rng.normal(0, 0.15, (REGION_COUNT, len(names)))
    counts = simulate_counts(rng, log_rates.repeat(REPLICATE_COUNT, axis=1) + noise, gc, 60_000)
    ms.write_table(regions.hstack(pl.DataFrame(counts, names)), DATA_DIRECTORY / "counts.tsv.gz")
    sheet = pl.DataFrame({"sample": names, "condition": conditions})
    ms.write_table(sheet, DATA_DIRECTORY / "samples.tsv")

    types = np.arange(CELL_COUNT) % len(FACTORS)
    counts = simulate_counts(rng, log_rates[:, types], gc, 150)
    donors = [f"donor_{cell * REPLICATE_COUNT // CELL_COUNT + 1}" for cell in range(CELL_COUNT)]
    labels = {"cell_type": np.array(list(FACTORS))[types], "donor": donors}
    obs = pd.DataFrame(labels, [f"cell_{cell + 1}" for cell in range(CELL_COUNT)])
    var = pd.DataFrame(index=[f"{chrom}:{start}-{end}" for chrom, start, end in regions.rows()])
    cells = anndata.AnnData(csr_array(counts.T.astype(np.uint8)), obs=obs, var=var)
    cells.write_h5ad(DATA_DIRECTORY / "cells.h5ad", compression="gzip")


if __name__ == "__main__":
    bundle_counts()
