"""The pages Bandwidth, Gate map and Distances, and their part of the report."""
