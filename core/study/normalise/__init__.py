"""Taking the batch out of a study: the batches, the proposal, its effect, and the files."""
