"""Logos, plots and HTML reports. They render frames and motifs, and run no analysis."""

import lazy_loader

# For `ms.plots`.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
