"""Simulated studies of any size for `scale.py`: the demo's bone marrow, widened to 12 channels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gatescope.core.arrays import Floats
from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.gates import GateSet
from gatescope.core.formats.fcs import open_fcs, write_fcs
from gatescope.core.formats.workspace.flowjo_writer import write_flowjo
from gatescope.core.formats.workspace.writing import GatedSample
from gatescope.core.simulate.cohort import Patient, simulate_cohort
from gatescope.core.threads import thread_map

CHANNELS = 12
WORKSPACE = "study.wsp"


def patients(count: int, events: int) -> tuple[Patient, ...]:
    return simulate_cohort(samples=count, events=events, faults=False).patients[:count]


def write_study(folder: Path, members: Sequence[Patient]) -> Path:
    """Write the workspace, and those of the patients' files that are not there yet."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = [patient for patient in members if not (folder / patient.path).exists()]
    thread_map(lambda patient: _write_sample(folder, patient), missing)
    samples = [GatedSample(open_fcs(folder / p.path)[0], p.right_gates) for p in members]
    write_flowjo(folder / WORKSPACE, samples)
    return folder


def with_one_gate_moved(patient: Patient, like: Patient) -> Patient:
    """The patient, with its last gate where another patient has it."""
    gates: GateSet = patient.right_gates
    moved = (*gates.gates[:-1], like.right_gates.gates[-1])
    return replace(patient, right_gates=replace(gates, gates=moved))


def _write_sample(folder: Path, patient: Patient) -> None:
    extra = range(1, CHANNELS - len(patient.channels) + 1)
    channels = (*patient.channels, *(Channel(f"X{n}-A", f"CD{200 + n}", 262144) for n in extra))
    shape = (len(patient.recipe.populations), len(extra))
    levels = np.random.default_rng(0).choice([50.0, 50.0, 2000.0, 20000.0], shape)
    rng = np.random.default_rng(patient.seed)

    def chunks() -> Iterator[Floats]:
        for events, truth in patient.chunks():
            spread, noise = rng.standard_normal((2, len(events), len(extra)), dtype=np.float32)
            yield np.hstack([events, levels[truth] * np.exp(0.4 * spread) + 80 * noise])

    write_fcs(folder / patient.path, channels, chunks(), patient.n_events, patient.keywords)
