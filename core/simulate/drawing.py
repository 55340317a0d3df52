"""A patient's gates, as a person would adjust the study's template to the sample."""

import numpy as np

from ..cytometry.gates import Gate
from ..cytometry.shapes import Axis, Polygon
from ..cytometry.transforms import Biex, Linear
from .marrow import Marrow, deviations
from .recipe import SCATTER, Drawing, Recipe

# A usual width of FlowJo's biexponential axis, and the grid on which FlowJo applies a polygon.
_WIDTH_BASIS = -100.0
_FLOWJO_BINS = 256


def draw_gate(recipe: Recipe, drawing: Drawing, marrow: Marrow, rng: np.random.Generator) -> Gate:
    """The template's polygon, moved with the sample's staining, with jitter on each corner."""
    (x, x_gain), (y, y_gain) = (_axis(recipe, name, marrow) for name in drawing.axes)
    corners = np.array(
        [(x.position(a * x_gain), y.position(b * y_gain)) for a, b in drawing.corners]
    )
    corners += recipe.variation.hand * deviations(rng, corners.shape)
    vertices = tuple((a, b) for a, b in corners.round(4).tolist())
    return Gate(drawing.path, Polygon((x, y), vertices, _FLOWJO_BINS))


def _axis(recipe: Recipe, name: str, marrow: Marrow) -> tuple[Axis, float]:
    """The axis of a marker or scatter channel, and how much brighter this sample is on it."""
    top = float(recipe.instrument.top)
    if name not in recipe.markers:
        shift = marrow.staining[SCATTER.index(name.partition("-")[0])]
        return Axis(name, Linear(0.0, top)), 10**shift
    at = recipe.markers.index(name)
    axis = Axis(recipe.detectors[at], Biex(top, _WIDTH_BASIS), compensation=True)
    return axis, 10 ** marrow.staining[len(SCATTER) + at]
