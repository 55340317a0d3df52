"""One patient's report, and its part of the Samples page."""
