"""HTML reports of studies."""
