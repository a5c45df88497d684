"""One score for each sequence or allele, by any model."""
