"""The cohort's accepted populations, as the decisions keep them and as gating applies them.

What is kept is the fitted tree, not its events, so a sample that comes later is assigned too. As a
drawn gate does, the tree stays in the space where it was made: it keeps its scaling and its
normalisation. It does not outlast a change of the matrix.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..arrays import Floats, Ints
from ..cytometry.panel import Panel
from ..cytometry.shapes import GatePath
from ..errors import InputError
from ..notes import Note, listing, merged, skipped
from ..sampling.partition import PopulationTree
from ..store.cache import file_state
from ..store.decisions import DISCOVERY, GATE, Decision, DecisionFile
from ..store.settings import Scaling
from .loading.corrections import Step, normalised, sample_state
from .loading.decisions import Decisions
from .loading.edits import GateEdit, found_shape
from .loading.sample import Sample
from .passes.space import Space

FOLDER = "trees"
_OTHER_MATRIX = "the matrix has changed since they were found"


@dataclass(frozen=True)
class Grounds:
    """What a tree was fitted on.

    Attributes
    ----------
    scalings, normalisation
        Of the type markers, and the steps that were in force.
    samples
        By the fingerprint of a sample's events: its `sample_state`, and the markers' columns.
    matrices
        The samples' ``chosen_matrix``.
    asked
        The seed, and the type markers and state markers that the settings named.
    """

    scalings: tuple[Scaling, ...]
    normalisation: tuple[Step, ...]
    samples: Mapping[str, tuple[str, tuple[int, ...]]]
    matrices: tuple[str, ...]
    asked: tuple[int, tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class FittedTree:
    """A tree with its grounds. Two are equal if they have the same ``name``."""

    name: str
    tree: PopulationTree = field(repr=False, compare=False)
    grounds: Grounds = field(repr=False, compare=False)

    @classmethod
    def of(cls, tree: PopulationTree, grounds: Grounds) -> "FittedTree":
        return cls(hashlib.sha256(_content(tree, grounds)).hexdigest()[:32], tree, grounds)

    @classmethod
    def load(cls, name: str, file: DecisionFile) -> "FittedTree":
        path = tree_path(name, file)
        try:
            return _read(path, file_state(path))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            cause = "the tree of the accepted populations is missing or damaged"
            raise InputError(
                path, cause, "Restore it from a backup, or find them again."
            ) from error

    def save(self, file: DecisionFile) -> str:
        """Keep it with the decisions, and return the name to find it by."""
        return file.attach(_content(self.tree, self.grounds), FOLDER, ".npz")

    @cached_property
    def space(self) -> Space:
        return Space(self.grounds.scalings)


@dataclass(frozen=True)
class Assigner:
    """A tree, ready for one sample: ``sample`` has the normalisation that the tree expects."""

    fitted: FittedTree
    columns: tuple[int, ...]
    sample: Sample = field(repr=False, compare=False)
    events_key: str

    @property
    def markers(self) -> tuple[str, ...]:
        return self.fitted.space.markers

    @property
    def is_later(self) -> bool:
        return self.sample.content not in self.fitted.grounds.samples

    def assign(self, raw: Floats, /) -> Ints:
        """The leaf of each event, as the file holds it."""
        linear = np.nan_to_num(self.sample.corrected(raw)[:, self.columns], posinf=0, neginf=0)
        return self.fitted.tree.assign(self.fitted.space.scale(linear))


def assigners(
    fitted: FittedTree, samples: Mapping[str, Sample], panels: Sequence[Panel], decisions: Decisions
) -> dict[str, Assigner | str]:
    """For each sample of the tree's panel, the means to assign it, or else why there are none."""
    grounds, found = fitted.grounds, dict[str, Assigner | str]()
    then = normalised(samples, [step.placed(decisions) for step in grounds.normalisation])
    known = {name for name, sample in samples.items() if sample.content in grounds.samples}
    # Normalising again leaves the others as they are, and then serves a later sample too.
    extended = all(then[name].normalisation == samples[name].normalisation for name in known)
    foreign = decisions.file.read_only or not known
    for panel in (one for one in panels if not known or known.intersection(one.samples)):
        for name in filter(samples.__contains__, panel.samples):
            sample = samples[name] if extended else then[name]
            if isinstance(columns := _columns(fitted, sample, panel, foreign), str):
                found[name] = columns
            else:
                found[name] = Assigner(fitted, columns, sample, sample.events_key)
    return found


def _columns(
    fitted: FittedTree, sample: Sample, panel: Panel, foreign: bool
) -> tuple[int, ...] | str:
    """A tree that is ``foreign`` is the reference study's, whose samples have other matrices."""
    if sample.content in fitted.grounds.samples:
        state, columns = fitted.grounds.samples[sample.content]
        return columns if state == sample_state(sample) else _OTHER_MATRIX
    own = {m: at for m, at in panel.columns[sample.name].items() if at not in sample.blank}
    names = {marker: panel.find(marker, list(own)) or "" for marker in fitted.space.markers}
    if lacking := [marker for marker, name in names.items() if not name]:
        return f"the sample lacks {listing(lacking)}"
    same = foreign or sample.chosen_matrix in fitted.grounds.matrices
    return tuple(own[name] for name in names.values()) if same else _OTHER_MATRIX


def with_populations(
    samples: Mapping[str, Sample], panels: Sequence[Panel], decisions: Decisions, notes: list[Note]
) -> tuple[dict[str, Sample], dict[int, str]]:
    """The samples with the accepted populations among their edits; and by step, what is stale."""
    accepted = [d for d in decisions.in_force(DISCOVERY) if (d.value or {}).get("accepted")]
    last = {decision.population: decision for decision in accepted}
    changed, stale = dict(samples), {}
    for decision in accepted:
        value, said = decision.value or {}, []
        try:
            ready = assigners(
                FittedTree.load(value["tree"], decisions.file), samples, panels, decisions
            )
        except InputError as error:
            ready, said = {}, [skipped(error)]
        later = list(_shared_changes(decision, decisions))
        for name, assigner in ready.items():
            if isinstance(assigner, Assigner):
                changed[name] = _with_edits(changed[name], assigner, decision, later)
            else:
                text = f"The accepted populations are kept, but not used, because {assigner}."
                said.append(Note("skipped", f"{text} Put that back, or find them again.", (name,)))
        if said and value["populations"] and last[decision.population] is decision:
            notes += said
            stale[decision.step] = " ".join(map(str, merged(said)))
    return changed, stale


def _with_edits(
    sample: Sample, assigner: Assigner, decision: Decision, later: Sequence[Sequence[Decision]]
) -> Sample:
    value: Mapping[str, Any] = decision.value or {}
    parent: GatePath = tuple(value["parents"].get(sample.content, value["parent"]))
    edits = [GateEdit("delete", (*parent, name), decision=decision) for name in value["replaces"]]
    for one in value["populations"]:
        shape = found_shape(value["tree"], one["leaves"])
        edits.append(GateEdit("set", (*parent, one["name"]), shape, (), "automatic", decision))
    for step in (own for own in later if all(one.sample != sample.name for one in own)):
        for one in (one for one in step if one.sample == step[0].sample):
            told = one.value or {}
            target = (*parent, told["name"]) if told["action"] == "rename" else ()
            edits.append(
                GateEdit(told["action"], (*parent, told["path"][-1]), None, target, decision=one)
            )
    ordered = sorted([*sample.edits, *edits], key=lambda e: e.decision.step if e.decision else 0)
    own = {**sample.assigners, value["tree"]: assigner}
    return replace(sample, edits=tuple(ordered), assigners=own)


def _shared_changes(accepted: Decision, decisions: Decisions) -> Iterator[list[Decision]]:
    """Later steps that renamed or deleted a population in all samples, which a new one follows."""
    value, steps = accepted.value or {}, dict[int, list[Decision]]()
    names = {one["name"] for one in value["populations"]}
    for one in (d for d in decisions.in_force(GATE) if d.step > accepted.step):
        told = one.value or {}
        if told.get("action") in ("rename", "delete") and told["path"][-1] in names:
            steps.setdefault(one.step, []).append(one)
            names.add(told.get("name"))
    holders = value["parents"].keys() & {sample.content for sample in decisions.samples.values()}
    return (step for step in steps.values() if holders <= {one.content for one in step})


def portable_populations(decisions: Decisions, file: DecisionFile) -> Iterator[Decision]:
    """The decisions on populations for another study, with nothing on the samples of this one."""

    def kept(decision: Decision, *names: str) -> dict[str, Any]:
        return {name: value for name, value in (decision.value or {}).items() if name in names}

    every = decisions.in_force(DISCOVERY)
    last = {one.population: one for one in every}
    for one in every:
        value = kept(one, "tree", "accepted", "populations", "parent", "replaces")
        if value["accepted"] or one is last[one.population]:
            fitted = FittedTree.load(value["tree"], decisions.file)
            grounds = replace(fitted.grounds, normalisation=(), samples={}, matrices=())
            value |= {"tree": FittedTree.of(fitted.tree, grounds).save(file), "parents": {}}
            yield Decision(DISCOVERY, "", one.population, value)
        for step in _shared_changes(one, decisions) if value["accepted"] else ():
            for change in (own for own in step if own.sample == step[0].sample):
                yield Decision(GATE, "", change.population, kept(change, "action", "path", "name"))


def tree_path(name: str, file: DecisionFile) -> Path:
    return file.folder / FOLDER / f"{Path(name).name}.npz"


def _content(tree: PopulationTree, grounds: Grounds) -> bytes:
    arrays = {one.name: getattr(tree, one.name) for one in fields(tree)}
    text = np.frombuffer(msgspec.json.encode(grounds), np.uint8)
    np.savez(stream := io.BytesIO(), grounds=text, **arrays)
    return stream.getvalue()


@lru_cache(maxsize=16)
def _read(path: Path, state: object) -> FittedTree:
    with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as archive:
        arrays = {one.name: archive[one.name] for one in fields(PopulationTree)}
        grounds = msgspec.json.decode(archive["grounds"].tobytes(), type=Grounds)
    values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    return FittedTree(path.stem, PopulationTree(**values), grounds)
