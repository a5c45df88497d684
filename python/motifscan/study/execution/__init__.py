"""Resumable execution of tasks in an output directory."""
