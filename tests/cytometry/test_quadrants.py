from dataclasses import replace
from math import inf

from gatescope.core.cytometry.quadrants import quadrant_of, quadrants_at
from gatescope.core.cytometry.shapes import Axis, Polygon, Rectangle

AXES = Axis("X"), Axis("Y")


def test_parts_that_meet_move_together_even_when_staggered_and_others_do_not():
    shapes = quadrants_at(*AXES, 1.0, 2.0)
    shapes["+-"] = replace(shapes["+-"], low=(0.5, -inf))
    shapes["--"] = replace(shapes["--"], high=(0.5, 2.0))
    others = {
        "closed": Rectangle(AXES, (1.0, 2.0), (3.0, 3.0)),
        "apart": Rectangle(AXES, (5.0, 5.0), (inf, inf)),
        "elsewhere": quadrants_at(Axis("Z"), AXES[1], 1.0, 2.0)["--"],
    }
    assert quadrant_of(others | shapes, "++") == list(shapes)
    assert [quadrant_of(others | shapes, name) for name in others] == [[name] for name in others]


def test_a_spider_gate_is_four_polygons_with_one_corner():
    arms = [(1, 0.2), (0, 1), (-1, 0), (0.3, -1)]
    shapes = {k: Polygon(AXES, ((0.1, 0.1), arms[k - 1], arms[k])) for k in range(4)}
    assert quadrant_of(shapes, 2) == [0, 1, 2, 3]
    del shapes[0]
    assert quadrant_of(shapes, 2) == [2]
