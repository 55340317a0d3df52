"""Estimated proportions of a cohort, and their errors."""
