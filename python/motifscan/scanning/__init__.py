"""Weights, thresholds and hits."""
