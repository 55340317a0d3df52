"""A spillover matrix, and the events of a pair of markers."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.arrays import Floats
from ...core.cytometry.scales import axis_ticks
from ...core.cytometry.transforms import Logicle
from ..page import Figure
from ..plots.density import EventPlot, Layer, Scale
from ..plots.theme import ACCENT, CLEAR, FLAG, INK, axis, each, figure, plain, selects

_FULL_COLOUR = 50  # percent
_MOST_NUMBERED = 16  # detectors: beyond this the numbers do not fit their squares
_LINEAR_DECADES = 1.0  # wide, so that negative values, which show over-compensation, stay in view
_DECADES = 4.5


def matrix_figure(
    percent: Floats,
    dyes: Sequence[str],
    detectors: Sequence[str],
    *,
    marked: Mapping[tuple[str, str], str],
    selected: tuple[str, str],
) -> Figure:
    """Dyes × detectors. The ``marked`` pairs are outlined; their text shows on hovering."""
    shown = np.where(np.array(dyes)[:, None] == np.array(detectors), np.nan, percent)
    numbers = [["" if not abs(v) >= 0.05 else f"{v:.1f}" for v in row] for row in shown.tolist()]
    heat = {
        "type": "heatmap",
        "z": np.where(np.isnan(shown), None, shown.round(3)).tolist(),  # type: ignore[call-overload]
        "x": list(map(plain, detectors)),
        "y": list(map(plain, dyes)),
        "zmin": -_FULL_COLOUR,
        "zmax": _FULL_COLOUR,
        "colorscale": [[0, "#e69f00"], [0.5, "#f4f6f9"], [1, "#56b4e9"]],
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "text": numbers,
        "texttemplate": "%{text}" if len(detectors) <= _MOST_NUMBERED else "",
        "textfont": {"size": 10, "color": "#20262f"},
        "customdata": [[marked.get((dye, d), "") for d in detectors] for dye in dyes],
        "hoverongaps": False,
        "hovertemplate": "%{y} into %{x}: %{z:.2f}%<br>%{customdata}<extra></extra>",
        "meta": selects(dye=each(dyes, "row"), detector=each(detectors, "column")),
    }
    outlines = [(pair, FLAG, 0.5) for pair in marked] + [(selected, ACCENT, 0.38)]
    shapes = [
        {"type": "rect", "fillcolor": CLEAR, "line": {"color": colour, "width": 2}}
        | {"x0": detectors.index(d) - half, "x1": detectors.index(d) + half}
        | {"y0": dyes.index(dye) - half, "y1": dyes.index(dye) + half}
        for (dye, d), colour, half in outlines
        if dye in dyes and d in detectors
    ]
    side = {"type": "category", "showgrid": False, "tickfont": {"size": 10}, "dtick": 1}
    return figure(
        [heat],
        height=max(420, 14 * len(dyes) + 120),
        xaxis=axis("Detector", **side),
        yaxis=axis("Dye", autorange="reversed", **side),
        shapes=shapes,
    )


def pair_plots(
    versions: Mapping[str, tuple[Floats, Floats]], dye: str, detector: str
) -> list[EventPlot]:
    """A pair's compensated events under each title, on the same axes and with a line at zero."""
    top = max(
        float(np.nanmax(values, initial=1000)) for pair in versions.values() for values in pair
    )
    logicle = Logicle(max(top, 2.0**18), _LINEAR_DECADES, _DECADES, 0.5)
    x, y = (Scale(name, 0, 1, *axis_ticks(logicle, 0, 1)) for name in (dye, detector))
    zero = float(logicle.apply(np.zeros(1))[0])
    line = {"x": [0, 1], "y": [zero, zero], "mode": "lines", "hoverinfo": "skip"}
    line |= {"line": {"color": INK, "width": 1, "dash": "dot"}, "showlegend": False}
    layers = [
        Layer(title, logicle.apply(across), logicle.apply(up), np.ones(len(up)))
        for title, (across, up) in versions.items()
    ]
    return [EventPlot(x, y, [layer], layer.name, [line]) for layer in layers]
