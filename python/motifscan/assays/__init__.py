"""Motif-free analyses of SELEX and protein-binding microarray data."""

import lazy_loader

# For `ms.kmers` and the like.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["kmers", "pbm", "selex"])
