"""Review: the suspect gates one by one, with the evidence and a person's verdict."""

import json
from typing import Any

import pandas as pd
from dash import html

from ...core.cohort import ACCEPTED, REJECTED, Cohort
from ...core.errors import CannotAnswer
from ...core.notes import listing
from ...core.review import (
    THRESHOLD,
    Verdict,
    check_table,
    flagged_gates,
    give_verdict,
    peer_columns,
    trusted_samples,
    verdicts,
    verdicts_table,
    write_note,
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
    csv_download,
    gate_label,
    link,
    muted,
    row,
    segmented,
    select,
)
from .figures import drawn_chart, events_chart, histograms_chart
from .queue import SHOWN, Queue, queue, queue_list, status_badge, within

_SELECTION = ("sample", "gate", "within", "show")
_PLOTS = {"differing": "Where it differs", "drawn": "As it was drawn"}


def _controls(cohort: Cohort, view: View) -> Children:
    table, columns = queue(cohort, view).table, peer_columns(cohort)
    flagged, trusted = table[table["flagged"]], trusted_samples(cohort)
    counts = {
        "awaiting a verdict": (flagged["verdict"] == "").sum(),
        "changed since their verdict": table["stale"].sum(),
        "could not be judged": table["score"][~table["sample"].isin(trusted)].isna().sum(),
    }
    summary = [f"{len(flagged)} of {len(table):,} gates flagged"]
    summary += [f"{words}: {n}" for words, n in counts.items() if n]
    if trusted:
        summary.append(f"judged by {listing(trusted)}")
    groups = select(
        "within",
        "Compare within",
        columns,
        within(cohort, view) or "",
        optional=True,
        placeholder="All samples",
        width=150,
    )
    return row(
        select("show", "Show", SHOWN, view.choice("show", list(SHOWN)), width=220),
        groups if columns else None,
        segmented("plot", "Plot the gate", _PLOTS, view.choice("plot", list(_PLOTS))),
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
        **_for_the_keys(cohort, found),
    )


def _trust_button(cohort: Cohort, sample: str) -> Children:
    if sample in trusted_samples(cohort):
        return button(f"Stop trusting {sample}", "trust", argument=[sample, False])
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


def _for_the_keys(cohort: Cohort, found: Queue) -> dict[str, Any]:
    """What `assets/review.js` needs to move through the queue without waiting for the server."""
    given = verdicts(cohort)
    gates = [
        {
            "sample": gate.sample,
            "gate": gate.population,
            "name": f"{cohort.index.short[gate.population]} in {gate.sample}",
            "reason": gate.reason,
            "note": given.get((gate.sample, gate.population), Verdict()).note,
            "verdict": gate.verdict,
            "flagged": bool(gate.flagged),
            "listed": bool(gate.listed),
            "drawn": bool(gate.Index == found.current),
        }
        for gate in found.within_reach().itertuples()
    ]
    return {"data-queue": json.dumps(gates)}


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


def _verdict(cohort: Cohort, press: Press) -> Outcome:
    sample, gate, verdict = press.argument
    table = queue(cohort, press.view).table
    own = (table["sample"] == sample) & (table["population"] == gate)
    if not own.any():
        raise CannotAnswer(f"{sample} no longer has the gate {gate}, so nothing was saved.")
    if verdict or (sample, gate) in verdicts(cohort):
        give_verdict(cohort, sample, gate, verdict)
    message = f"{verdict.capitalize() or 'Cleared'}: {cohort.index.short[gate]} in {sample}."
    waiting = table["flagged"] & (table["verdict"] == "")
    if verdict and waiting.any() and own[waiting].all():
        message += " That was the last flagged gate."
    return Outcome(message)


def _note(cohort: Cohort, press: Press) -> Outcome:
    sample, gate, text = press.argument
    write_note(cohort, sample, gate, text)
    return Outcome(f"The note is saved on {cohort.index.short.get(gate, gate)} in {sample}.")


def _trust(cohort: Cohort, press: Press) -> Outcome:
    sample, wanted = press.argument
    trusted = [name for name in trusted_samples(cohort) if sample and name != sample]
    trusted += [sample] * wanted
    message = f"Gates are now judged by {listing(trusted) if trusted else 'all similar samples'}."
    return Outcome(message, settings={"trusted_samples": trusted})


def _export_verdicts(cohort: Cohort, press: Press) -> Outcome:
    return Outcome(download=csv_download(cohort, "verdicts", verdicts_table(cohort)))


def _export_scores(cohort: Cohort, press: Press) -> Outcome:
    table = check_table(cohort, within=within(cohort, press.view))
    return Outcome(download=csv_download(cohort, "gate scores", table))


PAGE = Page(
    name="review",
    title="Review",
    question="Which gates should I look at, and why?",
    reading="Accept a gate that is right. Reject a wrong one, and it stops being a reference.",
    mathematics=(
        "Each sample is gated again by decision trees learnt from its most similar samples, after "
        "allowing for the shift between them. A gate is flagged when its disagreement is more than "
        f"{THRESHOLD:g} robust standard deviations above the usual. Flagged gates score from "
        f"{THRESHOLD:g} to 20, by the share of their events that a repair would change."
    ),
    tiles=(
        Block(
            name="controls",
            render=_controls,
            needs=(_scores,),
            uses=("within",),
            reads=("show", "plot"),
        ),
        Block(name="gate", render=_open_gate, needs=(_scores,), uses=_SELECTION),
        REPAIR,
        Block(
            name="queue",
            title="Queue",
            render=queue_list,
            needs=(_scores,),
            uses=_SELECTION,
            span=3,
        ),
        Plot(
            name="events",
            title="Beside a typical sample",
            render=_events,
            needs=(_scores,),
            uses=(*_SELECTION, "plot"),
            span=9,
        ),
        Plot(
            name="histograms",
            title="The markers that differ most",
            render=_histograms,
            needs=(_scores,),
            uses=_SELECTION,
        ),
        Plot(
            name="map",
            title="On the map",
            render=_map,
            needs=(_scores, layout, result(flagged_gates)),
            uses=(*_SELECTION, "sigma"),
            span=6,
        ),
        Plot(
            name="heatmap",
            title="In the heatmap",
            render=_heatmap,
            needs=(_scores, embeddings, result(flagged_gates)),
            uses=(*_SELECTION, "sigma"),
            span=6,
        ),
        Block(name="rescoring", render=_scores, needs=(_scores,), uses=("within",)),
    ),
    actions={
        "verdict": Action(_verdict),
        "note": Action(_note),
        "trust": Action(_trust),
        "repair": SAVE_REPAIR,
        "verdicts": Action(_export_verdicts),
        "scores": Action(_export_scores),
    },
)
