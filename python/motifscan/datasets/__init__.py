"""Experiments as labeled sequences."""
