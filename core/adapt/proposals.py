"""Proposed gates for the samples that have none, each with a confidence, laid over the cohort."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..cohort import SURE, Cohort, Proposal, cached
from ..cytometry.names import path_key
from ..cytometry.shapes import Ellipsoid, GatePath, Polygon, Rectangle, Region, Shape, parts
from ..editing import (
    SampleGates,
    count_if_quick,
    delete_gate,
    exact_counts,
    place_gate,
    preview_members,
    spread,
)
from ..errors import CannotAnswer, InputError
from ..notes import Note, counted
from ..reference import reference_state
from ..store.cache import Result
from ..store.decisions import Decision
from .confidence import Calibration, log_risk, tolerance
from .hierarchy import Adaptation, PlacedGate, PlannedGate, kept_gates, locked_in, shape_from
from .references import Reference, is_listed
from .templates import OWN_SAMPLES, Sources, open_template

METHODS = ("auto", "copy")
_MEASURING = "Measuring the error"
STAGE = "Adapting the gates"
_FEW_EVENTS = 100  # in a parent: its plot shows too little to move a gate by
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (Rectangle, Polygon, Ellipsoid)}


@dataclass(frozen=True)
class ProposedGate:
    """A gate that changes nothing until it is accepted.

    Attributes
    ----------
    gate, parent
        Their names in the cohort, or in the template. ``path`` is where the sample will have it.
    count, parent_count
        Exact, with all the sample's proposals in place.
    confidence
        The chance that a person's gate would give nearly the same share of the parent: see
        `tolerance`.
    references
        The samples that it was modelled on, the most important first.
    """

    sample: str
    gate: str
    parent: str | None
    path: GatePath
    shape: Shape
    count: int
    parent_count: int
    confidence: float
    references: tuple[str, ...]
    note: str


@cached
def samples_to_adapt(cohort: Cohort) -> list[str]:
    """The samples that no person has gated, or only in part."""

    def is_open(sample: str) -> bool:
        if sample not in cohort.gated:
            return True
        gating, joint, own = cohort.gating, cohort.joint, cohort.gating.beside_found(sample)
        listed = (name for name, gate in gating.gates_of(sample).items() if is_listed(gate))
        if own.intersection(listed) or gating.imported_gates(sample).gates:
            return False
        lacking = any(joint.gating.beside_found(name) > own for name in joint.references)
        return lacking or any((sample, gate) in gating.unconfirmed for gate in own)

    return list(filter(is_open, cohort.samples))


def propose_gates(
    cohort: Cohort, sample: str, sources: Sources = OWN_SAMPLES, *, method: str = "auto"
) -> dict[str, ProposedGate]:
    """Every gate of the references that no person has drawn or confirmed in the sample.

    Parameters
    ----------
    sources
        Where the gates come from; by default all the cohort's references.
    method
        ``auto`` moves the gates to fit the sample. ``copy`` takes the nearest reference's.
    """
    cohort = cohort.joint
    references = {one.name: one for one in _references(cohort, sample, sources)}
    found = _adapted(cohort, sample, list(references.values()), method)
    rows, curve = found["gates"], calibration(cohort, sources, method=method)
    plan = {
        row["gate"]: PlannedGate(tuple(row["path"]), row["parent"], references[row["source"]])
        for row in rows
        if row["source"] in references
    }
    proposals = {}
    for row in (row for row in rows if row["references"]):
        name, planned = row["gate"], plan[row["gate"]]

        def region(place: int, theirs: Region, row: Result = row) -> Region:
            axes = references[row["source"]].axes_in(cohort, sample, theirs.axes)
            return _region(row["regions"][place], axes)

        confidence = curve.confidence(row["risk"], 0 if row["locked"] else found["distance"])
        confidence *= planned.source.fidelity.get(name, 1.0)
        proposals[name] = ProposedGate(
            sample=sample,
            gate=name,
            parent=planned.parent,
            path=planned.path,
            shape=shape_from(name, plan, region),
            count=row["count"],
            parent_count=row["parent_count"],
            confidence=round(float(confidence), 4),
            references=tuple(row["references"]),
            note=_note(row),
        )
    return proposals


def skipped_gates(
    cohort: Cohort, sample: str, sources: Sources = OWN_SAMPLES, *, method: str = "auto"
) -> list[str]:
    """Why `propose_gates` leaves out any of the references' gates."""
    cohort = cohort.joint
    return _adapted(cohort, sample, _references(cohort, sample, sources), method)["skipped"]


@cached
def calibration(
    cohort: Cohort, sources: Sources = OWN_SAMPLES, method: str = "auto"
) -> Calibration:
    """Hold out a few references in turn, adapt the others' gates to them, and compare."""
    references = {one.name: one for one in open_template(cohort, sources).references}
    if len(references) < 2:
        return Calibration()

    def trial(name: str) -> Result:
        others = [one for one in references.values() if one.name != name]
        return _trial(cohort, references[name], others, method)

    found = cohort.results.for_each(spread(list(references)), trial, stage=_MEASURING).values()
    risks, close = (np.concatenate([one[part] for one in found]) for part in ("risks", "close"))
    return Calibration.fit(risks, close, float(np.median([one["distance"] for one in found])))


def gates_proposal(
    cohort: Cohort, proposals: Iterable[ProposedGate], *, replacing: Collection[str] = ()
) -> Proposal:
    """The gates as automatic ones. The other gates of the samples in ``replacing`` are deleted."""
    decisions, wanted = list[Decision](), dict[str, dict[str, ProposedGate]]()
    for one in proposals:
        wanted.setdefault(one.sample, {})[path_key(one.path)] = one
    state = {"reference_state": found.state} if (found := reference_state(cohort)) else {}
    for sample, own in wanted.items():
        gates = cohort.gating.gates_of(sample)
        present = {path_key(gate.path): gate for gate in gates.values()}
        for name, gate in gates.items():
            if sample in replacing and (path_key(gate.path) not in own or is_listed(gate)):
                decisions.append(delete_gate(cohort, sample, name))
        for key, one in own.items():
            if one.parent and path_key(one.path[:-1]) not in own.keys() | present.keys():
                raise CannotAnswer(f"Accept {one.parent} in {sample} first: {one.gate} lies in it.")
            if key not in present or present[key].shape != one.shape:
                told = {"origin": "automatic", "how": "adapted", "confidence": one.confidence}
                told |= {"references": one.references, **state}
                decisions.append(place_gate(cohort, sample, one.gate, one.path, one.shape, **told))
    unsure = sum((one.value or {}).get("confidence", 1) < SURE for one in decisions)
    text = f"Under {SURE:.0%} sure, and flagged until you have looked: {counted(unsure, 'gate')}."
    return Proposal(cohort, decisions, notes=[Note("info", text)] * bool(unsure))


@cached
def proposals_for(cohort: Cohort, sample: str, sources: Sources) -> dict[str, ProposedGate]:
    """As `propose_gates`, but none for a sample that needs none or can get none."""
    try:
        return propose_gates(cohort, sample, sources) if sample in samples_to_adapt(cohort) else {}
    except CannotAnswer:
        return {}


@dataclass(frozen=True)
class Overlay:
    """The proposals of ``real``, under the names that ``cohort`` has for them.

    A template may bring gates that no sample has. ``cohort`` is then the cohort in which one sample
    has accepted them, so that they have a name, a place and a colour.
    """

    real: Cohort
    cohort: Cohort
    sources: Sources

    @staticmethod
    @cached
    def of(cohort: Cohort, sources: Sources) -> "Overlay":
        references = open_template(cohort, sources).references
        known = all(gate in cohort.index.paths for one in references for gate in one.gates)
        found = (proposals_for(cohort, s, sources) for s in samples_to_adapt(cohort))
        first = {} if known else next(filter(None, found), {})
        named = gates_proposal(cohort, first.values())
        count_if_quick(named.after, named.samples)
        return Overlay(cohort, named.after, sources)

    def proposals(self, sample: str) -> dict[str, ProposedGate]:
        """A sample's proposals, without the few that ``cohort`` has no name for."""
        return _renamed(self.real, sample, self.sources)

    def gates(self, sample: str) -> SampleGates:
        found = self.proposals(sample)
        return SampleGates(
            self.cohort,
            sample,
            proposed={gate: one.shape for gate, one in found.items()},
            parents={gate: one.parent for gate, one in found.items()},
            counts={gate: one.count for gate, one in found.items()},
        )

    def proposal(self, samples: Iterable[str]) -> Proposal:
        """All the proposed gates of these samples."""
        found = (proposals_for(self.real, sample, self.sources) for sample in samples)
        return gates_proposal(self.real, [one for own in found for one in own.values()])


def _references(cohort: Cohort, sample: str, sources: Sources) -> list[Reference]:
    found = open_template(cohort, sources).references
    others = [one for one in found if one.cohort is not cohort or one.sample != sample]
    if not others:
        raise CannotAnswer(f"Only {sample} has gates that a person drew. Gate another sample.")
    return others


def _adapted_key(
    cohort: Cohort, sample: str, references: Sequence[Reference], method: str
) -> object:
    own = cohort.pipeline.sample_key(sample), list(kept_gates(cohort, sample))
    theirs = [(one.key, sorted(locked_in(cohort, one))) for one in references]
    return own, theirs, method, cohort.settings.seed


@cached(key=_adapted_key, stage=STAGE)
def _adapted(cohort: Cohort, sample: str, references: Sequence[Reference], method: str) -> Result:
    if method not in METHODS:
        raise InputError("`method`", f"there is no method {method!r}", "Choose auto or copy.")
    kept = kept_gates(cohort, sample)
    work = Adaptation.of(cohort, sample, references, keep=True, move=method == "auto")
    placed, plan = work.gates(), work.plan
    shapes = {plan[name].path: gate.shape for name, gate in placed.items() if name not in kept}
    counts = exact_counts(cohort, sample, shapes) if shapes else {}
    risks = _risks(cohort, sample, plan, placed)[0]
    thresholds = cohort.data.samples[sample].thresholds
    rows = [
        {
            "gate": name,
            "parent": plan[name].parent,
            "path": plan[name].path,
            "source": plan[name].source.name,
            "regions": [_record(part) for part in parts(gate.shape) if isinstance(part, Region)],
            "count": counts.get(plan[name].path, 0),
            "parent_count": counts.get(plan[name].path[:-1], 0) * (plan[name].path in counts),
            "risk": risk,
            "references": gate.references,
            "locked": work.is_locked(name),
            "follows": any(path_key(plan[name].path) in one.gates for one in thresholds),
            "counted": not thresholds or plan[name].path in counts,
        }
        for (name, gate), risk in zip(placed.items(), risks.tolist(), strict=True)
    ]
    return {"gates": rows, "skipped": work.skipped, "distance": work.distance}


def _trial_key(_: Cohort, own: Reference, others: Sequence[Reference], method: str) -> object:
    return own.key, _adapted_key(own.cohort, own.sample, others, method)


@cached(key=_trial_key, stage=_MEASURING, shared=True)
def _trial(_: Cohort, own: Reference, others: Sequence[Reference], method: str) -> Result:
    cohort, sample = own.cohort, own.sample
    work = Adaptation.of(cohort, sample, others, move=method == "auto")
    placed = work.gates()
    risks, shares = _risks(cohort, sample, work.plan, placed)
    weights, judged, close = cohort.gating.raw_preview(sample)["weights"], [], []
    for at, (name, planned) in enumerate(work.plan.items()):
        if name in own.gates and own.parents[name] == planned.parent and not work.is_locked(name):
            inside, above = (preview_members(cohort, sample, n) for n in (name, planned.parent))
            judged.append(at)
            close.append(abs(shares[at] - _share(weights, inside, above)) <= tolerance(shares[at]))
    return {"risks": risks[judged], "close": np.array(close, bool), "distance": work.distance}


def _risks(
    cohort: Cohort, sample: str, plan: Mapping[str, PlannedGate], placed: Mapping[str, PlacedGate]
) -> tuple[Floats, Floats]:
    """Each gate's `log_risk`, and its share of its parent."""
    weights, shares = cohort.gating.raw_preview(sample)["weights"], np.empty(len(placed))
    for at, (name, gate) in enumerate(placed.items()):
        parent = plan[name].parent
        above = placed[parent].members if parent else preview_members(cohort, sample, None)
        shares[at] = _share(weights, gate.members, above)
    return log_risk(np.array([gate.misplaced for gate in placed.values()]), shares), shares


def _share(weights: Floats, inside: Bools, parent: Bools) -> float:
    return float(weights @ inside) / max(float(weights @ parent), 1e-9)


def _note(row: Result) -> str:
    if not row["counted"]:
        return "not counted: it, or a gate above it, lacks its control"
    if row["follows"]:
        return "its threshold is set by its control"
    if row["locked"]:
        return "copied: it is locked"
    if any(len(region.get("low") or region.get("centre") or ()) > 2 for region in row["regions"]):
        return "copied: a gate on more than two markers is not moved"
    if row["regions"] and row["parent_count"] < _FEW_EVENTS:
        return "its parent has too few events to place it by"
    return ""


def _record(region: Region) -> Result:
    own = {field.name: getattr(region, field.name) for field in fields(region)}
    return {**own, "axes": None, "kind": type(region).__name__}


def _region(record: Result, axes: object) -> Region:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    own = {name: frozen(value) for name, value in record.items() if name != "kind"}
    return _KINDS[record["kind"]](**{**own, "axes": axes})


@cached
def _renamed(real: Cohort, sample: str, sources: Sources) -> dict[str, ProposedGate]:
    found, index = proposals_for(real, sample, sources), Overlay.of(real, sources).cohort.index
    names = {g: g if g in index.paths else index.find(g) for g in found}
    return {
        name: replace(one, parent=one.parent and names.get(one.parent, one.parent))
        for gate, one in found.items()
        if (name := names[gate]) and (one.parent not in names or names[one.parent or ""])
    }
