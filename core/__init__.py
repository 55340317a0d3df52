"""The gatescope library."""
