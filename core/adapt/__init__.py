"""Moving gates from the samples that they were drawn on to another sample."""
