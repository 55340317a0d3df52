"""The history as a person reads it, and its undo."""

from .reading import Step, history_table, next_step, step_effect, steps, undo
