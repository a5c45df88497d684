"""Comparison of model types under the same training and test splits."""
