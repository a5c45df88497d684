"""`deviations`: chromVAR's statistics in closed form."""
