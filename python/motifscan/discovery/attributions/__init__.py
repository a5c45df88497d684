"""Patterns and their instances in the attribution maps of any model."""
