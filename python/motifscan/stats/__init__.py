"""Statistics on arrays, independent of motifs and sequences."""

import lazy_loader

# For `ms.metrics`.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["metrics"])
