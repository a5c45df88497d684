"""The protocols of the Codebook benchmark and of Orenstein and Shamir.

Each function returns a long table: motif, dataset, protocol, metric, value and name.
"""

from .pbm_protocols import pbm
from .peak_protocols import peaks
from .selex_protocols import selex

__all__ = ["pbm", "peaks", "selex"]
