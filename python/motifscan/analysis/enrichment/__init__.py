"""Enrichment of known motifs in sets of sequences."""
