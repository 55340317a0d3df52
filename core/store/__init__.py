"""What a study keeps on disk: settings, the log of decisions, and cached results."""
