"""The Tree page, with its figures and its part of the report."""
