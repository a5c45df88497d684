"""`activity`: regression of a table of regions by samples on motif occupancies."""
