"""Gate scores and batch shifts."""
