"""What differs between groups of patients: abundance, markers and whole distributions."""

from .answer import SEPARATOR, Comparison, comparison
from .cautions import (
    compare_table,
    comparison_notes,
    known_flags,
    untested,
    untested_in_brief,
    with_flags,
)
from .design import codes_of, make_design
from .events import ExtraEvents, extra_events, sample_points
from .findings import ABUNDANCE, DISTRIBUTION, LEAST_MARKER_SPREAD, LEVEL, MARKER
from .linear import effects, fit
from .measures import FEWEST_EVENTS
from .methods import methods_paragraph, summary_sentence
from .model import Model
from .question import NONE, Question, design_of, keep_question, kept_questions
from .summary import summary_table
