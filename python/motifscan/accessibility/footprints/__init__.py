"""Binding sites and footprints from ATAC-seq or DNase-seq reads."""
