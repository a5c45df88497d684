"""The accuracy of variant scores against the measured effects in the reference data."""

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import motifscan as ms


def compute_direction_auroc(models, path, column):
    """Return the auROC of x against -x, where x is positive if the stronger allele is predicted."""
    pairs = pl.read_csv(path, separator="\t").with_row_index()
    names = pairs["index"].cast(pl.String)
    variants = pairs.select(sequence=names, position=49, ref="strong", alt="weak")
    genome = dict(zip(names, pairs["sequence"], strict=True))
    table = ms.variants(models, variants, genome=genome, per_variant=True)
    losses = table[column].fill_null(0).to_numpy() * (-1 if column == "change" else 1)
    return roc_auc_score(np.repeat([1, 0], len(losses)), np.append(losses, -losses))


def compute_mpra_correlation(models, directory, column):
    """Return the mean over the elements of Pearson's r with the measured log2 effect."""
    measured = pl.read_csv(directory / "kircher.tsv.gz", separator="\t", infer_schema_length=None)
    table = ms.variants(models, measured, genome=directory / "kircher.fa.gz", per_variant=True)
    gains = pl.col(column).fill_null(0) * (1 if column == "change" else -1)
    return table.group_by("sequence").agg(r=pl.corr(gains, "log2_effect"))["r"].mean()
