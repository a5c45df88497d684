"""Studies that evaluate many motifs on many datasets, or compare model types."""

from .execution.directory import Study, StudyError, read
from .model_comparison.api import models
from .pipeline.api import run
from .ranking.aggregation import best, rank
from .ranking.tools import compare_tools
from .simulation import example

__all__ = [
    "Study",
    "StudyError",
    "best",
    "compare_tools",
    "example",
    "models",
    "rank",
    "read",
    "run",
]
