"""The gates of a cohort as they stand: their names, their counts and the populations."""
