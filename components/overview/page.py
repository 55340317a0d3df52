"""Overview: what was loaded, what needs attention, and the events in each gate."""

from dash import html

from ...core.attention import cohort_notes
from ...core.cleaning import check_runs
from ...core.cohort import Cohort
from ...core.review import check_table
from ..counts.tiles import COUNTS, download_chosen
from ..page import Action, Block, Children, Page, View, result
from ..widgets import facts, note_list
from .attention import ATTENTION
from .steps import next_steps


def _loaded(cohort: Cohort, view: View) -> Children:
    events = sum(summary.n_events for summary in cohort.gating.summaries.values())
    numbers = {
        "Samples": len(cohort.samples),
        "With gates": len(cohort.gated),
        "Events": events,
        "Gates": len(cohort.gates),
        "Populations": len(cohort.populations),
    }
    origins = dict.fromkeys(
        gates.origin for s in cohort.gated if (gates := cohort.data.samples[s].gates)
    )
    names = {"Markers": ", ".join(cohort.markers), "Gates from": ", ".join(origins) or "nowhere"}
    notes = cohort_notes(cohort)
    grave = [note for note in notes if note.level != "info"]
    mild = [note for note in notes if note.level == "info"]
    return [
        facts({name: f"{number:,}" for name, number in numbers.items()}),
        facts(names, small=True),
        note_list(grave),
        html.Details([html.Summary(f"What was assumed ({len(mild)})"), note_list(mild)])
        if mild
        else None,
    ]


PAGE = Page(
    name="overview",
    title="Overview",
    question="What was loaded, and what needs my attention?",
    reading="Each dot is one sample's gate. Click a dot or a cell to see the events behind it.",
    tiles=(
        Block(
            name="steps",
            render=next_steps,
            needs=(result(check_table), result(check_runs)),
            prefetch=False,
        ),
        Block(name="loaded", title="Loaded", render=_loaded, span=6, partial=True),
        ATTENTION,
        *COUNTS,
    ),
    actions={"download": Action(download_chosen)},
)
