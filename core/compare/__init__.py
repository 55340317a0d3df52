"""What differs between groups of patients: abundance, markers and whole distributions."""
