"""The passes over a sample's events, which a worker can run."""
