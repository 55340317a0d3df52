"""A reference study: the state that results rest on, and its changes."""

from .state import reference_notes, reference_state, reference_table, state_proposal
