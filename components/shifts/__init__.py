"""The Shifts page, with its figures and its part of the report."""
