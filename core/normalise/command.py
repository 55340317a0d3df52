"""What `Study.normalise` does."""

from pathlib import Path

import pandas as pd

from ..cohort import Cohort
from ..errors import InputError
from ..notes import Note
from ..store.decisions import NORMALISATION
from ..store.history import switch
from .batches import Plan
from .files import write_normalised
from .proposals import in_force, propose
from .tables import COLUMNS, effect_table


def normalise(
    cohort: Cohort, plan: Plan, output: Path | None, *, accepting: bool
) -> tuple[pd.DataFrame, list[Note]]:
    """A plan's effect, and the notes on it. A plan without ``by`` is the one in use."""
    if not plan.by and (plan.anchors or plan.keep or accepting or not cohort.data.normalisation):
        cause = "is missing" + ", and no normalisation is in use" * (not cohort.data.normalisation)
        raise InputError("`by`", cause, "Name the batch's column or keyword, or shifts.")
    proposal = propose(cohort, plan) if plan.by else in_force(cohort)
    table, notes = effect_table(proposal), list(proposal.notes)
    if output is not None:
        files = write_normalised(cohort if proposal.accepted else proposal.after, output)
        notes.append(Note("info", f"{len(files) - 1} normalised files are in {files[-1].parent}."))
    if accepting:
        proposal.accept()
    table.attrs["accepted"] = accepting or proposal.accepted
    return table, notes


def take_back(cohort: Cohort, *, alone: bool) -> tuple[pd.DataFrame, list[Note]]:
    """Undo the last normalisation. ``alone`` says that nothing else was asked for."""
    if not alone:
        raise InputError("`undo`", "takes no other option of normalise", "Give it alone.")
    text = "There is nothing to undo."
    if cohort.decisions.latest(NORMALISATION):
        switch(cohort.data.snapshot.store, kind=NORMALISATION)
        text = "The last normalisation is undone."
    return pd.DataFrame(columns=COLUMNS), [Note("info", text)]
