"""Every tile of every page, on awkward studies: it shows something, or says why it cannot."""

import json
import shutil

import numpy as np
import pytest
from plotly.io.json import to_json_plotly

from gatescope.components.page import Chart, FolderBlock, Press, View
from gatescope.components.shell.actions import find_action, perform
from gatescope.components.shell.frame import heading
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy, Workbench
from gatescope.core import CannotAnswer, InputError, write_demo
from gatescope.core.cohort.loading.folder import Request
from support.studies import range_gates, write_labels, write_sample, write_study

MARKUP = '<a href="//x.example">y</a>'


def no_gates(folder):
    write_study(folder, samples=0, ungated=2, events=200)


def one_sample(folder):
    write_study(folder, samples=1, events=200)


def one_population_and_one_marker(folder):
    for name, (events, labels) in write_study(folder, ungated=1, events=200).items():
        write_sample(folder / f"{name}.fcs", events[:, :1], ["CD3"])
        if name != "S4":
            write_labels(folder / f"{name}.labels.csv", np.where(labels == "T", "T", "ungated"))


def empty_tiny_and_missing_gates(folder):
    write_study(folder, samples=0, ungated=5, events=200)
    gates = [("T", None, "FL1-A", 1.5, 9), ("B", None, "FL2-A", 1.5, 9)]
    range_gates(
        folder / "g.xml", [*gates, ("None", "T", "FL1-A", 50, 60), ("Few", "T", "FL1-A", 3.7, 9)]
    )
    write_sample(folder / "S6.fcs", [[3, 0, 0], [0, 0, 0]])


def markup_in_names(folder):
    truth = write_study(folder, samples=5, ungated=1, events=200)
    for name, (events, labels) in truth.items():
        write_sample(folder / f"{name}.fcs", events, ["CD3", "CD19", "<a href=x>y"])
        if name != "S6":
            quoted = '"' + MARKUP.replace('"', '""') + '"'
            write_labels(folder / f"{name}.labels.csv", [quoted if x == "T" else x for x in labels])
    rows = "".join(f"{name},<a href=x>{n % 2}\n" for n, name in enumerate(truth))
    (folder / "samples.csv").write_text("sample,batch\n" + rows)


def draw_all(folder, store=None, options=None, **view):
    """Each tile's content or reason, as the job computes it."""
    study = OpenStudy(Request(folder, store, options or {}), folder, lambda progress: None)
    drawn = {}
    for page in PAGES.values():
        for tile in page.tiles:
            own = tile.own_view(view)
            try:
                content = tile.render(
                    study if isinstance(tile, FolderBlock) else study.cohort(own), own
                )
            except CannotAnswer as reason:
                content = reason
            if isinstance(content, Chart):
                assert len(content.data().columns)
            drawn[f"{page.name}/{tile.name}"] = content
    return drawn


@pytest.mark.parametrize(
    ("write", "answered", "unanswered"),
    [
        (no_gates, "samples/events", "map/map"),
        (one_sample, "bandwidth/curves", "distances/heatmap"),
        (one_population_and_one_marker, "distances/heatmap", "bandwidth/curves"),
        (empty_tiny_and_missing_gates, "map/map", "map/selected"),
    ],
)
def test_awkward_studies(tmp_path, write, answered, unanswered):
    write(tmp_path)
    drawn = draw_all(tmp_path, sample="S1", gate="T/None")
    assert isinstance(drawn[answered], Chart) and isinstance(drawn[unanswered], CannotAnswer)
    assert isinstance(drawn["tree/tree"], Chart)


def texts(node):
    """What Plotly would show of a figure, which leaves out the values that clicks select."""
    if isinstance(node, dict):
        return [text for key, value in node.items() if key != "meta" for text in texts(value)]
    return (
        [text for item in node for text in texts(item)] if isinstance(node, list) else [str(node)]
    )


def test_names_stay_text_in_every_figure_and_nonsense_in_the_address_is_ignored(tmp_path):
    markup_in_names(tmp_path)
    view = {
        "sample": "S1",
        "gate": MARKUP,
        "by": "batch",
        "order": "batch",
        "sigma": "x",
        "other": "?",
    }
    charts = {n: c for n, c in draw_all(tmp_path, **view).items() if isinstance(c, Chart)}
    shown = {
        name: " ".join(texts(json.loads(to_json_plotly(c.figure)))) for name, c in charts.items()
    }
    assert [name for name, text in shown.items() if "<a " in text] == []
    assert sum("&lt;a " in text for text in shown.values()) >= 8


def test_the_demos_faults_show_on_the_map_and_in_the_heatmaps(tmp_path):
    from gatescope.components.embedding.distances import heatmap_chart
    from gatescope.components.embedding.gate_map import map_chart
    from gatescope.core.simulate.cohort import simulate_cohort

    write_demo(tmp_path, samples=12, events=6000)
    patients = simulate_cohort(samples=12, events=6000).patients
    study = OpenStudy(Request(tmp_path), tmp_path, lambda progress: None)
    points = map_chart(study.cohort(View()), View()).data()
    names = points["gate"].str.split("/").str[-1]
    among_b = {
        point.sample
        for point in points[names == "Plasma cells"].itertuples()
        if np.hypot(points.x - point.x, points.y - point.y)
        .drop(point.Index)
        .nsmallest(3)
        .index.map(names)
        .tolist()
        == ["B cells"] * 3
    }
    assert len(among_b) == 1 and among_b <= {p.name for p in patients if p.misplacement}

    changed = np.array([patient.reagent_changed for patient in patients if patient.gates])
    across, within = (
        changed[:, None] != changed,
        (changed[:, None] == changed) & ~np.eye(12, dtype=bool),
    )

    def block_contrast(**view):
        view = View(gate=points["gate"][names == "T cells"].iloc[0], **view)
        matrix = (
            heatmap_chart(study.cohort(view), view)
            .data()
            .drop(columns=["sample", "events"])
            .to_numpy()
        )
        return matrix[across].mean() / matrix[within].mean()

    assert block_contrast() > 2.5 and block_contrast(without="CD44") < 1.3


def computing(folder):
    return OpenStudy(Request(folder), folder.parent, lambda progress: None)


def shown(study, name, **view):
    page, tile = name.split("/")
    return str(PAGES[page].tile(tile).render(study.cohort(View(view)), View(view)))


def test_a_marker_that_is_left_out_for_good_shows_and_is_put_back(tmp_path, queue):
    write_study(tmp_path, events=200)
    study, tried = computing(tmp_path), View(without="CD56")
    bench = Workbench(study.request, tmp_path, queue)
    assert "Without CD56" in str(heading(bench, tried))
    perform(find_action("map", "save-without"), study, Press(tried, None, {}))
    assert "Without CD56" not in str(heading(bench, tried)), "as after Back"
    assert "Markers left out" in shown(study, "overview/loaded")
    assert "Put back CD56" in shown(study, "shifts/controls")
    perform(find_action("map", "take-markers-in"), study, Press(View(), None, {}))
    assert "CD56" in study.cohort(View()).markers


def test_controls_need_no_row_and_runs_opens_on_a_sample_that_is_analysed(tmp_path):
    events = write_study(tmp_path, samples=0, ungated=3, events=200)["S1"][0]
    write_sample(tmp_path / "Unstained.fcs", events + 1)
    write_sample(tmp_path / "A.fcs", events + 2, keywords={"spillover": "2,FL1-A,FL2-A,1,1,1,1"})
    (tmp_path / "samples.csv").write_text("sample,lot\nS1,a\nS2,b\n")
    study = computing(tmp_path)
    notes = study.snapshot().inventory.notes
    assert [note.subjects for note in notes if "Not in samples.csv" in note.text] == [("S3",)]
    assert "Gates from" not in shown(study, "overview/loaded")
    assert "value='S1'" in shown(study, "runs/controls")
    assert "does not analyse it" in shown(study, "runs/stretches", sample="A")


def test_single_stains_come_from_another_folder_but_not_from_outside_the_root(
    public_data, tmp_path
):
    folder, controls = tmp_path / "study", tmp_path / "stains"
    folder.mkdir()
    shutil.copy(public_data / "cohorts" / "activation" / "Activation_01.fcs", folder)
    shutil.copytree(public_data / "controls", controls)
    study, choice = computing(folder), "other single stains"
    press = Press(View(controls=str(controls), matrix=choice), choice, {})
    assert "Compensation-FITC" in shown(study, "compensation/tubes", **press.view)
    perform(find_action("compensation", "use"), study, press)
    assert study.snapshot().settings.compensation.source == "single stains"
    with pytest.raises(InputError, match="lies outside"):
        shown(study, "compensation/tubes", controls="../..", matrix=choice)
