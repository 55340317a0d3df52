"""Nearest points, k-means, weighted subsamples of events, and trees of clusters."""
