"""Threads, fork safety, provenance and docstrings of the public API."""
