"""One patient's bone marrow, what a cytometer reads from it, and how a person gates it."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..cytometry.channels import Channel
from ..cytometry.gates import Gate
from ..cytometry.shapes import Axis, Polygon
from ..cytometry.transforms import Biex, Linear
from .recipe import DOUBLETS, SCATTER, Drawing, Recipe

# Scatter varies between samples this much, relative to the stains.
_SCATTER_VARIATION = 0.25
# The share of each channel's spread that comes from a cell's size, as a correlation.
_SIZE_CORRELATION = 0.45
# A single cell's pulse: its height over its area, and the relative noise on that.
_HEIGHT_PER_AREA, _HEIGHT_NOISE = 0.85, 0.03
# A doublet's pulse is at most this much higher than that of its larger cell.
_DOUBLET_HEIGHT = 1.12
# Most cells get the least spread, and a few up to twice that, which makes heavy tails.
_LEAST_SPREAD, _TAIL_POWER = 0.92, 12
# The median of the cube root of a uniform number.
_MEDIAN_MATURITY = 0.794
# In standard deviations, so that no patient stands out who is not meant to.
_LARGEST_DEVIATION = 2
# A usual width of FlowJo's biexponential axis, and the grid on which FlowJo applies a polygon.
_WIDTH_BASIS = -100.0
_FLOWJO_BINS = 256


@dataclass(frozen=True, eq=False)
class Marrow:
    """A patient's own shares and phenotypes of the recipe's kinds of cell.

    ``staining`` is the shift, in decades, that all the cells share on each channel.
    """

    shares: Floats
    level: Floats
    staining: Floats


def channels(recipe: Recipe, n_events: int) -> tuple[Channel, ...]:
    """The columns that `acquire` gives."""
    top = recipe.instrument.top
    return (
        *(Channel(name, "", top) for name in ("FSC-A", "FSC-H", "SSC-A")),
        *(Channel(stain.detector, marker, top) for marker, stain in recipe.stains.items()),
        Channel("Time", "", float(n_events // recipe.instrument.events_per_second + 1)),
    )


def deviations(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
    """Standard normal numbers, clipped."""
    return np.clip(rng.standard_normal(shape), -_LARGEST_DEVIATION, _LARGEST_DEVIATION)


def draw_marrow(
    recipe: Recipe, rng: np.random.Generator, *, malignant_share: float, reagent_changed: bool
) -> Marrow:
    """A patient, who differs from the recipe as patients do."""
    cells, variation = recipe.cells, recipe.variation

    shares = np.array([cell.share for cell in cells])
    shares *= 10 ** (variation.abundance * deviations(rng, len(cells)))
    shares *= (1 - malignant_share) / shares.sum()
    shares[[cell.malignant for cell in cells]] = malignant_share
    scale = np.array([_SCATTER_VARIATION] * len(SCATTER) + [1.0] * len(recipe.stains))
    staining = variation.staining * scale * deviations(rng, len(scale))
    own = variation.phenotype * np.outer([cell.individuality for cell in cells], scale)
    own *= deviations(rng, own.shape)
    level = recipe.light[0] + staining + own
    if reagent_changed:
        changed = [*SCATTER, *recipe.stains].index(recipe.changed_marker)
        level[:, changed] += np.log10(recipe.change_factor)
    return Marrow(shares, level, staining)


def acquire(
    recipe: Recipe, marrow: Marrow, rng: np.random.Generator, start: int, count: int
) -> tuple[Floats, Ints]:
    """What the cytometer reads from a marrow.

    Parameters
    ----------
    start, count
        The number of the first event, which sets the clock, and how many to draw.

    Returns
    -------
    events
        ``count`` × `channels`, raw and with their spillover.
    truth
        Each event's position in ``recipe.populations``.
    """
    instrument = recipe.instrument
    kinds, light = _cells(recipe, marrow, rng, count)
    truth = np.array([recipe.populations.index(c.population) for c in recipe.cells], np.int8)[kinds]

    # Two cells that pass together add their areas, while the pulse is hardly higher than one's.
    pairs = np.flatnonzero(rng.random(count) < recipe.doublet_share)
    partners = _cells(recipe, marrow, rng, len(pairs), whole=True)[1]
    light[pairs] = _cells(recipe, marrow, rng, len(pairs), whole=True)[1]
    height = light[:, 0].copy()
    higher = rng.uniform(1, _DOUBLET_HEIGHT, len(pairs))
    height[pairs] = np.maximum(height[pairs], partners[:, 0]) * higher
    light[pairs] += partners
    truth[pairs] = recipe.populations.index(DOUBLETS)

    signal = light[:, len(SCATTER) :] @ recipe.spillover.astype(np.float32)
    signal += instrument.autofluorescence * light[:, 1:2]
    noise = np.sqrt(instrument.noise**2 + instrument.photon_noise**2 * signal)
    events = np.empty((count, signal.shape[1] + 4), np.float32)
    events[:, 0], events[:, 2] = light[:, 0], light[:, 1]
    jitter = 1 + _HEIGHT_NOISE * rng.standard_normal(count, np.float32)
    events[:, 1] = height * _HEIGHT_PER_AREA * jitter
    events[:, 3:-1] = signal + noise * rng.standard_normal(signal.shape, np.float32)
    np.minimum(events, instrument.top - 1, out=events)
    events[:, -1] = (start + np.arange(count) + rng.random(count)) / instrument.events_per_second
    return events, truth


def _cells(
    recipe: Recipe, marrow: Marrow, rng: np.random.Generator, count: int, *, whole: bool = False
) -> tuple[Ints, Floats]:
    """Each cell's kind, and its scatter and dyes. ``whole`` leaves out debris."""
    _, spread, maturation = recipe.light.astype(np.float32)
    shares = marrow.shares * [not whole or cell.population != "Debris" for cell in recipe.cells]
    kinds = rng.choice(len(shares), count, p=shares / shares.sum())
    # A larger cell is brighter on every channel.
    decades = rng.standard_normal((count, marrow.level.shape[1]), np.float32)
    decades *= (1 - _SIZE_CORRELATION**2) ** 0.5
    decades += _SIZE_CORRELATION * rng.standard_normal((count, 1), np.float32)
    # Real populations have heavier tails than a log-normal.
    decades *= _LEAST_SPREAD + rng.random((count, 1), np.float32) ** _TAIL_POWER
    decades *= spread.take(kinds, axis=0)
    # Beta(1, 3), less its median.
    immaturity = _MEDIAN_MATURITY - np.cbrt(rng.random((count, 1), np.float32))
    decades += immaturity * maturation.take(kinds, axis=0)
    decades += marrow.level.astype(np.float32).take(kinds, axis=0)
    return kinds, np.exp(decades * np.float32(np.log(10)))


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
    if name not in recipe.stains:
        shift = marrow.staining[SCATTER.index(name.partition("-")[0])]
        return Axis(name, Linear(0.0, top)), 10**shift
    at = list(recipe.stains).index(name)
    axis = Axis(recipe.detectors[at], Biex(top, _WIDTH_BASIS), compensation=True)
    return axis, 10 ** marrow.staining[len(SCATTER) + at]
