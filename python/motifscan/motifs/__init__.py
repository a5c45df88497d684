"""Motifs, their collections and their files."""
