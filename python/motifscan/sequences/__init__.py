"""Sequences, regions and genomes."""
