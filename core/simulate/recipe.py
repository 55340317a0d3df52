"""The recipe of the simulated cohort. The comments in ``data/myeloma.toml`` explain each field."""

import datetime
from functools import cache, cached_property
from importlib import resources

import msgspec
import numpy as np

from ..arrays import Floats

SCATTER = ("FSC", "SSC")
DOUBLETS = "Doublets"

Light = tuple[float, float, float]


class _Table(msgspec.Struct, forbid_unknown_fields=True):
    """A table of the file, in which a misspelt key is an error."""


class Instrument(_Table):
    top: int
    events_per_second: float
    noise: float
    photon_noise: float
    autofluorescence: float


class Stain(_Table):
    detector: str
    spill: dict[str, float]


class Variation(_Table):
    staining: float
    phenotype: float
    abundance: float
    hand: float


class Diagnosis(_Table):
    weight: float
    malignant: tuple[float, float]


class Cell(_Table):
    population: str
    light: dict[str, Light]
    share: float = 0.0
    malignant: bool = False
    individuality: float = 1.0


class Drawing(_Table):
    """A polygon on two markers or scatter channels, in instrument units."""

    path: tuple[str, ...]
    axes: tuple[str, str]
    corners: list[tuple[float, float]]


class Misplacement(Drawing):
    """A wrong drawing of a gate, and the population that it ``takes`` in."""

    kind: str
    takes: str
    description: str


class Recipe(_Table, dict=True):
    events: int
    background: Light
    ungated_patients: int
    first_day: datetime.date
    study_days: int
    doublet_share: float
    changed_marker: str
    change_factor: float
    excess_diagnosis: str
    excess_share: float
    instrument: Instrument
    stains: dict[str, Stain]
    variation: Variation
    diagnoses: dict[str, Diagnosis]
    cells: list[Cell]
    gates: list[Drawing]
    misplaced_gates: list[Misplacement]

    @property
    def detectors(self) -> list[str]:
        return [stain.detector for stain in self.stains.values()]

    @property
    def spillover(self) -> Floats:
        spill = [[one.spill.get(name, 0.0) for name in self.stains] for one in self.stains.values()]
        return np.eye(len(spill)) + spill

    @cached_property
    def light(self) -> Floats:
        """Median, spread and maturation × cells × (`SCATTER`, then the stains), in decades."""
        names = (*SCATTER, *self.stains)
        table = [[cell.light.get(name, self.background) for name in names] for cell in self.cells]
        median, spread, maturation = np.moveaxis(np.array(table), 2, 0)
        return np.array([np.log10(median), spread, maturation])

    @property
    def populations(self) -> tuple[str, ...]:
        """What an event can truly be."""
        return (*dict.fromkeys(cell.population for cell in self.cells), DOUBLETS)


@cache
def load_recipe() -> Recipe:
    text = resources.files("gatescope.data").joinpath("myeloma.toml").read_bytes()
    return msgspec.toml.decode(text, type=Recipe)
