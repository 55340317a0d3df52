"""Review: the suspect gates one by one, with the evidence and a person's verdict."""

from functools import partial

import pandas as pd
from dash import html

from ...core.cohort import ACCEPTED, REJECTED, Cohort
from ...core.notes import listing
from ...core.review import (
    THRESHOLD,
    Verdict,
    check_table,
    flagged_gates,
    peer_columns,
    trusted_samples,
    verdicts,
    verdicts_table,
)
from ..adapt.repair import REPAIR, SAVE_REPAIR, repair_button
from ..embedding.distances import embeddings, heatmap_chart
from ..embedding.gate_map import layout, map_chart
from ..page import Action, Block, Chart, Children, Outcome, Page, Plot, Press, View, result
from ..selection import why_absent
from ..widgets import (
    badge,
    button,
    command,
    csv_action,
    csv_download,
    gate_label,
    link,
    muted,
    optional_picker,
    picker,
    row,
    segmented,
)
from .figures import drawn_chart, events_chart, histograms_chart
from .keys import for_the_keys, save_note, save_verdict
from .queue import SHOWN, queue, queue_list, status_badge, within

_SELECTION = ("sample", "gate", "within", "show")
_PLOTS = {"differing": "Where it differs", "drawn": "As it was drawn"}
_FLAGS = result(flagged_gates)
_among_all = partial(Plot, uses=(*_SELECTION, "sigma"), span=6)


def _controls(cohort: Cohort, view: View) -> Children:
    table, columns = queue(cohort, view).table, peer_columns(cohort)
    flagged, trusted = table[table["flagged"]], trusted_samples(cohort)
    counts = {
        "awaiting a verdict": (flagged["verdict"] == "").sum(),
        "changed since their verdict": table["stale"].sum(),
        "automatic and unchecked": table["confidence"][table["verdict"] == ""].count(),
        "could not be judged": table["score"][~table["sample"].isin(trusted)].isna().sum(),
    }
    summary = [f"{len(flagged)} of {len(table):,} gates flagged"]
    summary += [f"{words}: {n}" for words, n in counts.items() if n]
    if trusted:
        summary.append(f"judged by {listing(trusted)}")
    return row(
        picker(view, "show", "Show", SHOWN, width=220),
        optional_picker(view, "within", "Compare within", columns, "All samples", width=150),
        segmented(view, "plot", "Plot the gate", _PLOTS),
        button("Trust none", "trust", argument=["", False]) if trusted else None,
        button("Export verdicts", "verdicts"),
        button("Export scores", "scores"),
        muted(" · ".join(summary)),
    )


def _scores(cohort: Cohort, view: View) -> Children:
    """As a tile it shows nothing, but has the job score the gates again after a rejection."""
    check_table(cohort, within=within(cohort, view))


def _open_gate(cohort: Cohort, view: View) -> Children:
    found = queue(cohort, view)
    finding, selection = found.finding, found.view(found.current)
    gate = [finding["sample"], finding["population"]]
    saved = verdicts(cohort).get((gate[0], gate[1]), Verdict())
    stale = f"It was {saved.verdict} when it held other events. That verdict no longer counts."
    return html.Div(
        [
            html.Div(className="coming"),
            _instead(cohort, view, *gate),
            html.H2([gate_label(cohort, gate[1]), f" in {gate[0]} ", status_badge(finding)]),
            html.P(_in_words(finding), className="reason"),
            muted(stale) if saved.stale else None,
            html.P([html.B("Note: "), saved.note], className="note") if saved.note else None,
            row(
                command("Accept", "verdict", argument=ACCEPTED, key="a"),
                command("Reject", "verdict", argument=REJECTED, key="r"),
                command("Clear", "verdict", argument="", key="c"),
                command("Previous", "move", argument=-1, key="k"),
                command("Next", "move", argument=1, key="j"),
                command("Edit the note" if saved.note else "Add a note", "note", key="n"),
                _trust_button(cohort, gate[0]),
                repair_button(*gate),
                link("See it in every sample, and move it", page="gates", **selection),
                link("See how it was gated", page="samples", **selection),
                link("Gate it by clusters instead", page="tree", **selection)
                if gate[1] in cohort.populations
                and (finding["flagged"] or saved.standing == REJECTED)
                else None,
            ),
        ],
        className="card verdict",
        **for_the_keys(cohort, view, found),
    )


def _trust_button(cohort: Cohort, sample: str) -> Children:
    if sample in trusted_samples(cohort):
        return button(f"Stop trusting {sample}", "trust", argument=[sample, False])
    if sample not in cohort.references:
        return None
    tip = "Trust a sample whose gates are all right. The others are then judged by it alone."
    return html.Span(button(f"Trust {sample}", "trust", argument=[sample, True]), title=tip)


def _instead(cohort: Cohort, view: View, sample: str, gate: str) -> Children:
    """A warning when the open gate is not the one that the address asks for."""
    asked = view.get("sample", sample), view.get("gate", gate)
    if asked == (sample, gate) or "sample" not in view:
        return None
    what = "no gates" if asked[0] != sample else f"no gate {asked[1]}"
    reason = why_absent(cohort, asked[0]) or f"{asked[0]} has {what} to review."
    return html.P([badge("Check", "warning"), f" {reason} Another gate is open."], className="note")


def _in_words(finding: pd.Series) -> Children:
    judged = not pd.isna(finding["score"])
    reason = finding["reason"] or "no clear departure from how similar samples were gated"
    sentences = [f"{text[0].upper()}{text[1:]}. " for text in (reason, finding["note"]) if text]
    peers = finding["peers"]
    against = peers[0] if len(peers) == 1 else f"{len(peers)} similar samples"
    against += ", some of other groups" * bool(finding["borrowed"])
    basis = f"Score {finding['score']:.1f}, against {against}."
    return [
        *sentences,
        html.Span(basis, className="muted", title=", ".join(finding["peers"]))
        if judged and finding["peers"]
        else "",
    ]


def _events(cohort: Cohort, view: View) -> Chart:
    chart = drawn_chart if view.get("plot") == "drawn" else events_chart
    return chart(cohort, queue(cohort, view).finding)


def _histograms(cohort: Cohort, view: View) -> Chart:
    return histograms_chart(cohort, queue(cohort, view).finding)


def _at_open_gate(cohort: Cohort, view: View) -> View:
    found = queue(cohort, view)
    return View({**view, **found.view(found.current)})


def _map(cohort: Cohort, view: View) -> Chart:
    return map_chart(cohort, _at_open_gate(cohort, view), named=False)


def _heatmap(cohort: Cohort, view: View) -> Chart:
    return heatmap_chart(cohort, _at_open_gate(cohort, view))


def _trust(cohort: Cohort, press: Press) -> Outcome:
    sample, wanted = press.argument
    trusted = [name for name in trusted_samples(cohort) if sample and name != sample]
    trusted += [sample] * wanted
    message = f"Gates are now judged by {listing(trusted) if trusted else 'all similar samples'}."
    return Outcome(message, settings={"trusted_samples": trusted})


def _export_scores(cohort: Cohort, press: Press) -> Outcome:
    table = check_table(cohort, within=within(cohort, press.view))
    return Outcome(download=csv_download(cohort, "gate scores", table))


_evidence = partial(Plot, needs=(_scores,), uses=_SELECTION)
PAGE = Page(
    name="review",
    title="Review",
    question="Which gates should I look at, and why?",
    reading="Accept a gate that is right. Reject a wrong one, and it stops being a reference.",
    mathematics=(
        "Each sample is gated again by decision trees learnt from its most similar samples, after "
        "allowing for the shift between them. The score says how far the disagreement exceeds the "
        f"usual. Flagged gates score from {THRESHOLD:g} to 20, by the share of their events that a "
        "repair would change. An automatic gate is scored by its confidence."
    ),
    tiles=(
        Block("controls", _controls, needs=(_scores,), uses=("within",), reads=("show", "plot")),
        Block("gate", _open_gate, needs=(_scores,), uses=_SELECTION, keeps=True),
        REPAIR,
        Block("queue", queue_list, "Queue", needs=(_scores,), uses=_SELECTION, span=3),
        _evidence("events", _events, "Beside a typical sample", uses=(*_SELECTION, "plot"), span=9),
        _evidence("histograms", _histograms, "The markers that differ most"),
        _among_all("map", _map, "On the map", needs=(_scores, layout, _FLAGS)),
        _among_all("heatmap", _heatmap, "In the heatmap", needs=(_scores, embeddings, _FLAGS)),
        Block("rescoring", _scores, needs=(_scores,), uses=("within",)),
    ),
    actions={
        "verdict": Action(save_verdict),
        "note": Action(save_note),
        "trust": Action(_trust),
        "repair": SAVE_REPAIR,
        "verdicts": csv_action("verdicts", verdicts_table),
        "scores": Action(_export_scores),
    },
)
