"""The control tubes of the simulated study: one donor who is run again and again, and FMOs."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .cohort import Patient
from .marrow import deviations, draw_gate, draw_marrow
from .recipe import SCATTER, Recipe

QC, FMO = "QC donor", "FMO"
_LACKING = "CD38"
_RUNS = 16
_BATCHES = "ABC"
_DAY_TO_DAY = 0.008  # in decades, of a channel's staining


def batch_of(recipe: Recipe, day: datetime.date) -> str:
    """The study has three batches of equally many days. The last has the changed reagent."""
    share = (day - recipe.first_day).days / recipe.study_days
    return _BATCHES[min(int(share * len(_BATCHES)), len(_BATCHES) - 1)]


def control_tubes(patients: Sequence[Patient], seed: int) -> Iterator[tuple[Patient, str]]:
    """Each tube, and its kind. The donor's runs have gates; the FMOs have none."""
    recipe, rng = patients[0].recipe, np.random.default_rng([seed, 0, 1])
    donor = draw_marrow(recipe, rng, malignant_share=0, reagent_changed=False)
    gates = tuple(draw_gate(recipe, one, donor, rng) for one in recipe.gates)
    right = replace(patients[0].right_gates, gates=gates)
    plain = replace(patients[0], diagnosis="", misplacement=None, plasma_cell_excess=False)
    channels = [*SCATTER, *recipe.stains]
    changes = any(patient.reagent_changed for patient in patients)

    def run(name: str, place: float, number: int) -> Patient:
        day = recipe.first_day + datetime.timedelta(7 * int(place * recipe.study_days / 7))
        level = donor.level + _DAY_TO_DAY * deviations(rng, len(channels))
        if changed := changes and batch_of(recipe, day) == _BATCHES[-1]:
            level[:, channels.index(recipe.changed_marker)] += np.log10(recipe.change_factor)
        tube = replace(plain, name=name, date=day, gates=right, right_gates=right)
        marrow = replace(donor, level=level)
        return replace(tube, marrow=marrow, reagent_changed=changed, seed=(seed, 0, 2, number))

    for number in range(_RUNS):
        yield run(f"QC{number + 1:02}", (number + 0.5) / _RUNS, number), QC
    for number, batch in enumerate(_BATCHES):
        tube = run(f"{_LACKING} FMO {batch}", (number + 0.5) / len(_BATCHES), _RUNS + number)
        tube.marrow.level[:, channels.index(_LACKING)] = 0
        yield replace(tube, gates=None), FMO
