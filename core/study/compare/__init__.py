"""What differs between a study's groups."""
