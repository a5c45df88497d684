"""Defaults, literal types and limits that a function and its command share."""

from typing import Final, Literal

type Architecture = Literal["residual", "additive"]
type Split = Literal["train", "test"]
type Strand = Literal["both", "+", "-"]
type Method = Literal["best", "occupancy", "count"]
type CombineMethod = Literal["sum", "max"]
type Layout = Literal["rows", "columns"]
type Scale = Literal["counts", "log", "change"]

MAX_POSITION: Final = 2**40

SEED: Final = 1

# Scanning and scoring
PVALUE: Final = 1e-4
METHOD: Final = "best"
MAX_ERR: Final = 0.002
PSEUDOCOUNT: Final = 0.1

# Negatives
SHUFFLE_K: Final = 2
GC_TOLERANCE: Final = 0.01
FLANK_GAP: Final = 100

# enrich, spacing and analyze
WINDOW_WIDTH: Final = 200
UPSTREAM: Final = 300
DOWNSTREAM: Final = 50
MAX_GAP: Final = 50
SPACING_SCORE: Final = 7.0
NEW_MOTIF_COUNT: Final = 5

# deviations
MATCH_PVALUE: Final = 5e-5

# evaluate and pairs
RANK_BY: Final = "adjusted_auroc"
TOP_MOTIF_COUNT: Final = 50
TOP_PAIR_COUNT: Final = 120
BOOTSTRAP: Final = 500

# compare and artifacts
COMPARISON: Final = "cosine"
CLUSTER_SIMILARITY: Final = 0.7
JACCARD_PVALUE: Final = 0.0005
ARTIFACT_SIMILARITY: Final = 0.15

# Benchmarks and assays
PRESET: Final = "corrected"
PEAK_COUNT: Final = 1000
PEAK_PSEUDO_WEIGHT: Final = 0.0
PSEUDO_WEIGHT: Final = 1e-4
SITE_SCORE: Final = 5.0
FLANK_LENGTH: Final = 20
LINKER_LENGTH: Final = 6
SAMPLE: Final = 500_000
K: Final = 8
STATISTIC: Final = "mean"
TOP_KMERS: Final = 100
TOP_READS: Final = 100
NORMALIZATION: Final = "sd"

# footprints
MIN_MAPQ: Final = 20

# quality
CROSS_VALIDATION: Final = "paper"
FOLDS: Final = 5
PERMUTATIONS: Final = 10
QUALITY_ORDER: Final = 1
QUALITY_PSEUDOCOUNT: Final = 1.0
PSEUDO_FREQUENCY: Final = 0.01

# discover
KIND: Final = "peaks"
MOTIF_COUNT: Final = 3
MIN_WIDTH: Final = 6
MAX_WIDTH: Final = 30
MAX_PVALUE: Final = 0.01
MATRIX: Final = "affinity"
KNOWN_MOTIFS: Final = "jaspar:vertebrates"
MIN_INSTANCE_SIMILARITY: Final = 0.7

# train
WORD_LENGTH: Final = 11
INFORMATIVE: Final = 7
MASKS: Final = 40
COST: Final = 1.0
POSITIVE_WEIGHT: Final = 1.0
GAMMA: Final = 1.0
PEAK_WEIGHT: Final = 50
HALF_LIFE: Final = 50.0
CACHE_MEGABYTES: Final = 1000
CLASSIFIER: Final = "forest"
TREES: Final = 100
DEPTH: Final = 6
ARCHITECTURE: Final = "residual"

# Studies
STUDY_SPLIT: Final = "needed"
TEST_CHROMOSOMES: Final = "chr2"
