"""The Gates page: one gate in every sample, and the editor."""
