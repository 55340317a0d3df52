"""One gate in every sample. `assets/gates_grid.js` draws the cards, and asks for those in sight."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from dash import html

from ....core.errors import CannotAnswer
from ....core.facade.cohort import Cohort, natural_key
from ....core.facade.editor import conflicts, drawn_region, gate_plot
from ....core.facade.review import findings
from ...figures.gate_plots import picture
from ...figures.theme import gate_colours
from ...page import Children, View
from ...readiness import if_ready
from .editor import outline_on, share_text
from .selection import require_gate, sample_gates
from .shapes import Json

_ORDERS = {"score": "Most suspect first", "name": "Name", "size": "Share of the parent"}
_SHEET = "sheet:"
_CARD_BINS = 80
_CARD_LETTERS = 16


def orders(cohort: Cohort) -> dict[str, str]:
    return _ORDERS | {f"{_SHEET}{column}": str(column) for column in cohort.sheet.columns}


def scores(cohort: Cohort, view: View) -> pd.DataFrame | None:
    try:
        return findings(cohort, latest=True)
    except CannotAnswer:
        return None


def grid(cohort: Cohort, view: View) -> Children:
    gate, order = require_gate(cohort, view), view.choice("order", list(orders(cohort)))
    table = if_ready(scores, cohort, view)
    found = (
        {}
        if table is None
        else {r.sample: r for r in table[table["population"] == gate].itertuples()}
    )
    disputed = {one.sample for one in conflicts(cohort) if one.gate == gate}
    cards = [_card(cohort, view, s, gate, found.get(s), s in disputed) for s in cohort.samples]
    if order == "name":
        cards.sort(key=lambda card: natural_key(card["sample"]))
    elif order.startswith(_SHEET):
        for card in cards:
            card["value"] = cohort.sheet.at[card["sample"], order.removeprefix(_SHEET)]
        cards.sort(key=lambda card: (not card["value"], natural_key(card["value"])))
    else:
        cards.sort(key=lambda card: (card[order] is None, -(card[order] or 0)))
    holder = next(sample for sample in cohort.gated if gate in cohort.index.columns[sample])
    plot = gate_plot(sample_gates(cohort, view, holder), gate, common=True)
    spec = {
        "gate": gate,
        "order": order,
        "view": {**view, "gate": gate},
        "shared": _shared_letters(cohort.samples),
        "scored": table is not None,
        "axes": plot.scales_key,
        "markers": plot.names,
        "title": f"{cohort.index.short[gate]}: {_axes_text(plot.names)}",
        "colour": gate_colours(cohort)[gate],
        "cards": cards,
    }
    data: dict[str, Any] = {"data-grid": json.dumps(spec)}
    return html.Div(**data)


def card_pictures(cohort: Cohort, view: View, samples: list[str]) -> dict[str, Json]:
    """The small plots of some samples, on the scales that most samples have."""
    gate, pictures = require_gate(cohort, view), {}
    for sample in (name for name in samples if name in cohort.samples):
        try:
            pictures[sample] = _picture(cohort, view, sample, gate)
        except CannotAnswer as reason:
            pictures[sample] = {"reason": str(reason)}
    return pictures


def _picture(cohort: Cohort, view: View, sample: str, gate: str) -> Json:
    gates = sample_gates(cohort, view, sample)
    plot = gate_plot(gates, gate, common=True)
    coloured = gate if gate in gates.shapes and not drawn_region(gates.shapes[gate]) else ""
    key = ("card", plot.key, coloured and (gates.key(gate), gate_colours(cohort)[gate]))
    shapes = gates.children(plot.parent)
    outlines = {name: outline_on(plot, shape) for name, shape in shapes.items()}
    return {
        **cohort.results.memory.get(key, lambda: picture(plot, coloured, _CARD_BINS)),
        "axes": [{"low": low, "high": high} for low, high in plot.ranges],
        "markers": plot.names,
        "shape": outlines.pop(gate, None),
        "proposed": gate in gates.proposed,
        "others": list(filter(None, outlines.values())),
    }


def _card(cohort: Cohort, view: View, sample: str, gate: str, finding: Any, disputed: bool) -> Json:
    """``marks`` are a text and a tone each; the ``flag`` is the reason why the gate is suspect."""
    gates = sample_gates(cohort, view, sample)
    present, origin = gate in cohort.index.columns[sample], cohort.gating.origins(sample).get(gate)
    marks = [("workspace changed", "bad")] * disputed
    if (sample, gate) in cohort.gating.rejected:
        marks.append(("rejected", "bad"))
    elif origin == "automatic":
        marks.append(
            ("automatic", "info")
            if (sample, gate) in cohort.gating.unconfirmed
            else ("confirmed", "good")
        )
    elif origin == "edited":
        marks.append(("edited", "info"))
    flagged = finding is not None and finding.flagged and finding.verdict != "accepted"
    return {
        "sample": sample,
        "key": cohort.gating.first_pass(sample).key,
        "text": f"{share_text(gates, gate)} · {gates.count(gate):,}" if present else "no gate",
        "size": _number(gates.percent(gate)) if present else None,
        "score": None if finding is None else _number(finding.score),
        "flag": (finding.reason or "flagged") if flagged else "",
        "marks": marks,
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
