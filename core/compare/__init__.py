"""What differs between groups of patients: abundance, markers and whole distributions."""

from .answer import SEPARATOR, Comparison, comparison
from .cautions import compare_table, comparison_notes, known_flags, with_flags
from .design import codes_of, make_design
from .events import ExtraEvents, extra_events
from .findings import ABUNDANCE, DISTRIBUTION, LEAST_MARKER_SPREAD, LEVEL, MARKER
from .independence import NONE
from .left_out import untested, untested_in_brief
from .linear import effects, fit
from .measures import FEWEST_EVENTS
from .methods import methods_paragraph, summary_sentence
from .model import Model
from .points import sample_points
from .question import Question, design_of, keep_question, kept_questions
