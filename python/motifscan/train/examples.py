"""Loading of training data."""

from ..datasets.dataset import Dataset, read_dataset
from ..sequences.options import RegionOptions
from ..sequences.sources import SequenceSource

MIN_CLASS_SIZE = 5


def read_examples(
    positives: SequenceSource,
    negatives: SequenceSource | None,
    regions: RegionOptions,
    window: int,
    seed: int,
) -> Dataset:
    """Read both classes, dropping sequences without `window` consecutive unambiguous bases."""
    dataset = read_dataset(positives, negatives, regions, seed, window)
    return dataset.drop_short_sequences(window, MIN_CLASS_SIZE, "training")
