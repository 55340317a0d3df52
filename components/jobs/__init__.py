"""The background job: one process a study, which computes what the pages wait for."""
