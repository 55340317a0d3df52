"""The populations of a whole cohort: found in one tree, named, and accepted as gates."""

from .tables import discover_table
