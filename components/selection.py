"""The sample and the gate that the address names. No page shows another sample in its place."""

from collections.abc import Sequence
from typing import Any

from ..core.cohort import Cohort
from ..core.errors import CannotAnswer
from .page import Children, View
from .widgets import link
from .wording import on_screen

OWN_PLOT: dict[str, Any] = dict.fromkeys(("parent", "x", "y"))
"""The change of the view that goes back to the plot on which the selected gate is drawn."""


def chosen_sample(cohort: Cohort, view: View, samples: Sequence[str] = ()) -> str:
    """The selected sample, or the first of ``samples`` (by default, all) if none is selected."""
    if reason := why_absent(cohort, view.get("sample", "")):
        raise CannotAnswer(f"{reason} Choose another sample.")
    return view.choice("sample", samples or cohort.samples)


def listed_sample(view: View, samples: Sequence[str]) -> str:
    """What a list of ``samples`` shows: nothing, if the selected one is not among them."""
    return view.choice("sample", samples, "" if view.get("sample") else None)


def why_absent(cohort: Cohort, sample: str) -> str:
    """A sentence on why a named sample is not analysed; empty if it is."""
    if not sample or sample in cohort.samples:
        return ""
    if reason := cohort.data.snapshot.selection.set_aside.get(sample):
        return f"{sample} is not analysed: {on_screen(reason)}. Set-up can take it in."
    if sample in cohort.data.snapshot.inventory.samples:
        return f"{sample} could not be read. The Overview says why."
    if sample in cohort.borrowed:
        return f"{sample} is a sample of the reference study. Open that study to see it."
    return f"This study has no readable sample called {sample}."


def selected_gate(cohort: Cohort, view: View) -> str:
    """The selected gate; if it is gone, its parent, or else the first. Empty without gates."""
    gate = view.get("gate", "")
    while gate and (gate := cohort.index.respell(gate)) not in cohort.index.paths:
        gate = gate.rpartition("/")[0]
    return gate if gate in cohort.index.paths else next(iter(cohort.gates), "")


def gate_link(cohort: Cohort, sample: str, gate: str, remark: str = "") -> Children:
    """Opens a sample's gate in the editor."""
    text = f"{cohort.index.short[gate]} in {sample}{remark}"
    return link(text, sample=sample, gate=gate, **OWN_PLOT)
