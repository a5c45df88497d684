"""Models: objects that assign a score to each sequence."""
