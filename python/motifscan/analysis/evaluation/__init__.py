"""Ranking of motifs and models by classification performance."""
