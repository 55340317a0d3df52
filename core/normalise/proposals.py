"""Proposing a normalisation, accepting it, and withdrawing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..cohort import (
    Cohort,
    Proposal,
    Results,
    Step,
    cached,
    described,
    find_column,
    left_out,
    sample_state,
    save_steps,
)
from ..errors import CannotAnswer
from ..notes import Note
from ..store.cache import Result
from ..store.decisions import NORMALISATION, Decision
from .batches import REFERENCE, REST, Batches, Plan, find_batches, is_shifts
from .curves import KNOTS
from .effects import Design
from .fit import fit_curves, signals
from .parameters import Parameters

STAGE = "Normalising"
_UNMOVED = 1e-5  # of a marker's range: less than this is rounding
_DIGITS = 7  # as many as float32 has


@dataclass(frozen=True, eq=False, kw_only=True)
class Normalisation(Proposal):
    """The steps that would be in force; ``before`` is the cohort without the last of them.

    ``accepted`` is set when they are in force already. The curves are saved only on accepting.
    """

    steps: tuple[Step, ...]
    accepted: bool

    @cached_property
    def after(self) -> Cohort:
        return _with_steps(self.before, self.steps)

    def accept(self) -> None:
        if not self.accepted:
            value = {"steps": save_steps(self.steps, self.before.decisions.file), "text": str(self)}
            self.before.decisions.record([Decision(NORMALISATION, "", "", value)])

    @property
    def batches(self) -> pd.Series:
        """The batch of each sample that has one."""
        entries = {s: self.steps[-1].entry(self.after.data.samples[s]) for s in self.before.samples}
        goal = self.before.borrowed if REFERENCE in self.steps[-1].curves else ()
        own = {name: entry["batch"] for name, entry in entries.items() if entry}
        return pd.Series(dict.fromkeys(goal, REFERENCE) | own)

    def __str__(self) -> str:
        return described(self.steps, self.after.data.samples.values())

    @property
    def results(self) -> Results:
        return self.before.results


def in_force(cohort: Cohort) -> Normalisation:
    """The normalisation that was accepted last."""
    if not (steps := cohort.data.normalisation):
        raise CannotAnswer("No normalisation is in use. Choose what the batches are.")
    notes = left_out(steps, cohort.data.samples.values())
    return Normalisation(_with_steps(cohort, steps[:-1]), notes=notes, steps=steps, accepted=True)


@cached
def propose(cohort: Cohort, plan: Plan) -> Normalisation:
    """Fit a normalisation. Nothing is stored.

    A plan by a column takes the place of what is in force. If it is the plan in force, the batches
    that it has keep their curves, and later ones are moved onto them. A plan by found shifts is
    added to what is in force, since the shifts were found in that.
    """
    current = cohort.data.normalisation
    earlier: tuple[Step, ...] = current
    if not is_shifts(plan.by):
        by = find_column(cohort.joint, plan.by, "`by`").name
        place = next((at for at, step in enumerate(current) if step.by == by), 0)
        earlier = current[:place]
    before = _with_steps(cohort, earlier)
    try:
        batches = find_batches(before, plan)
    except CannotAnswer:
        if current and is_shifts(current[-1].by):  # The shifts are out already.
            return in_force(cohort)
        raise
    step = Step(**vars(batches.plan), title=batches.title, curves={}, samples={})
    old = later = current[len(earlier) :]
    if old and _is_continued(old[0], batches):
        step, later = old[0], old[1:]
    step = _fitted(cohort, earlier, step, batches)
    steps, accepted = (*earlier, step), (*earlier, step, *later) == current
    placed = [cohort.data.samples[name] for name in batches.of.index if name in cohort.samples]
    notes = [*batches.notes, *left_out([step], placed)]
    if later and not accepted:
        text = f"This takes the place of the normalisation {described(later)}."
        notes.append(Note("warning", text))
    return Normalisation(before, notes=notes, steps=steps, accepted=accepted)


def withdraw_normalisation(cohort: Cohort) -> None:
    """Go back to the values as they were acquired."""
    if cohort.decisions.latest(NORMALISATION):
        cohort.decisions.record([Decision(NORMALISATION, "", "", None)])


def uniform_events(cohort: Cohort, sample: str, most: int) -> Floats:
    """Scaled events at random, without regard to gates."""
    raw = cohort.gating.raw_preview(sample)
    rows = np.flatnonzero(raw["uniform"] if raw["uniform"].any() else ~raw["uniform"])
    rows = rows[np.random.default_rng(cohort.settings.seed).permutation(len(rows))[:most]]
    return cohort.pipeline.space.scale(cohort.pipeline.reader(sample).linear(raw["events"][rows]))


def _is_continued(step: Step, batches: Batches) -> bool:
    """Whether the plan is this step's, and leaves its samples in their batches."""
    placed = (step.samples[n]["batch"] == of for n, of in batches.of.items() if n in step.samples)
    same_goal = (REFERENCE in step.curves) == (REFERENCE in set(batches.of))
    return Plan(step.by, step.anchors, step.keep) == batches.plan and same_goal and all(placed)


def _with_steps(cohort: Cohort, steps: Sequence[Step]) -> Cohort:
    same = tuple(steps) == cohort.data.normalisation
    return cohort if same else cohort.with_data(cohort.data.normalised(steps))


def _fitted(cohort: Cohort, earlier: Sequence[Step], step: Step, batches: Batches) -> Step:
    """The step with every sample placed, and with curves for the batches that have none."""
    entries, new = {}, []
    used = (step.by, *step.keep, *(text.partition("=")[0] for text in step.anchors))
    columns_used = [column for column in cohort.sheet if column in used]
    sheet = {name: cohort.sheet.loc[name, columns_used].to_dict() for name in cohort.samples}
    for name in filter(sheet.__contains__, batches.of.index):
        sample, columns = cohort.data.samples[name], cohort.data.columns(name)
        entry = {"batch": batches.of[name], "file": sample.file, "content": sample.content}
        entry |= {"state": sample_state(sample), "sheet": sheet[name]}
        entries[name] = step.entry(sample) or {}
        if not entries[name]:
            channels = {m: sample.source.channels[columns[m]].name for m in cohort.markers}
            entries[name] = {**entry, "channels": channels}
            new.append(name)
    # A batch with another matrix or other events than it was fitted on is fitted again.
    stale = {
        e["batch"] for n, e in entries.items() if step.samples.get(n, e)["state"] != e["state"]
    }
    curves = {batch: own for batch, own in step.curves.items() if batch not in stale}
    names = list(batches.of.unique())
    if batches.from_shifts and REST in names:
        curves.setdefault(REST, {})
    curves |= {REFERENCE: {}} if REFERENCE in names else {}
    fixed = np.array([name in curves for name in names])
    curves = {name: curves.get(name, {}) for name in (*step.curves, *names)}
    step = replace(step, samples={**step.samples, **entries}, curves=curves)
    if not new and fixed.all():
        return step
    placed = _with_steps(cohort, (*earlier, step))
    found = _curves(placed.joint, list(batches.of.index), replace(batches.design, fixed=fixed))
    for name, live in zip(batches.of.index, found["signals"], strict=True):
        if name in new:
            having = compress(entries[name]["channels"].items(), live)
            entries[name] = {**entries[name], "channels": dict(having)}
    moved = {names[b]: _in_units(cohort, found["curves"][b]) for b in np.flatnonzero(~fixed)}
    return replace(step, samples={**step.samples, **entries}, curves=curves | moved)


def _curves_key(cohort: Cohort, samples: Sequence[str], design: Design) -> object:
    return [cohort.pipeline.events_key(s) for s in samples], vars(design), cohort.settings.seed


@cached(key=_curves_key, stage=STAGE)
def _curves(cohort: Cohort, samples: Sequence[str], design: Design) -> Result:
    parameters = Parameters(seed=cohort.settings.seed)
    each = parameters.events_each(len(samples))
    drawn = cohort.results.for_each(samples, lambda s: uniform_events(cohort, s, each), stage=STAGE)
    events, report = list(drawn.values()), partial(cohort.results.report, STAGE, "")
    curves = fit_curves(events, design, parameters, report)
    return {"curves": curves, "signals": signals(events, design.batches)}


def _in_units(cohort: Cohort, curves: Floats) -> dict[str, list[list[float]]]:
    """Each marker's curve in the instrument's units, so that it outlasts a change of scaling."""
    space, found = cohort.pipeline.space, {}
    zeros = space.scale(np.zeros((1, len(curves))))[0]
    for marker, curve, zero in zip(cohort.markers, curves, zeros, strict=True):
        knots = np.unique(np.append(KNOTS[np.abs(KNOTS - zero) > 1e-3], zero.clip(*KNOTS[[0, -1]])))
        shifts = np.interp(knots, KNOTS, curve - KNOTS)
        both = np.array([knots, knots + np.where(np.abs(shifts) < _UNMOVED, 0, shifts)])
        values = np.where(both == zero, 0, [space.unscale(marker, row) for row in both])
        values = np.array([[float(f"{value:.{_DIGITS}g}") for value in row] for row in values])
        rising = np.append(True, (np.diff(values) > 0).all(axis=0))
        found[marker] = values[:, rising].tolist()
    return found
