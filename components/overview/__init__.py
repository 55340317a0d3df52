"""The Overview, with its figures and its part of the report."""
