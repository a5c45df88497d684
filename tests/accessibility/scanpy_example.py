# /// script
# requires-python = ">=3.14"
# dependencies = ["scanpy"]
# ///
"""The scanpy example of docs/activity.md. It prints the top factor of each cell type."""

import sys

import scanpy as sc

data = sc.read_h5ad(sys.argv[1])
sc.tl.rank_genes_groups(data, "cell_type", method="t-test")
ranks = sc.get.rank_genes_groups_df(data, None, gene_symbols="name")
top = ranks.groupby("group").head(1)
plot = sc.pl.matrixplot(data, list(top["names"]), "cell_type", cmap="RdBu_r", return_fig=True)
plot.savefig("motifs.png")
print(top[["group", "name"]].to_string(header=False, index=False))
