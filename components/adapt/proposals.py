"""Gating the remaining samples: the proposed gates, how sure they are, and their template.

With ``adapt`` in the address they lie over the saved gates, and ``group`` and ``from`` say which
part of the template they come from; ``choosing`` opens the form for those.
"""

from typing import Any

import dash_mantine_components as dmc
from dash import html

from ...core.adapt import (
    Overlay,
    ProposedGate,
    Sources,
    choose_template,
    chosen_template,
    is_study,
    lock_proposal,
    locked_gates,
    open_template,
    samples_to_adapt,
    skipped_gates,
    worth_gating,
)
from ...core.cohort import FROZEN_SUFFIX, SURE, Cohort
from ...core.editing import SampleGates
from ...core.errors import CannotAnswer
from ...core.formats.workspace import read_templates
from ...core.notes import counted, listing
from ..changes import Edit, saving
from ..page import Action, Children, Outcome, Press, View
from ..readiness import if_ready
from ..selection import OWN_PLOT, gate_link, selected_gate
from ..widgets import (
    button,
    field_id,
    go,
    kept,
    link,
    muted,
    optional_picker,
    row,
    select,
    submitting,
)
from ..wording import on_screen
from ..workbench import OpenStudy, below_root

ADAPTING = ("adapt", "group", "from")
NO_PROPOSALS: dict[str, Any] = dict.fromkeys((*ADAPTING, "order", "choosing"))
_UNSURE = 0.5
_ENOUGH_REFERENCES = 3
_MOST_LISTED = 3
_MOST_TEMPLATES = 200
_TEMPLATE_FILES = (".wsp", ".wspt", ".xml", FROZEN_SUFFIX)


def sources(cohort: Cohort, view: View) -> Sources:
    samples = tuple(filter(None, [view.get("from")]))
    return Sources(samples, chosen_template(cohort), view.get("group"))


def overlay(cohort: Cohort, view: View) -> Overlay | None:
    """The proposals, if they are asked for and there is something to take gates from."""
    if not (view.get("adapt") and (chosen_template(cohort) or cohort.joint.references)):
        return None
    return Overlay.of(cohort, sources(cohort, view))


def shown_cohort(cohort: Cohort, view: View) -> Cohort:
    """The cohort whose names of gates the page uses."""
    return found.cohort if (found := overlay(cohort, view)) else cohort


def sample_gates(cohort: Cohort, view: View, sample: str) -> SampleGates:
    """A sample's gates with its proposals. While those are made again, the saved ones stand in."""
    if not (found := overlay(cohort, view)):
        return SampleGates(cohort, sample)
    if sample in cohort.gated:
        return if_ready(found.gates, sample) or SampleGates(found.cohort, sample)
    return found.gates(sample)


def _confidence_mark(confidence: float) -> tuple[str, str]:
    """A badge's text and tone."""
    tone = "good" if confidence >= SURE else "warning" if confidence >= _UNSURE else "bad"
    return f"{confidence:.0%} sure", tone


def gate_marks(
    cohort: Cohort, sample: str, gate: str, proposal: ProposedGate | None
) -> list[tuple[str, str]]:
    """Badges for a gate that is not simply the imported one."""
    marks = [("locked", "info")] * (gate in locked_gates(cohort))
    if proposal:
        return marks or [_confidence_mark(proposal.confidence)]
    origin, key = cohort.gating.origins(sample).get(gate), (sample, gate)
    if key in cohort.gating.rejected:
        return [*marks, ("rejected", "bad")]
    if origin != "automatic":
        return marks + [("edited", "info")] * (origin == "edited")
    if key not in cohort.gating.unconfirmed:
        return [*marks, ("confirmed", "good")]
    confidence = saved_confidence(cohort, sample, gate)
    marks.append(("automatic", "info"))
    return marks if confidence is None else [*marks, _confidence_mark(confidence)]


def saved_confidence(cohort: Cohort, sample: str, gate: str) -> float | None:
    """The confidence with which a gate was accepted that nobody has confirmed since."""
    waiting = (sample, gate) in cohort.gating.unconfirmed
    return cohort.gating.confidences(sample).get(gate) if waiting else None


def proposal_text(proposal: ProposedGate) -> str:
    note = f" ({proposal.note})" if proposal.note else ""
    return f"Modelled on {listing(proposal.references, 3)}{note}."


def suggestions(cohort: Cohort, view: View) -> list[str]:
    """The samples most worth gating by hand, while the study has few that are."""
    wanted = _ENOUGH_REFERENCES - len(cohort.joint.references)
    few = wanted > 0 and len(cohort.samples) > _ENOUGH_REFERENCES
    return worth_gating(cohort, wanted) if few else []


def open_sample(cohort: Cohort, view: View) -> None:
    """The need for the open sample's proposals."""
    if (found := overlay(cohort, view)) and view.get("sample") in cohort.samples:
        found.proposals(view["sample"])


def all_samples(cohort: Cohort, view: View) -> None:
    """The need for every sample's proposals."""
    if found := overlay(cohort, view):
        cohort.results.for_each(
            samples_to_adapt(cohort), found.proposals, stage="Adapting the gates"
        )


def invitation(cohort: Cohort, view: View) -> Children:
    """The way to the proposals, beside the page's controls."""
    if view.get("adapt"):
        return None
    if not (samples := samples_to_adapt(cohort)):
        gate = selected_gate(cohort, view)
        return _lock_button(cohort, gate) if gate in locked_gates(cohort) else None
    ungated = sum(not cohort.gating.beside_found(sample) for sample in samples)
    label = "Review the automatic gates" if cohort.gating.unconfirmed else "Propose missing gates"
    label = f"Propose gates for {counted(ungated, 'sample')}" if ungated else label
    choosing = None if cohort.joint.references else "1"
    return go(label, adapt="1", order="confidence", choosing=choosing)


def summary(cohort: Cohort, view: View) -> Children:
    """One line, whose height stays the same, so that the plot below it does not move."""
    found, samples = overlay(cohort, view), samples_to_adapt(cohort)
    stop = go("Hide", **NO_PROPOSALS) if view.get("adapt") else None
    if found is None or not samples:
        names = (if_ready(suggestions, cohort, view) if samples else None) or []
        links = [link(name, sample=name, **OWN_PLOT) for name in names]
        text = "Most worth gating by hand, so that the others' gates can be proposed:" * bool(names)
        if stop:
            first = f"Choose a template, or gate a sample first. {text}"
            text = first if samples else "Every sample has gates that a person drew or confirmed."
        return _line([html.Span(text), *links], [stop]) if text else html.Div(className="closed")
    ready = {sample: if_ready(found.proposals, sample) for sample in samples}
    proposals = [(gate, one) for own in ready.values() for gate, one in (own or {}).items()]
    proposals.sort(key=lambda pair: pair[1].confidence)
    left = sum(own is None for own in ready.values())
    text = f"{len(proposals):,} gates proposed in {counted(len(samples), 'sample')}."
    text = f"Proposing gates: {counted(left, 'sample')} to go." if left else text
    links, onward = _least_sure(found.cohort, view, proposals)
    unready = bool(left) or not proposals
    buttons = [
        onward,
        _lock_button(found.cohort, selected_gate(found.cohort, view)),
        button("Accept all", "accept-all", argument=samples, primary=True, disabled=unready),
        go("Template", choosing=None if view.get("choosing") else "1"),
        stop,
    ]
    notes = [*open_template(cohort, found.sources).notes]
    if ready.get(view.get("sample", "")):
        notes += skipped_gates(cohort, view["sample"], found.sources)
    return [
        _line([html.B(text), *links], buttons, "adapting"),
        *(muted(on_screen(n)) for n in notes),
    ]


def _lock_button(cohort: Cohort, gate: str) -> Children:
    locked = gate in locked_gates(cohort)
    own = {"gate": gate, "locked": not locked}
    return button("Unlock" if locked else "Lock", "lock", argument=own, disabled=not gate)


def _line(texts: list[Children], buttons: list[Children], look: str = "") -> Children:
    return html.Div([html.Div(texts), *buttons], className=f"notice line {look}")


def _least_sure(
    cohort: Cohort, view: View, proposals: list[tuple[str, ProposedGate]]
) -> tuple[list[Children], Children]:
    """Links to the first few, and the button that goes on from the open one."""
    if not proposals:
        return [], None
    places = [(one.sample, gate) for gate, one in proposals]
    here = view.get("sample"), selected_gate(cohort, view)
    sample, gate = places[(places.index(here) + 1) % len(places) if here in places else 0]
    links = [
        gate_link(cohort, one.sample, name, f" ({one.confidence:.0%})")
        for name, one in proposals[:_MOST_LISTED]
    ]
    onward = go("Next", key="n", sample=sample, gate=gate, **OWN_PLOT)
    return [html.Span("Least sure:"), *links], onward


def template_form(study: OpenStudy, view: View) -> Children:
    """Where the proposed gates come from."""
    if not view.get("choosing"):
        return html.Div(className="closed")
    cohort = study.cohort(View())
    path, groups = sources(cohort, view).template, []
    if path and path.is_file() and not is_study(path):
        groups = [group.name for group in read_templates(path)]
    field = dmc.Autocomplete(
        id=field_id("template"),
        label="Take the gates from",
        placeholder="This study; or choose a template, or another study's folder",
        data=_templates(study),
        value=path.relative_to(study.root).as_posix()
        if path and path.is_relative_to(study.root)
        else "",
        size="xs",
        w=440,
        **kept(path),
    )
    label, anywhere = "It was drawn on", "The most typical"
    samples = () if path and is_study(path) else tuple(cohort.data.samples)
    if not path:
        label, anywhere = "Model them on", "The most alike"
        samples = if_ready(lambda: cohort.joint.references) or ()
    group = select(
        "group", "Group", groups, view.choice("group", groups, ""), placeholder="Choose one"
    )
    return row(
        submitting(field, button("Use", "template")),
        group if len(groups) > 1 else None,
        optional_picker(view, "from", label, samples, anywhere) if len(samples) > 1 else None,
    )


def _templates(study: OpenStudy) -> list[str]:
    """The study's own workspaces, and the folders and workspaces beside it."""
    folder = study.request.folder
    beside = sorted(folder.parent.glob("[!.]*")) if folder.parent.is_relative_to(study.root) else []
    others = [
        p for p in beside if p != folder and (p.suffix.lower() in _TEMPLATE_FILES or p.is_dir())
    ]
    inside = (
        p for p in (*study.snapshot().files.workspaces, *others) if p.is_relative_to(study.root)
    )
    return [path.relative_to(study.root).as_posix() for path in inside][:_MOST_TEMPLATES]


def _choose_template(study: OpenStudy, press: Press) -> Outcome:
    typed = (press.fields.get("template") or "").strip()
    choose_template(study.cohort(View()), below_root(study.root, typed) if typed else None)
    return Outcome(view={"group": None, "from": None})


def _accept_all(study: OpenStudy, press: Press) -> Outcome:
    def decide(cohort: Cohort, samples: list[str]) -> Edit:
        found = overlay(cohort, press.view)
        if not (found and (proposal := found.proposal(samples)).decisions):
            raise CannotAnswer("All these gates have been accepted already.")
        return Edit(proposal, NO_PROPOSALS)

    return saving(decide).run(study, press)


def _lock(cohort: Cohort, asked: dict[str, Any]) -> Edit:
    if not (change := lock_proposal(cohort, [asked["gate"]], locked=asked["locked"])).decisions:
        raise CannotAnswer(f"This gate is {'' if asked['locked'] else 'un'}locked already.")
    return Edit(change)


PROPOSAL_ACTIONS = {
    "lock": saving(_lock),
    "template": Action(_choose_template, on_folder=True),
    "accept-all": Action(_accept_all, on_folder=True, in_order=True),
}
