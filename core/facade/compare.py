"""What differs between the groups?"""

from ..compare.columns import is_batch
from ..compare.findings import ABUNDANCE, DISTRIBUTION, LEVEL, MARKER
from ..compare.measures import FEWEST_EVENTS
from ..study.columns import (
    grouping_columns,
    known_columns,
    likely_questions,
    save_sheet,
)
from ..study.compare.cautions import comparison_notes, known_flags, with_flags
from ..study.compare.comparison import SEPARATOR, Comparison, comparison
from ..study.compare.events import ExtraEvents, extra_events
from ..study.compare.independence import NONE
from ..study.compare.methods import methods_paragraph, summary_sentence
from ..study.compare.points import sample_points
from ..study.compare.question import Question, keep_question, kept_questions
from ..study.compare.untested import untested, untested_in_brief

__all__ = [
    "ABUNDANCE", "DISTRIBUTION", "FEWEST_EVENTS", "LEVEL", "MARKER", "NONE", "SEPARATOR",
    "Comparison", "ExtraEvents", "Question", "comparison", "comparison_notes", "extra_events",
    "grouping_columns", "is_batch", "keep_question", "kept_questions",
    "known_columns", "known_flags", "likely_questions", "methods_paragraph", "sample_points",
    "save_sheet", "summary_sentence", "untested", "untested_in_brief", "with_flags",
]  # fmt: skip
