"""Taking the batch out of events: one rising curve for each batch and marker."""
