"""The recipe of a simulated cohort, from its TOML file in ``data``."""

import datetime
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from ..arrays import Floats

SCATTER = ("FSC", "SSC")
DOUBLETS = "Doublets"


@dataclass(frozen=True)
class Instrument:
    """The cytometer's range, rate and noise, in its own units."""

    top: float
    events_per_second: float
    noise: float
    photon_noise: float
    autofluorescence: float


@dataclass(frozen=True)
class Variation:
    """Standard deviations between patients."""

    staining: float
    phenotype: float
    abundance: float
    hand: float


@dataclass(frozen=True, eq=False)
class CellTypes:
    """The kinds of cell, one a row. Columns are `SCATTER` and then the markers, in decades."""

    populations: tuple[str, ...]
    shares: Floats
    malignant: int
    individuality: Floats
    level: Floats
    spread: Floats
    maturation: Floats


@dataclass(frozen=True)
class Drawing:
    """A polygon on two markers or scatter channels, in instrument units."""

    path: tuple[str, ...]
    axes: tuple[str, str]
    corners: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Misplacement:
    """A wrong drawing of a gate, and the population that it ``takes`` in."""

    kind: str
    takes: str
    description: str
    drawing: Drawing


@dataclass(frozen=True, eq=False)
class Recipe:
    """See the comments in ``data/myeloma.toml``."""

    events: int
    ungated_patients: int
    first_day: datetime.date
    study_days: int
    instrument: Instrument
    markers: tuple[str, ...]
    detectors: tuple[str, ...]
    spillover: Floats
    variation: Variation
    diagnosis_weights: Mapping[str, float]
    malignant_shares: Mapping[str, tuple[float, float]]
    cells: CellTypes
    doublet_share: float
    gates: tuple[Drawing, ...]
    changed_marker: str
    change_factor: float
    excess_diagnosis: str
    excess_share: float
    misplacements: tuple[Misplacement, ...]

    @property
    def populations(self) -> tuple[str, ...]:
        """What an event can truly be."""
        return (*dict.fromkeys(self.cells.populations), DOUBLETS)


@cache
def load_recipe() -> Recipe:
    """The recipe of the myeloma cohort."""
    text = resources.files("gatescope.data").joinpath("myeloma.toml").read_text(encoding="utf-8")
    given = tomllib.loads(text)
    stains, diagnoses = given["stains"], given["diagnoses"]
    spill = [[stain["spill"].get(other, 0.0) for other in stains] for stain in stains.values()]
    gates = tuple(_drawing(tuple(gate["path"]), gate) for gate in given["gates"])
    paths = {gate.path[-1]: gate.path for gate in gates}
    return Recipe(
        events=given["events"],
        ungated_patients=given["ungated_patients"],
        first_day=given["first_day"],
        study_days=given["study_days"],
        instrument=Instrument(**given["instrument"]),
        markers=tuple(stains),
        detectors=tuple(stain["detector"] for stain in stains.values()),
        spillover=np.eye(len(stains)) + spill,
        variation=Variation(**given["variation"]),
        diagnosis_weights={name: entry["weight"] for name, entry in diagnoses.items()},
        malignant_shares={name: tuple(entry["malignant"]) for name, entry in diagnoses.items()},
        cells=_cells(given["cells"], (*SCATTER, *stains), given["background"]),
        doublet_share=given["doublets"]["share"],
        gates=gates,
        changed_marker=given["reagent_change"]["marker"],
        change_factor=given["reagent_change"]["factor"],
        excess_diagnosis=given["plasma_cell_excess"]["diagnosis"],
        excess_share=given["plasma_cell_excess"]["malignant"],
        misplacements=tuple(
            Misplacement(m["kind"], m["takes"], m["description"], _drawing(paths[m["gate"]], m))
            for m in given["misplaced_gates"]
        ),
    )


def _drawing(path: tuple[str, ...], entry: Mapping[str, Any]) -> Drawing:
    return Drawing(path, tuple(entry["axes"]), tuple(map(tuple, entry["corners"])))


def _cells(
    kinds: list[dict[str, Any]], channels: tuple[str, ...], background: list[float]
) -> CellTypes:
    table = np.array([[kind.get(name, background) for name in channels] for kind in kinds], float)
    return CellTypes(
        populations=tuple(kind["population"] for kind in kinds),
        shares=np.array([kind.get("share", 0.0) for kind in kinds]),
        malignant=next(at for at, kind in enumerate(kinds) if kind.get("malignant")),
        individuality=np.array([kind.get("individuality", 1.0) for kind in kinds]),
        level=np.log10(table[..., 0]),
        spread=table[..., 1],
        maturation=table[..., 2],
    )
