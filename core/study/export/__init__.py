"""Gates, accepted nodes and embeddings, written for other programs."""
