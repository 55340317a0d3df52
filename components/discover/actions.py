"""What the page's buttons do. Each change is one step of the history."""

from collections.abc import Callable

from ...core.cohort import Cohort
from ...core.discover import (
    Discovery,
    Grouping,
    accept,
    counts_table,
    discovery,
    found_anew,
    keep,
    marker_settings,
    merge,
    named,
    split,
    with_count,
    withdraw,
)
from ...core.editing import rename
from ...core.errors import InputError
from ...core.notes import counted
from ..page import Action, Outcome, Press
from ..tree.gates import SHAPE
from ..widgets import csv_download
from .view import ANEW, populations


def _regrouped(
    cohort: Cohort, own: Discovery, grouping: Grouping, how: str, leaf: int = -1
) -> Outcome:
    """Save the grouping, and select the population that now holds a leaf."""
    after = discovery(cohort, own.parent, grouping)
    keep(cohort, after, how)
    view = {"gate": after.populations[grouping.places[leaf]].gate, **ANEW} if leaf >= 0 else {}
    waiting = any(one.accepted for one in own.populations)
    return Outcome(f"{how}.{' The gates change when you accept.' * waiting}", view)


def _count(cohort: Cohort, press: Press) -> Outcome:
    own, count = populations(cohort, press.view), press.argument or press.fields.get("count")
    if not isinstance(count, int) or count < 1:
        raise InputError("Populations", "it takes a whole number", "Type 1 or more.")
    grouping = with_count(own.grouping, count)
    if len(grouping.groups) == len(own.names):
        return Outcome(
            f"The tree has {'no more than ' * (count > len(own.names))}"
            f"{counted(len(own.names), 'population')}."
        )
    return _regrouped(
        cohort, own, grouping, f"Cut the tree into {counted(len(grouping.groups), 'population')}"
    )


def _on_population(change: Callable[[Cohort, Discovery, int, Press], Outcome]) -> Action:
    """The button names its population, which another tab may have changed."""

    def run(cohort: Cohort, press: Press) -> Outcome:
        own = populations(cohort, press.view)
        return change(cohort, own, own.find(press.argument, "The selection"), press)

    return Action(run, in_order=True)


def _split(cohort: Cohort, own: Discovery, place: int, press: Press) -> Outcome:
    how, leaf = f"Split {own.names[place]}", own.grouping.groups[place][0]
    return _regrouped(cohort, own, split(own.grouping, place), how, leaf)


def _merge(cohort: Cohort, own: Discovery, place: int, press: Press) -> Outcome:
    other = own.find(press.fields.get("other") or "", "Merge with")
    how, leaf = f"Merged {own.names[place]} with {own.names[other]}", own.grouping.groups[place][0]
    return _regrouped(cohort, own, merge(own.grouping, [place, other]), how, leaf)


def _name(cohort: Cohort, own: Discovery, place: int, press: Press) -> Outcome:
    grouping = named(cohort, own, place, press.fields.get("name") or "")
    one, name = own.populations[place], grouping.given[grouping.groups[place]]
    if not one.accepted:
        return _regrouped(
            cohort, own, grouping, f"Named {one.description} as {name}", grouping.groups[place][0]
        )
    rename(cohort, one.gate, name, own.samples).accept()
    return Outcome(
        f"Renamed {one.name} to {name}.", {"gate": one.gate.removesuffix(one.name) + name}
    )


def _anew(cohort: Cohort, press: Press) -> Outcome:
    own = populations(cohort, press.view)
    return _regrouped(cohort, own, found_anew(cohort, own.parent), "Grew the tree again")


def _accept(cohort: Cohort, press: Press) -> Outcome:
    own = populations(cohort, press.view)
    accept(cohort, own)
    return Outcome(f"{counted(len(own.names), 'population')} are now gates in every sample.")


def _withdraw(cohort: Cohort, press: Press) -> Outcome:
    withdraw(cohort, populations(cohort, press.view))
    return Outcome("The populations are gates no more.")


def _markers(cohort: Cohort, press: Press) -> Outcome:
    if press.argument == "proposed":
        return Outcome(
            "Using the proposed markers.", ANEW, {"state_markers": [], "type_markers": []}
        )
    if not (types := [m for m in press.fields.get("types") or () if m in cohort.markers]):
        raise InputError("Type markers", "none is chosen", "Choose those that define populations.")
    return Outcome(
        f"Saved: {counted(len(types), 'type marker')}.", ANEW, marker_settings(cohort, types)
    )


def _download(cohort: Cohort, press: Press) -> Outcome:
    table = counts_table(cohort, populations(cohort, press.view))
    return Outcome(download=csv_download(cohort, "populations", table))


ACTIONS = {
    "count": Action(_count, in_order=True),
    "split": _on_population(_split),
    "merge": _on_population(_merge),
    "name": _on_population(_name),
    "anew": Action(_anew, in_order=True),
    "accept": Action(_accept, in_order=True),
    "withdraw": Action(_withdraw, in_order=True),
    "markers": Action(_markers),
    "shape": SHAPE,
    "download": Action(_download),
}
