"""Rank aggregation across datasets, and its summaries."""
