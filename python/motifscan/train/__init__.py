"""Train classifiers of positive and negative sequences."""

from ..models.lsgkm import write_lsgkm
from .forest_training import assess_forest, forest
from .network_training import neural
from .sitega_training import sitega
from .svm_training import svm

__all__ = ["assess_forest", "forest", "neural", "sitega", "svm", "write_lsgkm"]
