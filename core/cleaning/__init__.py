"""Faults in time: the stretches of a run during which the instrument was not steady."""
