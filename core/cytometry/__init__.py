"""Panels, compensation, transforms and gates."""
