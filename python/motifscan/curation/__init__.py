"""Converting, comparing and filtering motifs."""
