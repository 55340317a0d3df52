"""The samples' trees, their proposed nodes and the accepting of them."""
