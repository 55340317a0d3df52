"""Set-up: the gates that count as populations, and the parent to work within."""

import numpy as np

from ....core.errors import InputError
from ....core.study.cohort import Cohort
from ....core.study.distances import require_gates
from ....core.study.notes import listing
from ...page import Children, Outcome, Press, View
from ...readiness import attempt
from ...widgets import button, note_list
from ...workbench import OpenStudy
from .checks import saving, with_changes
from .form import Edits, Form, section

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
    changes, (added, removed) = edits.settings("parent"), edits.ticked("populations")

    def try_out() -> None:
        if added or removed:
            now = {*Cohort.of(snapshot).populations, *added} - set(removed)
            changes["populations"] = [gate for gate in Cohort.of(snapshot).gates if gate in now]
            if not now:
                remedy = "Tick at least one, or press Choose automatically."
                raise InputError("Not saved. Populations", "none is ticked", remedy)
        _refuse_unusable(Cohort.of(with_changes(snapshot, changes)))

    if attempt(try_out).missing:
        cause = "the samples have changed and are being read"
        raise InputError("Not saved. Populations", cause, "Try again afterwards.")
    return saving(snapshot, changes)


def _refuse_unusable(trial: Cohort) -> None:
    source, index, names = "Not saved. Populations", trial.index, trial.populations
    if not names:
        raise InputError(source, "no gate below this parent is large enough", "Choose another.")
    for outer in names:
        if inner := [index.short[gate] for gate in names if index.is_within(gate, outer)]:
            cause = f"{index.short[outer]} holds {listing(inner)}, and populations must not overlap"
            raise InputError(source, cause, "Untick the one or the other.")
    if parent := trial.gating.populations.parent:
        counts = np.sum([trial.gating.label_counts(sample) for sample in trial.gated], axis=0)
        outside = [
            index.short[gate]
            for place, gate in enumerate(names)
            if not index.is_within(gate, parent)
            and (not counts[place] or gate == parent or index.is_within(parent, gate))
        ]
        if outside:
            cause = f"not within {index.short[parent]}: {listing(outside)}"
            raise InputError(source, cause, "Untick them, or choose another parent.")
