"""The Shifts page."""
