"""The files of regions, variants and backgrounds."""
