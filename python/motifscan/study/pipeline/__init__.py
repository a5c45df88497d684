"""Planning, tasks and summary of `study run`."""
