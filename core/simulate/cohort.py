"""A simulated myeloma study whose truth is known."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..arrays import Floats, Ints
from ..cytometry.channels import Channel
from ..cytometry.compensation import from_spillover
from ..cytometry.gates import GateSet
from ..errors import InputError
from .marrow import Marrow, acquire, channels, draw_gate, draw_marrow
from .recipe import Misplacement, Recipe, load_recipe

SIMULATED_KEYWORD = "GATESCOPE_SIMULATED"

# Events drawn from one seed. Changing it changes every simulated cohort.
_CHUNK = 2**17
# The share of the study that has passed when the reagent changes.
_REAGENT_CHANGE = 2 / 3
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass(frozen=True, eq=False)
class Patient:
    """A simulated sample, as an `EventSource`. Its events are drawn anew, alike, on each read.

    Attributes
    ----------
    gates
        What the study's workspace holds: with any planted fault, and None for an ungated patient.
    right_gates
        What a careful person would have drawn.
    """

    name: str
    diagnosis: str
    date: datetime.date
    n_events: int
    gates: GateSet | None = field(repr=False)
    right_gates: GateSet = field(repr=False)
    misplacement: Misplacement | None = field(repr=False)
    reagent_changed: bool
    plasma_cell_excess: bool
    recipe: Recipe = field(repr=False)
    marrow: Marrow = field(repr=False)
    seed: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return Path(f"{self.name}.fcs")

    @property
    def channels(self) -> tuple[Channel, ...]:
        return channels(self.recipe, self.n_events)

    @property
    def keywords(self) -> Mapping[str, str]:
        detectors, matrix = self.recipe.detectors, self.recipe.spillover
        return {
            SIMULATED_KEYWORD: "true",
            "$CYT": "Simulated cytometer",
            "$COM": "Simulated by gatescope. These events come from no patient.",
            "$FIL": self.path.name,
            "$DATE": f"{self.date.day:02}-{_MONTHS[self.date.month - 1]}-{self.date.year}",
            "$SPILLOVER": ",".join([str(len(detectors)), *detectors, *map(str, matrix.flat)]),
        }

    def chunks(self) -> Iterator[tuple[Floats, Ints]]:
        """All the raw events, with each one's true population as a position in the cohort's."""
        return map(self._chunk, range(0, self.n_events, _CHUNK))

    def read(self, start: int, stop: int) -> Floats:
        """Raw events ``start`` to ``stop``, with their spillover."""
        start, stop, _ = slice(start, stop).indices(self.n_events)
        starts = range(start - start % _CHUNK, stop, _CHUNK)
        pieces = [self._chunk(at)[0][max(start - at, 0) : stop - at] for at in starts]
        return np.concatenate([np.empty((0, len(self.channels)), np.float32), *pieces])

    def true_populations(self) -> Ints:
        """What each event is, as a position in the cohort's ``populations``."""
        return np.concatenate([truth for _, truth in self.chunks()])

    def _chunk(self, start: int) -> tuple[Floats, Ints]:
        rng = np.random.default_rng([*self.seed, 1 + start // _CHUNK])
        return acquire(self.recipe, self.marrow, rng, start, min(_CHUNK, self.n_events - start))


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    """The gated patients, in order of date, and then the ungated ones."""

    patients: tuple[Patient, ...]
    populations: tuple[str, ...]


def simulate_cohort(
    *, samples: int = 29, events: int | None = None, seed: int = 0, faults: bool = True
) -> SimulatedCohort:
    """Simulate the study in ``data/myeloma.toml``.

    Parameters
    ----------
    samples
        The number of gated patients. Three ungated ones are added.
    events
        The number of events in each sample; by default the recipe's.
    seed
        The same seed gives the same cohort.
    faults
        Whether to plant the reagent change and the misplaced gates. Nothing else depends on it.
        Fewer than three patients get only as many planted findings as there are patients.
    """
    recipe = load_recipe()
    events = recipe.events if events is None else events
    for option, value, least in (("samples", samples, 1), ("events", events, 1), ("seed", seed, 0)):
        if value < least:
            raise InputError(f"`{option}`", f"{value} is too small", f"Give {least} or more.")
    rng = np.random.default_rng([seed, 0])
    total = samples + recipe.ungated_patients
    chosen = rng.permutation(samples).tolist()
    misplaced = dict(zip(chosen, recipe.misplaced_gates, strict=False))
    excess = chosen[len(misplaced)] if samples > len(misplaced) else None
    diagnoses = _diagnoses(recipe, total, rng)

    # Each patient's place in the course of the study, from 0 to 1. The ungated are spread over it.
    counts = (samples, recipe.ungated_patients)
    places = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    names = [f"P{n:0{max(2, len(str(samples)))}}" for n in range(1, samples + 1)]
    names += [f"U{n:02}" for n in range(1, recipe.ungated_patients + 1)]
    compensation = from_spillover(recipe.detectors, recipe.spillover, "the demo's recipe")

    def patient(at: int) -> Patient:
        own = np.random.default_rng([seed, 1 + at, 0])
        diagnosis = recipe.excess_diagnosis if at == excess else diagnoses[at]
        usual = recipe.diagnoses[diagnosis].malignant
        share = recipe.excess_share if at == excess else own.uniform(*usual)
        changed = faults and bool(places[at] > _REAGENT_CHANGE)
        marrow = draw_marrow(recipe, own, malignant_share=share, reagent_changed=changed)
        right = drawn = tuple(draw_gate(recipe, one, marrow, own) for one in recipe.gates)
        if fault := misplaced.get(at) if faults else None:
            wrong = draw_gate(recipe, fault, marrow, own)
            drawn = tuple(wrong if gate.path == wrong.path else gate for gate in right)
        return Patient(
            name=names[at],
            diagnosis=diagnosis,
            date=_working_day(recipe, places[at]),
            n_events=events,
            gates=GateSet(drawn, compensation) if at < samples else None,
            right_gates=GateSet(right, compensation),
            misplacement=fault,
            reagent_changed=changed,
            plasma_cell_excess=at == excess,
            recipe=recipe,
            marrow=marrow,
            seed=(seed, 1 + at),
        )

    return SimulatedCohort(tuple(map(patient, range(total))), recipe.populations)


def _diagnoses(recipe: Recipe, count: int, rng: np.random.Generator) -> list[str]:
    """Diagnoses in the recipe's proportions, in an order that has nothing to do with the date."""
    names = list(recipe.diagnoses)
    edges = np.cumsum([one.weight for one in recipe.diagnoses.values()])
    places = (rng.permutation(count) + 0.5) / count * edges[-1]
    return [names[at] for at in np.searchsorted(edges, places)]


def _working_day(recipe: Recipe, place: float) -> datetime.date:
    day = recipe.first_day + datetime.timedelta(int(place * recipe.study_days))
    return day - datetime.timedelta(max(day.weekday() - 4, 0))
