"""Looking at one gate in every sample, and changing it by hand."""
