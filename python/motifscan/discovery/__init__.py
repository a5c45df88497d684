"""De novo discovery of motifs that discriminate bound from unbound sequences."""

from .api import discover, discover_in
from .results import summary

__all__ = ["discover", "discover_in", "summary"]
