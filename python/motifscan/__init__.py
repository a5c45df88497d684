"""Scan genomes for transcription-factor motifs, and find out which motif is best."""

import lazy_loader

from .runtime.fork_safety import watch_forks as _watch_forks
from .runtime.resources import apply_resource_limits as _apply_resource_limits

_apply_resource_limits()
_watch_forks()

# Names load on first use, from __init__.pyi, so that `motifscan --help` needs no polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
