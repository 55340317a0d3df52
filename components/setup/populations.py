"""Set-up: the gates that count as populations, and the parent to work within."""

import numpy as np

from ...core.cohort import Cohort
from ...core.embedding import require_gates
from ...core.setup import population_changes
from ..form import Edits, Form, saving, section
from ..page import Children, Outcome, Press, View
from ..widgets import button, note_list
from ..workbench import OpenStudy

_INDENT = "\u2003\u2002"


def populations(cohort: Cohort, view: View) -> Children:
    require_gates(cohort)
    form, index, chosen = (
        Form(cohort.data.folder),
        cohort.index,
        bool(cohort.settings.populations),
    )
    parents = {"": "All events", **index.short}
    counts = [cohort.gating.counts(sample) for sample in cohort.gated]
    labels = {}
    for gate, path in index.paths.items():
        own = [count[gate] for count in counts if gate in count]
        where = f", in {len(own)} of {len(counts)} samples" if len(own) < len(counts) else ""
        labels[gate] = f"{_INDENT * (len(path) - 1)}{path[-1]} ({np.median(own):,.0f}{where})"
    automatic = button("Choose automatically", "reset", argument="populations", disabled=not chosen)
    return [
        section(
            "Work within",
            "Proportions are then shares of this gate, such as live single cells.",
            form.choice(
                "parent", parents, cohort.gating.populations.parent or "", label="Parent", w=320
            ),
        ),
        section(
            "Chosen by you" if chosen else "Chosen automatically: the deepest that do not overlap",
            "Tick gates that do not overlap. In brackets, the events in a typical sample.",
            form.ticks("populations", labels, cohort.populations),
            note_list(cohort.gating.populations.notes),
        ),
        form.save("populations", "", automatic),
    ]


def save_populations(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    changes = population_changes(snapshot, edits.settings("parent"), *edits.ticked("populations"))
    return saving(snapshot, changes)
