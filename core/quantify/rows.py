"""An answer as rows of a table: its interval, and what the user should know about it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import Cohort
from ..errors import CannotAnswer
from ..notes import Note
from ..sampling.priority import steady_choice
from ..transfer import (
    LOST_SHARE,
    Estimate,
    angle,
    departure,
    groups_of,
    half_widths,
    known_populations,
    limits,
    plan_hold_out,
)
from .answers import Answer, learn
from .methods import Method
from .sources import manual_proportions, row_names

TRIALS = 12
"""References that are held out for intervals; each costs a fit of the method."""


def answer_rows(cohort: Cohort, sample: str, answer: Answer) -> pd.DataFrame:
    """One row a population. The interval is blank unless the answer has its own."""
    details, names = answer.details, row_names(cohort)
    return pd.DataFrame(
        {
            "sample": sample,
            "population": names,
            "estimate": answer.proportions,
            "low": details.low if details else np.nan,
            "high": details.high if details else np.nan,
            "warning": " ".join(_warnings(cohort, details, answer.nearest)) if details else "",
        }
    )


def unlike_notes(cohort: Cohort, samples: Sequence[str] | None = None) -> list[Note]:
    """With a reference study: a warning on each sample that is unlike every reference."""
    notes = []
    judged = cohort.borrowed and cohort.joint.references
    for sample in (cohort.samples if samples is None else samples) if judged else ():
        with suppress(CannotAnswer):
            nearest, shift = departure(cohort, sample)
            if nearest:
                text = f"{_unlike(cohort, shift, nearest)} Look at its gates."
                notes.append(Note("warning", text, (sample,), effect=1))
    return notes


def _unlike(cohort: Cohort, shift: Floats, nearest: str) -> str:
    marker = int(np.abs(shift).argmax())
    side = "brighter" if shift[marker] > 0 else "dimmer"
    return (
        f"Unlike every reference: the nearest is {nearest}, and the largest difference from it is "
        f"a {side} {cohort.markers[marker]}."
    )


def _warnings(cohort: Cohort, details: Estimate, nearest: str) -> list[str]:
    found = []
    if details.unlike:
        found.append(_unlike(cohort, details.shift, nearest))
    if details.unexplained:
        found.append(f"No reference explains {details.unexplained:.1%} of its cells.")
    if not details.calibrated and details.unexplained <= LOST_SHARE:
        found.append(f"Its intervals are a guess, because {_why_untested(details.untested)}.")
    return found


def _why_untested(columns: Sequence[str]) -> str:
    if columns:
        return f"the references do not include a second {columns[0]} to hold out"
    return "too few gated samples lie as far from the others"


class HeldOutIntervals:
    """Intervals for a method that has none of its own, from its errors on held-out references."""

    def __init__(self, cohort: Cohort, method: Method) -> None:
        self._cohort, self._method = cohort, method
        self._references = [name for name in cohort.references if known_populations(cohort, name)]
        self._errors: dict[tuple[int, ...], dict[int, Floats]] = {}

    def add_to(self, rows: pd.DataFrame, sample: str) -> pd.DataFrame:
        """A sample's rows with ``low``, ``high`` and ``warning`` filled in."""
        groups = [groups_of(self._cohort, name) for name in self._references]
        plan = plan_hold_out(groups, groups_of(self._cohort, sample))
        able = {name: one for one, name in enumerate(self._references) if plan.allowed[one]}
        trials = [able[name] for name in steady_choice(list(able), TRIALS)]
        for allowed in {plan.allowed[one] for one in trials}:
            self._try(allowed, [one for one in trials if plan.allowed[one] == allowed])
        errors = [self._errors[plan.allowed[one]][one] for one in trials]
        widths = half_widths(errors, min(plan.independent, len(trials)))
        if widths is None:
            return rows.assign(warning="It has no intervals: too few samples are gated.")
        low, high = limits(rows["estimate"].to_numpy(), widths)
        warning = f"Its intervals may be too narrow, because {_why_untested(plan.untested)}."
        return rows.assign(low=low, high=high, warning=warning if plan.untested else "")

    def _try(self, allowed: tuple[int, ...], held_out: list[int]) -> None:
        errors = self._errors.setdefault(allowed, {})
        if new := [one for one in held_out if one not in errors]:
            learnt = learn(self._cohort, self._method, [self._references[i] for i in allowed])
            for one in new:
                name = self._references[one]
                truth = manual_proportions(self._cohort, name)
                found = learnt.estimate(name).proportions
                # A population that is absent and never found says nothing about the errors.
                truth = np.where(truth + found > 0, truth, np.nan)
                errors[one] = np.abs(angle(found) - angle(truth))
