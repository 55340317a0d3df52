"""The figures of Compensation: a matrix, a pair's events, and the three views of spectra."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...core.cytometry.scales import axis_ticks
from ...core.cytometry.spectra import ALIKE, similarity
from ...core.cytometry.transforms import Logicle
from ..page import Figure
from ..plots.density import EventPlot, Layer, Scale
from ..plots.theme import (
    ACCENT,
    CLEAR,
    FLAG,
    HIGHLIGHT,
    INK,
    PALETTE,
    axis,
    each,
    figure,
    line,
    plain,
    selects,
)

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
        | (HIGHLIGHT if colour == ACCENT else {})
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
    level = line([0, 1], [zero, zero], {"color": INK, "width": 1, "dash": "dot"})
    layers = [
        Layer(title, logicle.apply(across), logicle.apply(up), np.ones(len(up)))
        for title, (across, up) in versions.items()
    ]
    return [EventPlot(x, y, [layer], layer.name, [level]) for layer in layers]


def spectra_figure(spectra: Floats, markers: Sequence[str], detectors: Sequence[str]) -> Figure:
    """A line for each dye over the detectors, with its marker above its peak."""
    names, lines, labels = list(map(plain, detectors)), [], []
    for place, (marker, row) in enumerate(zip(map(plain, markers), spectra, strict=True)):
        colour = PALETTE[place % len(PALETTE)]
        look = {"color": colour, "width": 1.5}
        hover = f"{marker} in %{{x}}: %{{y:.3f}}<extra></extra>"
        lines.append({"x": names, "y": row.tolist(), "mode": "lines", "line": look})
        lines[-1] |= {"name": marker, "hovertemplate": hover, "showlegend": False}
        labels.append(
            {"x": int(row.argmax()), "y": float(row.max()), "text": marker, "showarrow": False}
            | {"textangle": -90, "yanchor": "bottom", "font": {"size": 10, "color": colour}}
        )
    top = float(spectra.max())
    up = axis("Share of the peak", range=[-0.02 * top, 1.35 * top], tickvals=[0, 0.5, 1])
    return figure(lines, height=420, xaxis=_detector_axis(), yaxis=up, annotations=labels)


def similarity_figure(spectra: Floats, markers: Sequence[str], selected: tuple[str, str]) -> Figure:
    """Dyes × dyes, with an outline around those that are hard to tell apart."""
    alike = similarity(spectra)
    close = np.argwhere((alike >= ALIKE) & ~np.eye(len(alike), dtype=bool))
    marked = {(markers[one], markers[other]): "Hard to tell apart" for one, other in close}
    drawn = matrix_figure(alike, markers, markers, marked=marked, selected=selected)
    drawn["data"][0] |= {
        "zmin": -1,
        "zmax": 1,
        "text": [["" if v < 0.1 or v == 1 else f"{v:.2f}" for v in row] for row in alike.round(9)],
        "hovertemplate": "%{y} and %{x}: %{z:.3f}<br>%{customdata}<extra></extra>",
    }
    drawn["layout"]["xaxis"]["title"]["text"] = "Dye"
    return drawn


def residuals_figure(table: pd.DataFrame) -> Figure:
    """One sample's rows of `residuals_table`: the median, in a band that holds 98% of events."""
    names, edge = list(map(plain, table["detector"])), {"color": CLEAR}
    middle = {"x": names, "y": table["median"].tolist(), "mode": "lines", "showlegend": False}
    traces = [
        line(names, table["low"], edge),
        line(names, table["high"], edge, fill="tonexty", fillcolor="rgba(47,125,225,0.2)"),
        middle | {"line": {"color": ACCENT}, "hovertemplate": "%{x}: %{y:,.0f}<extra></extra>"},
    ]
    up = axis("Light less that of the spectra", zeroline=True, zerolinecolor=INK)
    return figure(traces, height=420, xaxis=_detector_axis(), yaxis=up)


def _detector_axis() -> dict[str, object]:
    return axis("Detector", type="category", showgrid=False, tickangle=-90, tickfont={"size": 9})
