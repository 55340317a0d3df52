"""One patient's report: one or two printed pages, without any script. It imports no Dash."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from ...core.cohort import SURE, Cohort, described
from ...core.figures import fitted_strategy
from ...core.formats.fcs import acquired
from ...core.patient import Findings, findings_of
from ...core.store.versions import version
from ..wording import on_screen

# In millimetres, as `patient.html` prints on A4 or Letter.
_WIDTH, _PAGE, _HEADINGS, _LINE, _LEAST_ROOM = 186, 240, 75, 4.3, 110
_LETTERS_A_LINE, _LETTERS_A_STATE, _LETTERS_A_NAME = 130, 50, 36
_MOST_NOTES, _MOST_FACTS = 6, 12


def patient_html(cohort: Cohort, sample: str, against: str = "") -> str:
    """The report. Whatever it needs and is not cached is computed."""
    found = findings_of(cohort, sample, against)
    gates = [_gate(found, row) for _, row in found.gates.iterrows()]
    rare = list(_rare(found.rare))
    notes = list(map(on_screen, found.notes))
    if more := len(notes[_MOST_NOTES:]):
        notes[_MOST_NOTES:] = [f"The Overview has {more} more notes on this sample."]
    remarks = list(map(on_screen, found.gates.attrs["notes"]))
    lines = _table_lines(gates)
    lines += sum(1 + len(text) // _LETTERS_A_LINE for text in (*notes, *remarks))
    lines += 5 + sum(1 + bool(r["reason"]) for r in rare)
    room = np.clip(2 * _PAGE - _HEADINGS - _LINE * lines, _LEAST_ROOM, _PAGE)
    picture, width = fitted_strategy(found.cohort, sample, _WIDTH, room)
    kinds = found.gates["range"][found.gates["range"] != ""]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files(__package__).joinpath("patient.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        sample=sample,
        study=cohort.data.folder.name,
        simulated=cohort.data.simulated,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version(),
        signed=found.signed,
        facts=_facts(found),
        kind="Reference range" if "reference range" in set(kinds) else "Observed spread",
        gates=gates,
        remarks=remarks,
        rare=rare,
        untested=on_screen(found.untested),
        run=found.run,
        notes=notes,
        picture=base64.b64encode(picture).decode(),
        width=width,
        in_margin="".join(f"\\{ord(letter):06x}" for letter in sample),
    )


def _table_lines(gates: list[dict[str, Any]]) -> int:
    """Long names wrap, and take room from what is said of the gates."""
    widest = min(max(len(gate["name"]) for gate in gates), _LETTERS_A_NAME)
    room = _LETTERS_A_STATE - max(widest - _LETTERS_A_NAME // 2, 0) * 3 // 2
    return sum(
        1 + max(len(g["name"]) // _LETTERS_A_NAME, len(g["state"] + g["warning"]) // room)
        for g in gates
    )


def _facts(found: Findings) -> dict[str, str]:
    cohort, own = found.cohort, found.cohort.data.samples[found.sample]
    sheet = [(str(name), value) for name, value in cohort.sheet.loc[found.sample].items() if value]
    steps = [step for step in cohort.data.normalisation if own.normalisation]
    matrix = own.matrix_source or "the file's matrix"
    none = "in the file" if own.compensated_already else "none"
    facts = {
        "File": own.file,
        "Acquired": str(acquired(own.source) or ""),
        "Cytometer": own.source.keywords.get("$CYT", ""),
        "Events counted": f"{cohort.gating.summaries[found.sample].n_events:,}",
        "Compensation": matrix if own.compensation else none,
        "Normalised": described(steps),
    }
    return dict(sheet[:_MOST_FACTS]) | {name: text for name, text in facts.items() if text}


def _gate(found: Findings, row: pd.Series) -> dict[str, Any]:
    path = row["path"]
    sure = f", {row['confidence']:.0%} sure" if pd.notna(row["confidence"]) else ""
    who = f" by {row['author']}, {row['time']}" if row["time"] else ""
    state = f"{row['origin'].capitalize()}{sure}"
    if row["verdict"]:
        state += f"; {row['verdict']}{who}"
    else:
        state += "; not confirmed" if "automatic" in row["origin"] else who
    flagged = bool(row["flag"]) and row["verdict"] != "confirmed"
    # The confidence is given already, and a confirmed flag needs no reason.
    reason = f": {row['flag']}" if flagged and not row["confidence"] < SURE else ""
    ends = dict.fromkeys(map(_number, (row["low"], row["high"])))
    few = row["range"] == "observed spread" and "reference range" in set(found.gates["range"])
    return {
        "name": path[-1],
        "depth": len(path) - 1,
        "count": "–" if pd.isna(row["count"]) else f"{row['count']:,}",
        "share": _number(row["percent"]),
        "whole": row["percent_of"],
        "range": " to ".join(ends) + " (spread)" * few,
        "patients": row["patients"],
        "outside": row["outside"],
        "state": state + f". “{row['note']}”" * bool(row["note"]),
        "warning": f"Flagged{reason}" if row["flag"] else "",
        "bad": flagged or "rejected" in row["verdict"],
    }


def _rare(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    def events(count: float, percent: float | None = None) -> str:
        share = "" if percent is None else f" ({_number(percent, 2)}%)"
        return "–" if pd.isna(count) else f"{count:,.0f}{share}"

    for _, row in table.iterrows():
        numbers = [
            *map(events, row[["events", "background"]]),
            events(row["limit"], row["limit_percent"]),
            events(row["quantification_limit"], row["quantification_percent"]),
        ]
        yield {
            "name": row["population"],
            "gate": events(row["gate_count"]),
            "call": row["call"].capitalize(),
            "reason": row["reason"],
            "numbers": numbers if pd.notna(row["events"]) else [],
        }


def _number(percent: float, digits: int = 3) -> str:
    if pd.isna(percent):
        return "–"
    return np.format_float_positional(percent, digits, unique=False, fractional=False, trim="-")
