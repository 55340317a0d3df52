"""The pages Bandwidth, Gate map and Distances."""
