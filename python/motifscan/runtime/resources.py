"""Fit the libraries' thread pools and allocators to the resources that a scheduler granted."""

import os
import sys

# SLURM and Grid Engine may grant fewer cores without confining the job to them.
_CORE_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS")
_M_ARENA_MAX = -8


def get_granted_core_count() -> int | None:
    counts = (os.environ.get(variable, "") for variable in _CORE_VARIABLES)
    return next((int(count) for count in counts if count.isdecimal() and int(count) > 0), None)


def apply_resource_limits() -> None:
    """Configure polars, BLAS and the allocators. This must precede the import of `_core`."""
    if granted_count := get_granted_core_count():
        thread_count = str(min(granted_count, os.process_cpu_count() or 1))
        os.environ.setdefault("POLARS_MAX_THREADS", thread_count)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", thread_count)
        # Polars reads its variables on import, but starts its threads with the first query.
        if polars := sys.modules.get("polars"):
            polars.Config.reload_env_vars()
    if sys.platform == "linux":
        _limit_reservations()


def _limit_reservations() -> None:
    """Reserve less under a cap on address space, which counts memory that is never used."""
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return
    import ctypes

    # By default mimalloc reserves 1 GB at once, and glibc 64 MB for each thread.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")
    # musl has no per-thread arenas, and no `mallopt`.
    if set_malloc_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_malloc_option(_M_ARENA_MAX, 2)
