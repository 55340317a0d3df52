"""Proposed gates and repairs, as the Gates and Review pages show them."""
