"""Labels and ticks, measured as Matplotlib draws them, on every public workspace with events."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from gatescope.core import Study
from gatescope.core.editing import SampleGates, gating_steps
from gatescope.core.figures.gating import strategy
from gatescope.core.figures.paper import in_style

WORKSPACES = [
    ("tissues/workspace.wsp", "tissues/412C_BM_032.fcs", "tissues/390C_Ileum_028.fcs"),
    ("infants/FlowJoWSP_OpenedCopy.wsp", "infants/*INF052_00_SEB.fcs"),
    ("hipc/gates.wsp", "hipc/Yale3A.fcs"),
    ("flowsom/gating.wsp", "flowsom/68983.fcs"),
    ("labkey/advanced-v10.8.wsp", "labkey/*B01*.fcs"),
    ("rglab/A2004Analysis.xml", "rglab/*.fcs"),
    ("rglab/diva/PE_2.xml", "rglab/diva/*.fcs"),
    ("flowkit/*/*diamond_example_quad_gate.wsp", "flowkit/*/test_data_diamond_01.fcs"),
    ("flowkit/*/simple_poly_and_rect.wsp", "flowkit/*/data_set_simple_line_100.fcs"),
    ("gatingml2/*/gates5.xml", "gatingml2/*/9399_1_3_NKR.fcs"),
]


def check_strategy(cohort, sample):
    plots = list(gating_steps(SampleGates(cohort, sample)))
    with in_style():
        figure = strategy(cohort, sample, "").figure
        figure.set_dpi(300)
        renderer = FigureCanvasAgg(figure).get_renderer()

        def boxes(texts):
            return [(t.get_text(), t.get_window_extent(renderer)) for t in texts if t.get_text()]

        everything = boxes(figure.texts)
        headings = "".join(text for text, _ in everything).replace(" ", "")
        for axes, plot in zip(figure.axes, plots, strict=True):
            labels = boxes(axes.texts)
            said = headings + "".join("".join(text.split()) for text, _ in labels)
            for gate in plot.drawn:
                label = plot.gates.name(gate) + plot.gates.share(gate, plot.parent)
                assert label.replace(" ", "") in said
            assert "".join(axes.get_xlabel().split()) == plot.names[0].replace(" ", "")
            for text, box in labels:
                assert axes.bbox.count_contains(box.corners()) == 4, text
                for line in axes.lines:
                    path = line.get_path().transformed(line.get_transform())
                    assert not path.intersects_bbox(box, filled=False), text
                assert hidden_events(plot, box.transformed(axes.transData.inverted())) <= (
                    3 if len(plot.rows) >= 1000 else 0
                ), text
            everything += labels + boxes([*axes.get_xticklabels(), *axes.get_yticklabels()])
    assert [
        (a, b) for (a, one), (b, other) in combinations(everything, 2) if one.overlaps(other)
    ] == []
    assert all(figure.bbox.count_contains(box.corners()) == 4 for _, box in everything)


def hidden_events(plot, box):
    places = [plot.shares(side, plot.values[side]) for side in plot.sides]
    if len(places) == 2:
        return box.count_contains(np.column_stack(places))
    heights = np.histogram(places[0].clip(0, 1), 192, (0, 1), weights=plot.weights)[0]
    under = heights[int(192 * box.x0) : int(192 * box.x1)].max() / (heights[1:-1].max() or 1)
    return np.inf if 0.8 * min(under, 1.1) > box.y0 else 0


@pytest.mark.parametrize("files", WORKSPACES, ids=lambda files: files[0])
def test_labels_are_clear_of_outlines_events_and_each_other(files, public_data, tmp_path):
    for pattern in files:
        file = min((public_data / "workspaces").glob(pattern))
        (tmp_path / file.name).symlink_to(file)
    cohort = Study.open(tmp_path)._cohort()
    assert cohort.gated
    for sample in cohort.gated:
        check_strategy(cohort, sample)
