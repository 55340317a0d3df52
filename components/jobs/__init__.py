"""The background job: one process a study, its queue and its manager. It knows nothing of pages."""
