"""The counts: their tiles on the Overview, their figure and their part of the report."""
