"""Changing a study's settings: what to save for a choice, tried before it is saved."""
