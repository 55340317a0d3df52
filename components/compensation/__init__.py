"""The Compensation page."""
