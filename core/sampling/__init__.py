"""Nearest points, k-means, and weighted subsamples of events."""
