import base64
import io

import numpy as np
from PIL import Image

from gatescope.components.plots.density import EventPlot, Layer, Scale, event_data, event_plots
from gatescope.core.cytometry.label_layout import Label, lines_of, spread_out
from gatescope.core.cytometry.separation import separating_pair

SCALE = Scale("CD3", 0, 1, [], [])


def test_a_density_image_has_its_events_where_the_axes_say():
    layer = Layer("T", np.array([0.1, 5.0]), np.array([0.9, -3.0]), np.array([2.0, 1.0]), "#ff0000")
    plots = [EventPlot(SCALE, SCALE, [layer])]
    source = event_plots(plots, bins=8)["layout"]["images"][0]["source"]
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(source.split(",")[1]))))
    assert np.argwhere(pixels[..., 3]).tolist() == [[0, 0], [7, 7]]  # top left; piled in a corner
    assert pixels[0, 0, :3].tolist() == [255, 0, 0]
    assert event_data(plots, bins=8)[["x_bin", "y_bin", "events"]].values.tolist() == [
        [7, 0, 1],
        [0, 7, 2],
    ]


def test_a_rare_gate_stands_out_from_the_events_under_it():
    x, y = np.random.default_rng(0).random((2, 5000))
    middle = np.array([0.5])
    layers = [
        Layer("rest", x, y, x + 1, "#999999"),
        Layer("rare", middle, middle, middle, "#ff0000"),
    ]
    source = event_plots([EventPlot(SCALE, SCALE, layers)], bins=9)["layout"]["images"][0]["source"]
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(source.split(",")[1]))))
    solid = np.argwhere((pixels == [255, 0, 0, 255]).all(axis=2))
    assert solid.tolist() == [[3, 4], [4, 3], [4, 4], [4, 5], [5, 4]]


def test_the_separating_markers_are_those_that_differ():
    rng = np.random.default_rng(0)
    groups = [
        rng.normal(centre, 0.1, (200, 4)) for centre in ([0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1])
    ]
    assert separating_pair(groups, 4) == (1, 3)


def test_labels_that_want_one_place_end_up_apart_and_inside_the_plot():
    labels = [Label(["CD4 T cells", "12.5%"], 215, 215) for _ in range(40)]
    centres, size = spread_out(labels, 220, 220), np.array(labels[0].size)
    placed = centres[~np.isnan(centres[:, 0])]
    assert 10 <= len(placed) < 40
    assert (placed >= size / 2).all() and (placed <= 220 - size / 2).all()
    apart = (np.abs(placed[:, None] - placed) >= size).any(axis=2)
    assert apart.sum() == len(placed) * (len(placed) - 1)


def test_a_long_name_is_broken_into_lines_and_never_cut():
    name = "Lymphocytes/Q2: CD45RA+ , CCR7+/Averyveryverylongword"
    lines = lines_of(name, 100)
    assert max(map(len, lines)) <= 13 and lines[0] == "Lymphocytes/"
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")
