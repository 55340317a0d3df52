"""A reference study: the state that results rest on, samples unlike it, and freezing one."""

from .state import reference_notes, reference_state, reference_table
