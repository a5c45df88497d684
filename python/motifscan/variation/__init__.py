"""Effects of variants and single-base substitutions on scores."""
