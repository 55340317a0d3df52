"""Looking at the compensation, and choosing another matrix."""
