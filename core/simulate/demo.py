"""Writing the simulated cohort as a study folder, with what was planted in ``truth.json``."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..cytometry.gates import GateSet
from ..cytometry.gating import bind
from ..cytometry.names import UNGATED
from ..errors import InputError
from ..formats.fcs import open_fcs, write_fcs
from ..formats.workspace.flowjo_writer import write_flowjo
from ..formats.workspace.writing import GatedSample
from ..threads import thread_map
from .cohort import SIMULATED_KEYWORD, Patient, simulate_cohort
from .controls import batch_of, control_tubes

WORKSPACE = "myeloma.wsp"

_SHEET, _TRUTH = "samples.csv", "truth.json"
_LEFT_BY_USE = ("gatescope.toml", ".gatescope")
_LEFT_BY_DESKTOPS = (".DS_Store", "Thumbs.db", "desktop.ini")


def write_demo(
    folder: str | PathLike[str],
    *,
    samples: int = 29,
    events: int | None = None,
    seed: int = 0,
    faults: bool = True,
    gated: int | None = None,
    controls: bool = False,
) -> Path:
    """Write FCS files, a FlowJo workspace, a sample sheet and the truth, and return the folder.

    The options are those of `simulate_cohort`. With ``gated``, only so many patients keep their
    gates: rightly gated ones, from all over the study. ``controls`` adds the runs of a control
    donor and an FMO for each batch. An earlier demo in the folder is replaced; a folder that holds
    anything else is refused.

    >>> write_demo("demo", samples=5, events=1000, faults=False, gated=4).name
    'demo'
    """
    folder = Path(folder)
    patients = simulate_cohort(samples=samples, events=events, seed=seed, faults=faults).patients
    patients = patients if gated is None else _few_gated(patients, gated)
    kinds = dict(control_tubes(patients, seed)) if controls else {}
    tubes = [*patients, *kinds]
    try:
        _make_room(folder)
        gates, truths = zip(*thread_map(partial(_write_patient, folder), tubes), strict=True)
        drawn = [
            GatedSample(open_fcs(folder / patient.path)[0], own)
            for patient, own in zip(tubes, gates, strict=True)
            if own is not None
        ]
        write_flowjo(folder / WORKSPACE, drawn)
        rows = [["sample", "diagnosis", "date", *["batch", "control tube"] * controls]]
        for one in tubes:
            more = [batch_of(one.recipe, one.date), kinds.get(one, "")] * controls
            rows.append([one.name, one.diagnosis, one.date.isoformat(), *more])
        (folder / _SHEET).write_text("".join(",".join(r) + "\n" for r in rows), encoding="utf-8")
        truth = {"simulated": True, "seed": seed, **_planted(patients)}
        truth["patients"] = {p.name: own for p, own in zip(tubes, truths, strict=True)}
        (folder / _TRUTH).write_text(json.dumps(truth, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        cause = f"The demo cannot be written there ({error.strerror})"
        raise InputError(folder, cause, "Choose a folder that you may write to.") from error
    return folder


def _few_gated(patients: Sequence[Patient], count: int) -> tuple[Patient, ...]:
    sound = [one.name for one in patients if one.gates and not one.misplacement]
    if not 0 < count <= len(sound):
        cause = f"{len(sound)} patients of this demo are rightly gated, not {count}"
        raise InputError("`gated`", cause, "Ask for fewer, or for more `samples`.")
    kept = {sound[(2 * place + 1) * len(sound) // (2 * count)] for place in range(count)}
    return tuple(
        one if one.name in kept else replace(one, gates=None, misplacement=None) for one in patients
    )


def _make_room(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    present = {path for path in folder.iterdir() if path.name not in _LEFT_BY_DESKTOPS}
    earlier = {path for path in present if _is_simulated(path)}
    if earlier:
        earlier |= present & {folder / name for name in (WORKSPACE, _SHEET, _TRUTH)}
        present -= {folder / name for name in _LEFT_BY_USE}
    if others := sorted(present - earlier):
        cause = f"The folder holds other data ({others[0].name})"
        raise InputError(folder, cause, "Name a new or an empty folder for the demo.")
    for path in earlier:
        path.unlink()


def _is_simulated(path: Path) -> bool:
    """Whether this is a file that `write_demo` wrote, or was writing when it was stopped."""
    if path.match(".[PUQC][0-9CD]*.fcs*.partial"):
        return True
    try:
        keywords = open_fcs(path)[0].keywords
    except InputError:
        return False
    return SIMULATED_KEYWORD in keywords and keywords.get("$FIL") == path.name


def _write_patient(folder: Path, patient: Patient) -> tuple[GateSet | None, dict[str, Any]]:
    """Write a patient's file. Return its gates with their counts, and its entry in the truth."""
    populations = patient.recipe.populations
    right = bind(patient.right_gates, patient)
    drawn = bind(patient.gates, patient) if patient.misplacement and patient.gates else right
    parents = {gate.path[:-1] for gate in right.gates}
    leaves = [at for at, gate in enumerate(right.gates) if gate.path not in parents]
    true_counts = np.zeros(len(populations), np.int64)
    right_counts, drawn_counts = np.zeros((2, len(right.gates)), np.int64)

    def counted_chunks() -> Iterator[Floats]:
        for chunk, truth in patient.chunks():
            counts = np.count_nonzero(right.apply(chunk), axis=1)
            right_counts[:] += counts
            drawn_counts[:] += counts if drawn is right else drawn.apply(chunk).sum(axis=1)
            true_counts[:] += np.bincount(truth, minlength=len(populations))
            yield chunk

    total = patient.n_events
    write_fcs(folder / patient.path, patient.channels, counted_chunks(), total, patient.keywords)
    in_gates = {right.gates[at].path[-1]: int(right_counts[at]) for at in leaves}
    in_gates[UNGATED] = total - sum(in_gates.values())
    truth = {
        "diagnosis": patient.diagnosis,
        "date": patient.date.isoformat(),
        "events": total,
        "proportions": dict(zip(populations, (true_counts / total).tolist(), strict=True)),
        "proportions_in_right_gates": {name: count / total for name, count in in_gates.items()},
    }
    if patient.gates is None:
        return None, truth
    counted = zip(drawn.gates, drawn_counts.tolist(), strict=True)
    gates = tuple(replace(gate, stored_count=count) for gate, count in counted)
    return replace(patient.gates, gates=gates), truth


def _planted(patients: Sequence[Patient]) -> dict[str, Any]:
    recipe = patients[0].recipe
    return {
        "reagent_change": {
            "marker": recipe.changed_marker,
            "factor": recipe.change_factor,
            "samples": [patient.name for patient in patients if patient.reagent_changed],
        },
        "misplaced_gates": [
            {
                "sample": patient.name,
                "population": "/".join(fault.path),
                "kind": fault.kind,
                "takes": fault.takes,
                "description": fault.description,
            }
            for patient in patients
            if (fault := patient.misplacement)
        ],
        "plasma_cell_excess": [patient.name for patient in patients if patient.plasma_cell_excess],
        "ungated": [patient.name for patient in patients if patient.gates is None],
    }
