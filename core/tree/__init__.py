"""Density trees."""
