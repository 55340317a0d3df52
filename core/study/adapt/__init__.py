"""Gates for samples that have none, and repairs for gates that are wrong."""
