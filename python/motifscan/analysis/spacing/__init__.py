"""Partners at a preferred gap from an anchor motif."""
