"""FlowJo's gates that are not where their corners say: curly, magnetic, and on plugins' files."""

import numpy as np
import pytest

from gatescope.core import Study
from support.studies import notes_of
from support.workspaces import (
    box,
    ellipse,
    fcs,
    flowjo,
    gated,
    polygon,
    population,
    sample,
    saved,
    scale,
)

X, Y = np.random.default_rng(0).uniform(-20, 280, (2, 4000)).astype(np.float32)
EVENTS = {"X": X, "Y": Y}


def test_curly_quadrants_share_out_the_events_along_two_parabolas(tmp_path):
    sides = {"+": (100, None), "-": (None, 100)}
    quadrants = [
        population(a + b, box(("X", *sides[a]), ("Y", *sides[b]), tag="CurlyQuad"))
        for a in sides
        for b in sides
    ]
    found, bound = gated(tmp_path, flowjo(sample(*quadrants)), EVENTS)
    x, y = (np.clip(EVENTS[name], 0, 256) * 255 / 256 - 100 * 255 / 256 for name in "XY")
    right, upper = x > 0.001 * np.maximum(y, 0) ** 2, y > 0.001 * np.maximum(x, 0) ** 2
    assert sorted(row for rows in found.values() for row in rows) == list(range(4000))
    for name, rows in found.items():
        expected = np.flatnonzero((right == (name[0] == "+")) & (upper == (name[1] == "+")))
        assert len(set(rows) ^ set(expected)) <= 2
    assert "curly quadrant" in bound.notes[0]


@pytest.mark.parametrize(
    "draw",
    [
        lambda a, b: box(("X", a - 40, a + 40), ("Y", b - 20, b + 20)),
        lambda a, b: box(("X", a - 100, a)),
        lambda a, b: polygon("X", "Y", [(a, b), (a + 60, b), (a, b + 90)]),
        lambda a, b: ellipse("X", "Y", [(a - 50, b), (a + 50, b), (a, b - 20), (a, b + 20)]),
    ],
)
def test_a_magnetic_gate_is_where_flowjo_moved_it(tmp_path, draw):
    moved = draw(100, 100).replace(
        "eventsInside", 'magnetic="1" adjustX="12" adjustY="7" eventsInside'
    )
    text = flowjo(sample(population("moved", moved), population("drawn", draw(112, 93))))
    found, bound = gated(tmp_path, text, EVENTS)
    assert found["moved"] == found["drawn"] != [] and not bound.notes


CLUSTERS = np.arange(4000) % 3


def plugin_study(folder, rows=4000):
    derived = "".join(
        f'<DerivedParameter name="{name}" type="importCsv" columnIndex="{column}" '
        f'importFile="file:/C:/My%20lab/w/SOM/a.EPA.csv"><Transform>{scale(name)}</Transform>'
        "</DerivedParameter>"
        for column, name in enumerate(("SOM", "U"), 1)
    )
    derived += '<DerivedParameter name="Sum" formula="X + Y"/>'
    one = population("one", box(("SOM", 0.5, 1.5)), population("low", box(("Y", None, 50))))
    triangle = polygon("SOM", "U", [(0, 0), (0, 101), (1, 101), (1, 0)])
    below = [
        population("SOM", "", one, tag="ExternalPopNode"),
        population("mixed", box(("SOM", 1.5, 2.5), ("Y", 50, None))),
        population("map", triangle),
        population("sum", box(("Sum", 1, 2))),
    ]
    extra = f"<DerivedParameters>{derived}</DerivedParameters>"
    fcs(folder / "a.fcs", EVENTS)
    saved(
        folder / "w.wsp", flowjo(sample(population("L", box(("X", None, 99)), *below), extra=extra))
    )
    if rows:
        (folder / "w/SOM").mkdir(parents=True, exist_ok=True)
        lines = (f"{cluster},{200 * (row % 2)}" for row, cluster in enumerate(CLUSTERS[:rows]))
        saved(folder / "w/SOM/a.EPA.csv", "\n".join(["SOM,UMAP 1", *lines]))
    study = Study.open(folder)
    return study.gates().set_index("population")["count"].to_dict(), notes_of(study, "skipped")


def test_a_plugins_populations_come_from_its_file(tmp_path):
    counts, skipped = plugin_study(tmp_path, rows=0)
    assert list(counts) == ["L", "L/SOM"] and "a.EPA.csv; put that file" in skipped
    counts, skipped = plugin_study(tmp_path)
    left = X < 99
    assert counts == {
        "L": left.sum(),
        "L/SOM": left.sum(),
        "L/SOM/one": (left & (CLUSTERS == 1)).sum(),
        "L/SOM/one/low": (left & (CLUSTERS == 1) & (Y < 50)).sum(),
        "L/mixed": (left & (CLUSTERS == 2) & (Y >= 50)).sum(),
        "L/map": (left & (CLUSTERS < 2))[::2].sum(),
    }
    assert "L/sum is skipped" in skipped and "EPA" not in skipped


def test_a_plugins_file_of_another_length_costs_only_its_gates(tmp_path):
    counts, skipped = plugin_study(tmp_path, rows=3999)
    assert counts["L"] == (X < 99).sum() and "3,999 rows, and the sample 4,000" in skipped
