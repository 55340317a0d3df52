"""One gate in every sample. `assets/gates_grid.js` draws the cards, and asks for those in sight."""

import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from dash import html

from ...core.adapt import Overlay
from ...core.cohort import Cohort, cached
from ...core.cytometry.names import natural_key
from ...core.editing import GatePlot, SampleGates, conflicts, gate_plot
from ...core.errors import CannotAnswer
from ...core.review import findings
from ..adapt.proposals import gate_marks, overlay, proposal_text, sample_gates, saved_confidence
from ..page import Children, View
from ..plots.gate_plots import picture
from ..plots.theme import gate_colours
from ..readiness import if_ready
from ..widgets import data_attributes
from ..wording import on_screen
from .editor import outline_on, share_text
from .selection import require_gate
from .shapes import Json

_ORDERS = {
    "score": "Most suspect first",
    "confidence": "Least sure first",
    "name": "Name",
    "size": "Share of the parent",
}
_SHEET = "sheet:"
_CARD_BINS = 80
_CARD_LETTERS = 16


def orders(cohort: Cohort) -> dict[str, str]:
    return _ORDERS | {f"{_SHEET}{column}": str(column) for column in cohort.sheet.columns}


def scores(cohort: Cohort, view: View) -> pd.DataFrame | None:
    """The gates' scores. They wait while proposals are reviewed, which change them all the time."""
    try:
        return None if view.get("adapt") else findings(cohort, latest=True)
    except CannotAnswer:
        return None


def grid(cohort: Cohort, view: View) -> Children:
    gate, order = require_gate(cohort, view), view.choice("order", list(orders(cohort)))
    table = if_ready(scores, cohort, view)
    own = () if table is None else table[table["population"] == gate].itertuples()
    found = {finding.sample: finding for finding in own}
    proposing = overlay(cohort, view)
    cohort = proposing.cohort if proposing else cohort
    disputed = {one.sample for one in conflicts(cohort) if one.gate == gate}
    cards = [
        _card(cohort, proposing, s, gate, found.get(s), disputed=s in disputed)
        for s in cohort.samples
    ]
    complete = {"score": table is not None, "confidence": not any(c["pending"] for c in cards)}
    if order == "name":
        cards.sort(key=lambda card: natural_key(card["sample"]))
    elif order.startswith(_SHEET):
        for card in cards:
            card["value"] = cohort.sheet.at[card["sample"], order.removeprefix(_SHEET)]
        cards.sort(key=lambda card: (not card["value"], natural_key(card["value"])))
    elif order == "confidence":
        cards.sort(key=lambda card: (card[order] is None, card[order] or 0))
    else:
        cards.sort(key=lambda card: (card[order] is None, -(card[order] or 0)))
    gated = (*cohort.gated, *cohort.borrowed)
    holder = next(sample for sample in gated if gate in cohort.index.columns[sample])
    plot = gate_plot(SampleGates(cohort.joint, holder), gate, common=True)
    spec = {
        "gate": gate,
        "order": order,
        "view": {**view, "gate": gate},
        "shared": _shared_letters(cohort.samples),
        "scored": table is not None,
        "sorted": complete.get(order, True),
        "axes": plot.scales_key,
        "markers": plot.names,
        "title": f"{cohort.index.short[gate]}: {_axes_text(plot.names)}",
        "colour": gate_colours(cohort)[gate],
        "cards": cards,
    }
    return html.Div(**data_attributes(grid=spec))


def card_pictures(cohort: Cohort, view: View, samples: list[str]) -> dict[str, Json]:
    """The small plots of some samples, on the scales that most samples have."""
    gate, pictures = require_gate(cohort, view), {}
    for sample in (name for name in samples if name in cohort.samples):
        try:
            pictures[sample] = _picture(cohort, view, sample, gate)
        except CannotAnswer as reason:
            pictures[sample] = {"reason": on_screen(reason)}
    return pictures


def _picture(cohort: Cohort, view: View, sample: str, gate: str) -> Json:
    gates = sample_gates(cohort, view, sample)
    plot = gate_plot(gates, gate, common=True).showing(gate)
    marks = plot.marked and (gates.key(gate), gate_colours(gates.cohort)[gate])
    shapes = gates.children(plot.parent)
    outlines = {name: outline_on(plot, shape) for name, shape in shapes.items()}
    return {
        **_drawn(cohort, plot, marks),
        "axes": [{"low": low, "high": high} for low, high in plot.ranges],
        "markers": plot.names,
        "shape": outlines.pop(gate, None),
        "proposed": gate in gates.proposed,
        "others": list(filter(None, outlines.values())),
    }


def _card(
    cohort: Cohort,
    proposing: Overlay | None,
    sample: str,
    gate: str,
    finding: Any,
    *,
    disputed: bool,
) -> Json:
    """``marks`` are a text and a tone each; the ``flag`` is the reason why the gate is suspect."""
    proposals = if_ready(proposing.proposals, sample) if proposing else {}
    proposal = (proposals or {}).get(gate)
    gates = proposing.gates(sample) if proposing and proposals else SampleGates(cohort, sample)
    present = proposal is not None or gate in cohort.index.columns[sample]
    text = f"{share_text(gates, gate)} · {gates.count(gate):,}" if present else "no gate"
    marks = gate_marks(cohort, sample, gate, proposal)
    flagged = finding is not None and finding.flagged and finding.verdict != "accepted"
    return {
        "sample": sample,
        "key": [cohort.gating.first_pass(sample).key, proposal and gates.key(gate)],
        "pending": proposals is None,
        "text": "" if proposals is None and sample not in cohort.gated else text,
        "size": _number(gates.percent(gate)) if present else None,
        "score": None if finding is None else _number(finding.score),
        "confidence": proposal.confidence if proposal else saved_confidence(cohort, sample, gate),
        "flag": (finding.reason or "flagged") if flagged else "",
        "hint": proposal_text(proposal) if proposal else "",
        "marks": [("workspace changed", "bad")] * disputed + marks,
    }


def _shared_letters(samples: Sequence[str]) -> int:
    """How many letters of whole words all names begin with, if names are too long for a card."""
    if len(samples) < 2 or max(map(len, samples)) <= _CARD_LETTERS:
        return 0
    starts = (samples[0][: gap.end()] for gap in re.finditer(r"[ _/.-](?=.)", samples[0]))
    shared = (start for start in starts if all(name[:-1].startswith(start) for name in samples))
    return max(map(len, shared), default=0)


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _axes_text(markers: tuple[str, ...]) -> str:
    return " across, ".join(markers) + " up" * (len(markers) > 1)


@cached(key=lambda _, plot, marks: (plot.key, marks))
def _drawn(cohort: Cohort, plot: GatePlot, marks: object) -> Json:
    return picture(plot, _CARD_BINS)
