"""The recipe of the simulated demo cohort."""
