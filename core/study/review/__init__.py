"""Suspect gates, verdicts and shifts of a cohort."""
