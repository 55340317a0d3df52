"""Population proportions."""
