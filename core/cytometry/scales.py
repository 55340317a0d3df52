"""Choosing the scale on which a marker is analysed, and labelling its axis."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .channels import Channel
from .gating import is_log_amplified
from .transforms import Arcsinh, Identity, Linear, Logicle, Transform

_MASS_CYTOMETER = re.compile(r"cytof|helios|dvs|fluidigm|standard biotools", re.IGNORECASE)
_METAL = re.compile(r"([A-Z][a-z]?|:)\d{2,3}\)?D[id]$")  # Nd142Di, or a sum such as (110:114)Dd
_TRANSFORMED_TOP = 20  # no logarithm, arcsinh or logicle in decades reaches this
_PLOT_STEPS = 4096  # the most steps that programs give a transformed axis
_DECADES = 4.5
_USUAL_TOP = 262144.0
_HIGHEST_TOP = 1e12
_MOST_IONS = 5e4  # a mass cytometer's detector saturates below this
_LEAST_ZEROS = 1e-3  # the share of zeros by which counts of ions differ from light
_TRANSFORMED_IONS = 12  # above any arcsinh of ion counts
_STEPS_TOP = 4600  # a plot's steps, with room for the events that a transform puts past its end
_BULK = 3  # the 99.5th percentile of transformed values is above their top divided by this
_STEPS_MEDIAN = 12  # and the median of a plot's steps is above that percentile divided by this
_LEAST_NEGATIVES = 10  # values, for their spread to set the logicle's width
_TICK_GAP = 1 / 14  # of an axis: closer labels would touch
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def parse_transform(text: str, *, top: float) -> Transform:
    """The transform written as ``none``, ``logicle``, ``logicle:T,W,M,A`` or ``asinh:COFACTOR``.

    A bare ``logicle`` has the usual W = 0.5, M = 4.5 and A = 0, and ends at ``top``.
    """
    name, _, arguments = text.strip().casefold().partition(":")
    try:
        numbers = [float(part) for part in arguments.split(",")] if arguments.strip() else []
        match name.strip(), numbers:
            case "none" | "linear", []:
                return Identity()
            case "logicle", []:
                return Logicle(float(top), 0.5, _DECADES, 0.0)
            case "logicle", [t, w, m, a]:
                return Logicle(t, w, m, a)
            case "asinh" | "arcsinh", [cofactor]:
                return Arcsinh(cofactor)
        cause = "there is no such transform"
    except ValueError:
        cause = "these numbers make no scale"
    remedy = "Write none, logicle, logicle:T,W,M,A or asinh:COFACTOR, such as asinh:5."
    raise InputError(f"transform '{text}'", cause, remedy)


def _numbers(channel: Channel, keywords: Mapping[str, str]) -> list[int]:
    """Each n for which ``$PnN`` names the channel."""
    keys = (key for key, value in keywords.items() if value.strip() == channel.name)
    return [int(found[1]) for key in keys if (found := re.fullmatch(r"\$P(\d{1,6})N", key))]


def is_transformed_in_r(channel: Channel, keywords: Mapping[str, str]) -> bool:
    """Whether flowCore wrote the channel after transforming it.

    flowCore says ``custom`` of untransformed files too. What shows a transform is that the top
    which it records is a few units, or a plot's steps where the instrument's range is far larger.
    """
    if keywords.get("TRANSFORMATION", "").casefold() != "custom":
        return False
    for n in _numbers(channel, keywords):
        with suppress(ValueError):
            top = float(keywords.get(f"FLOWCORE_$P{n}RMAX", ""))
            return top <= _TRANSFORMED_TOP or top <= min(_STEPS_TOP, channel.range / 8)
    return False


def is_mass_cytometry(channel: Channel, keywords: Mapping[str, str]) -> bool:
    """Whether the instrument is one, or this channel or most of its file's are named for metals."""
    if _MASS_CYTOMETER.search(keywords.get("$CYT", "")) or _METAL.search(channel.name):
        return True
    names = [value for key, value in keywords.items() if re.fullmatch(r"\$P\d+N", key)]
    return 2 * sum(bool(_METAL.search(name)) for name in names) > len(names)


def _nature(values: Floats, channel: Channel, keywords: Mapping[str, str]) -> str:
    """``counts`` of ions, raw ``light``, a few ``units`` of a transform, or a plot's ``steps``."""
    lowest, low, median, high, highest = np.percentile(values, [0, 5, 50, 99.5, 100])
    named = "$CYT" in keywords
    mass = is_mass_cytometry(channel, keywords)
    # Counts of ions are often zero, and never below -1, even with the jitter that is added to them.
    if mass or (
        not named and lowest >= -1 and highest < _MOST_IONS and np.mean(values <= 0) > _LEAST_ZEROS
    ):
        return "units" if highest <= _TRANSFORMED_IONS and high > highest / _BULK else "counts"
    wide = named and channel.range > _PLOT_STEPS
    if highest <= _TRANSFORMED_TOP:
        fills_its_range = highest > 0 and low > -highest / 2 and high > highest / _BULK
        return "units" if fills_its_range or not wide else "light"
    # A dim marker's raw values are as small, but they crowd around zero under a long tail.
    return (
        "steps"
        if not wide and highest <= _STEPS_TOP and low >= 0 and median >= high / _STEPS_MEDIAN
        else "light"
    )


def default_transform(
    values: Floats,
    *,
    channel: Channel,
    keywords: Mapping[str, str],
    scatter: bool,
    panel: Sequence[Floats] = (),
) -> str:
    """A transform that fits one channel's compensated values, as `parse_transform` reads it.

    Scatter and values that are already transformed stay as they are, and ion counts get
    ``asinh:5``. Fluorescence, conventional or unmixed, gets a logicle whose linear part covers the
    spread of the negative values (Parks, Roederer and Moore, 2006).

    Parameters
    ----------
    values
        Shape (events,).
    channel, keywords
        The channel, and the FCS keywords of its file.
    scatter
        Whether it measures scattered light.
    panel
        The values of all the stained channels. Most of them decide what kind of data this is,
        since a marker that every cell has can look transformed when it is not.
    """
    values = values[np.isfinite(values)]
    top = float(f"{min(max(channel.range, 1.0), _HIGHEST_TOP):.7g}")
    if is_transformed_in_r(channel, keywords):
        return "none"
    if any(is_log_amplified(keywords, n) for n in _numbers(channel, keywords)):
        return _logicle_for(values, top, narrowest=0.1)
    if scatter or not len(values):
        return "none" if scatter else _logicle_for(values, top)
    nature = _nature(values, channel, keywords)
    others = (one[np.isfinite(one)] for one in panel)
    votes = Counter(_nature(one, channel, keywords) for one in others if len(one))
    for usual, count in votes.most_common(1):
        if count > votes.total() / 2 and (nature, usual) != ("units", "light"):
            nature = usual
    if nature != "light":
        return "asinh:5" if nature == "counts" else "none"
    highest = min(float(values.max()), _HIGHEST_TOP)
    return _logicle_for(values, top if highest < 2 * top else float(f"{highest:.3g}"))


def _logicle_for(values: Floats, top: float, *, narrowest: float = 0.5) -> str:
    decades = round(_DECADES + max(math.log10(top / _USUAL_TOP), 0), 2)
    negatives = values[values < 0]
    width = narrowest
    if len(negatives) >= _LEAST_NEGATIVES:
        spread = -float(np.percentile(negatives, 5))
        width = min(max((decades - math.log10(top / spread)) / 2, narrowest), decades / 2 - 0.01)
    return f"logicle:{top:.10g},{round(width, 2):g},{decades:g},0"


def _even_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * times for times in (1, 2, 5, 10) if (high - low) / (power * times) <= 6.5)
    values = [step * k for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    size, unit = (1e6, "M") if step >= 5e5 else (1e3, "K") if step >= 5e3 else (1.0, "")
    return values, [
        f"{value / size:.8g}{unit}".replace("-", "−") if value else "0" for value in values
    ]


def _decade_label(value: float) -> str:
    if abs(value) in (0, 1, 10):
        return f"{value:g}".replace("-", "−")
    return "−" * (value < 0) + "10" + str(round(math.log10(abs(value)))).translate(_SUPERSCRIPT)


def axis_ticks(transform: Transform, low: float, high: float) -> tuple[list[float], list[str]]:
    """Ticks between two positions on an axis: their positions, and labels in instrument units."""
    first, last = transform.invert(np.array([low, high], dtype=np.float64)).tolist()
    if not 1e-30 < last - first < math.inf:
        return [], []
    if not isinstance(transform, Identity | Linear):
        powers = [10.0**power for power in range(12, -5, -1)]
        ticks: dict[float, float] = {}
        for value in (0.0, *powers, *(-power for power in powers)):
            position = float(transform.apply(np.array([value]))[0])
            # Decades crowd together around zero, where the scale is linear.
            apart = all(abs(position - other) >= (high - low) * _TICK_GAP for other in ticks)
            if first <= value <= last and math.isfinite(position) and apart:
                ticks[position] = value
        if len(ticks) >= 2:
            return sorted(ticks), [_decade_label(ticks[position]) for position in sorted(ticks)]
    values, labels = _even_ticks(first, last)
    return transform.apply(np.array(values)).tolist(), labels
