"""Tests for mutually exclusive motif pairs."""
