"""A study folder, its settings, its store and its analysis."""
