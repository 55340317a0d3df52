"""The Overview, and the report on what was loaded."""
