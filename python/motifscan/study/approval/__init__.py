"""Approval of experiments, based on the agreement between their motifs."""
