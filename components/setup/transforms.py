"""Set-up: each marker's transform, and the scaling that was fitted to it."""

from typing import Any

import numpy as np

from ...core.attention import scaling_notes
from ...core.cohort import Cohort, choose_markers
from ...core.cytometry.markers import is_scatter
from ...core.cytometry.scales import parse_transform
from ...core.errors import InputError
from ...core.setup import without_scaling
from ..form import Edits, Form, cells, foot, saving, table
from ..page import Children, Outcome, Press, View
from ..widgets import button, muted, named, note_list
from ..workbench import OpenStudy

_KINDS = {"auto": "Automatic", "logicle": "Logicle", "asinh": "Arcsinh", "none": "None (linear)"}
_SPELLINGS = {"arcsinh": "asinh", "linear": "none"}


def transforms(study: OpenStudy, view: View) -> Children:
    snapshot, form = study.snapshot(), Form(study.request.folder)
    settings, panel = snapshot.settings, snapshot.selection.panel
    own = {panel.find(typed): text for typed, text in settings.transforms.items()}

    def line(title: str, marker: str, text: str, kinds: dict[str, str]) -> Children:
        kind, _, numbers = (part.strip() for part in text.casefold().partition(":"))
        kind = _SPELLINGS.get(kind, kind)
        return cells(
            title,
            form.choice(f"kind:{marker}", kinds, kind, w=150, **named(f"Transform of {title}")),
            form.text(f"numbers:{marker}", numbers, w=150, **named(f"Numbers of {title}")),
        )

    rows = [line("All but scatter", "", settings.transform, _KINDS)]
    for marker in choose_markers(snapshot.selection, settings)[0]:
        usual = "Linear, as scatter" if is_scatter(marker) else "As for all"
        rows.append(line(marker, marker, own.get(marker, ""), {"": usual, **_KINDS}))
    remark = "Numbers: a cofactor for Arcsinh; T,W,M,A or nothing for Logicle."
    return [table(("Marker", "Transform", "Numbers"), rows), form.save("transforms", remark)]


def in_use(cohort: Cohort, view: View) -> Children:
    rows = [cells(*line) for line in scaling_rows(cohort)]
    return [
        table(("Marker", "Transform in use", "0 stands for", "1 stands for"), rows),
        note_list(scaling_notes(cohort)),
        foot(
            button("Fit the scaling again", "refit"),
            muted("To today's samples. Distances and scores will change."),
        ),
    ]


def scaling_rows(cohort: Cohort) -> list[tuple[str, ...]]:
    """Each marker with its transform, and the ends of its span in the instrument's units."""
    space = cohort.pipeline.space
    return [
        (
            scaling.marker,
            scaling.transform,
            *(_amount(end) for end in space.unscale(scaling.marker, np.array([0.0, 1.0]))),
        )
        for scaling in space.scalings
    ]


def save_transforms(study: OpenStudy, press: Press) -> Outcome:
    snapshot, edits = study.snapshot(), Edits.of(press)
    panel = snapshot.selection.panel
    changes: dict[str, Any] = {}
    for marker in {**edits.changed("kind"), **edits.changed("numbers")}:
        text = _typed(edits, marker)
        if not marker:
            changes["transform"] = text
            continue
        saved = changes.get("transforms", snapshot.settings.transforms)
        others = {typed: t for typed, t in saved.items() if panel.find(typed) != marker}
        changes["transforms"] = others | ({marker: text} if text else {})
    return saving(snapshot, changes)


def refit(study: OpenStudy, press: Press) -> Outcome:
    return Outcome(
        "The scaling is being fitted again.", settings=without_scaling(study.cohort(View()))
    )


def _typed(edits: Edits, marker: str) -> str:
    kind, numbers = edits.text(f"kind:{marker}"), edits.text(f"numbers:{marker}")
    source = f"Not saved. {marker or 'Transform'}"
    if marker not in edits.changed("numbers"):
        numbers = ""  # They belong to the transform that was chosen before.
    elif numbers and kind not in ("asinh", "logicle"):
        cause = "only Arcsinh and Logicle take numbers"
        raise InputError(source, cause, "Choose one of them, or delete the numbers.")
    if kind == "asinh" and not numbers:
        remedy = "Type it under Numbers: 5 is usual for mass cytometry, 150 for fluorescence."
        raise InputError(source, "Arcsinh needs a cofactor", remedy)
    text = f"{kind}:{numbers}" if numbers else kind
    try:
        if numbers:
            parse_transform(text, top=1.0)
    except InputError as error:
        remedy = "Give Arcsinh a number above 0, or Logicle four, as in 262144,0.5,4.5,0."
        raise InputError(source, f"{numbers} makes no scale", remedy) from error
    return text


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
