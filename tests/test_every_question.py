"""Every question is answered or refused, in every kind of study and after any decision."""

import inspect
import shutil
import traceback
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import pytest

from gatescope.components import write_report
from gatescope.components.page import Chart, FolderBlock, Press, View
from gatescope.components.shell.menu import PAGES
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.cohort.loading.folder import Request
from support.studies import MARKERS, draw, range_gates, write_labels, write_sample

EVENTS = 520  # Enough for a run to be checked.
GATES = [
    ("T", None, "FL1-A", 1.5, 9),
    ("Rest", None, "FL1-A", -9, 1.5),
    ("B", "Rest", "FL2-A", 1.5, 9),
]
NAMES = ("S1", "S2", "S3", "S4")


def write(folder, names=NAMES, labelled=(), gates=False, other_panel=(), first=0):
    """Two groups in two batches. The first sample's run has a fault."""
    rows = ["sample,state,batch"]
    for number, name in enumerate(names):
        events, labels = draw(first + number, EVENTS)
        events[:80, 2] += 6 * (number == 0)
        markers = [*MARKERS[:2], "CD14" if name in other_panel else MARKERS[2], "Time"]
        write_sample(folder / f"{name}.fcs", np.column_stack([events, range(EVENTS)]), markers)
        if name in labelled:
            write_labels(folder / f"{name}.labels.csv", labels)
        rows.append(f"{name},{['well', 'ill'][number % 2]},{'ab'[number // 2]}")
    (folder / "samples.csv").write_text("\n".join(rows), encoding="utf-8")
    (folder / "gatescope.toml").write_text('transform = "none"\nfeatures = 16\n', encoding="utf-8")
    if gates:
        range_gates(folder / "gates.xml", GATES)


def write_adapted(folder):
    write(other := folder.with_name("other"), NAMES[:2], gates=True)
    write(folder)
    Study.open(folder).apply(template=other, accept=True)
    shutil.rmtree(other)


def write_with_reference(folder):
    write(folder.with_name("other"), gates=True)
    write(folder, NAMES[:1], first=len(NAMES))
    with (folder / "gatescope.toml").open("a", encoding="utf-8") as settings:
        settings.write('reference_study = "../other"\n')


STUDIES = {
    "no gates": write,
    "one sample": partial(write, names=NAMES[:1], gates=True),
    "labels only": partial(write, labelled=NAMES[:3]),
    "adapted gates only": write_adapted,
    "a reference study": write_with_reference,
    "controls only": partial(write, names=("Unstained", "CD3 FMO", "Isotype")),
    "mixed panels": partial(write, gates=True, other_panel=NAMES[3:]),
}


def questions(study, out):
    """For each method of `Study` that decides nothing, the arguments to call it with."""
    first = study.samples[0]
    exports = ("flowjo", "gatingml", "labels", "fcs", "anndata", "embeddings")
    return {
        "clean": [{}],
        "gates": [
            {"medians": True},
            {"wide": True},
            {"background": "state=well", "match": "batch"},
        ],
        "check": [{}, {"within": "batch"}],
        "apply": [{}, {"hide": first}],
        "lock": [{}],
        "patient": [{"sample": study.samples[-1]}],
        "freeze": [{"output": out / "study.gsref"}],
        "over_time": [{}, {"control": "all", "measure": "CD3"}],
        "controls": [{}, {"sample": first}],
        "threshold": [{}, {"population": "Bright", "marker": "CD3", "control": first}],
        "compensation": [{}, {"show": "pairs"}, {"single_stains": True}],
        "quantify": [{}, {"hide": first, "method": "rffm"}],
        "evaluate": [{"methods": ["auto", "rffm"]}],
        "presence": [{}, {"unexplained": True}],
        "discover": [{}, {"show": "populations", "count": 3}],
        "tree": [{"sample": first}],
        "normalise": [{}, {"by": "shifts"}],
        "compare": [{"by": "state"}],
        "export": [{"to": to, "output": out / to} for to in exports],
        "strategy": [{"sample": first, "output": out / "strategy.svg"}],
        "figure": [{"kind": "overlay", "output": out / "a.svg", "marker": "CD3", "by": "state"}],
    } | {"edit": [], "judge": [], "undo": []}


def decisions(study, dashboard, out):
    """Each kind of decision, in a few rounds, since asking everything takes seconds."""
    first, last = study.samples[0], study.samples[-1]
    (out / "matrix.csv").write_text(",FL1-A,FL2-A\nFL1-A,1,0.05\nFL2-A,0,1\n", encoding="utf-8")

    def accept_nodes():
        view = View(sample=last)
        PAGES["tree"].actions["confident"].run(dashboard.cohort(view), Press(view, None, {}))

    return {
        "decisions on the data": [
            partial(study.clean, accept=True),
            partial(study.compensation, matrix=out / "matrix.csv", accept=True),
            partial(study.sheet, dose={first: 1, last: 10}),
            partial(study.normalise, "batch", accept=True),
            partial(study.compare, "state", accept=True),
        ],
        "decisions on the gates": [
            accept_nodes,
            partial(study.edit, "High", first, bounds={"CD19": (2, 9)}),
            partial(study.apply, accept=True),
            partial(study.repair, sample=first, accept=True),
            partial(study.sign_off, first),
            partial(study.judge, "High", first, "rejected"),
            partial(study.discover, count=3, accept=True),
        ],
        "rejecting and taking back": [
            study.undo,
            partial(study.edit, "High", study.samples, delete=True),
            partial(study.clean, put_back=True),
            *(partial(study.judge, gate, study.samples, "rejected") for gate in ("T", "B", "NK")),
        ],
    }


def calls(study, dashboard, out):
    """Each question's name, and a function that asks it."""
    arguments = questions(study, out)
    for name, member in vars(Study).items():
        if isinstance(member, property):
            yield name, partial(getattr, study, name)
        elif inspect.isfunction(member) and not name.startswith("_"):
            for given in arguments.get(name, [{}]):
                yield name, partial(member, study, **given)
    yield "report", partial(ask_report, study, out / "report.html")
    yield "patient", partial(write_report, study, out / "one.html", sample=study.samples[-1])
    chosen = View(sample=study.samples[-1], gate=next(iter(study.populations), ""))
    for page, view in product(PAGES.values(), (View(), chosen)):
        for tile in page.tiles:
            yield f"{page.name}/{tile.name}", partial(ask_tile, dashboard, tile, view)


def ask_report(study, file):
    try:
        write_report(study, file)
    except (CannotAnswer, InputError) as error:
        raise AssertionError("a refusal cost the whole report") from error
    assert 'class="failed"' not in file.read_text(encoding="utf-8"), "a section failed"


def ask_tile(dashboard, tile, view):
    shown = dashboard if isinstance(tile, FolderBlock) else dashboard.cohort(view)
    if isinstance(drawn := tile.render(shown, tile.own_view(view)), Chart):
        drawn.data()


@pytest.mark.parametrize("kind", STUDIES)
def test_every_question_ends_in_an_answer_or_a_refusal(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("gatescope.components.quantify.page.USUAL_METHODS", ("auto", "rffm"))
    STUDIES[kind](folder := tmp_path / "study")
    study, dashboard = Study.open(folder), OpenStudy(Request(folder), tmp_path, lambda step: None)
    failures = {}

    def ask_all(moment):
        (out := tmp_path / moment).mkdir()
        for name, ask in calls(study, dashboard, out):
            try:
                with suppress(CannotAnswer, InputError):
                    ask()
            except Exception:
                failures.setdefault(traceback.format_exc(-2, chain=False), f"{name}, {moment}")

    ask_all("at first")
    for name, steps in decisions(study, dashboard, tmp_path).items():
        before = dashboard.revision()
        for decide in steps:
            with suppress(CannotAnswer, InputError):
                decide()
        assert dashboard.revision() != before
        ask_all(f"after {name}")
    assert not failures, "\n".join(f"{asked}: {cause}" for cause, asked in failures.items())
