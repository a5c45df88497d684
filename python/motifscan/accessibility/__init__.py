"""Motif activity in samples and in single cells, from counts in regions."""
