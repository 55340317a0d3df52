"""Whether a population is in a sample at all, and clusters that no reference explains."""
