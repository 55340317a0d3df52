"""The passes over a sample's events, each a task that saves its own result."""
