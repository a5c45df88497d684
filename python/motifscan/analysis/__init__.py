"""Analyses of motifs on a dataset."""
