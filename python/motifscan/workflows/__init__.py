"""Pipelines of several analyses."""
