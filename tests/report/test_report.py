import hashlib
import json
import shutil

import lxml.html
import numpy as np
import pytest

from gatescope.components import write_report
from gatescope.components.report import report_html
from gatescope.core import Study, write_demo
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.editing.decisions import accept_node
from gatescope.core.errors import InputError
from gatescope.core.review.judging import give_verdict, write_note
from support.studies import range_gates, write_labels, write_sample, write_study

MARKUP = "</script><img src=x>'\"<!--{{7*7}}"


def cohort_of(folder, **options):
    return Cohort.of(StudyFolder(Request(folder, options=options)).snapshot())


def parsed(cohort):
    return lxml.html.fromstring(report_html(cohort))


def text(page, section):
    return " ".join(page.get_element_by_id(section).text_content().split())


def rows(page, section):
    found = page.get_element_by_id(section).iter("tr")
    return [[cell.text_content() for cell in row] for row in found]


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """S2's T and B are swapped, S7 has no gates, and NK has markup for a name."""
    folder = tmp_path_factory.mktemp("study")
    truth = write_study(folder, samples=6, ungated=1, events=400)
    for name in list(truth)[:6]:
        names = {"NK": '"' + MARKUP.replace('"', '""') + '"'}
        names |= {"T": "B", "B": "T"} if name == "S2" else {}
        write_labels(folder / f"{name}.labels.csv", [names.get(x, x) for x in truth[name][1]])
    (folder / "cut.fcs").write_bytes((folder / "S1.fcs").read_bytes()[:900])
    give_verdict(cohort_of(folder), "S2", "T", "rejected")
    write_note(cohort_of(folder), "S2", "T", MARKUP)
    cohort = cohort_of(folder)
    cohort.decisions.record([accept_node(cohort, "S7", "T", truth["S7"][1] == "T", count=1)])
    write_report(Study.open(folder, features=100), folder / "report.html")
    return folder, truth, lxml.html.parse(folder / "report.html").getroot()


def test_counts_and_proportions_are_the_planted_ones(reviewed):
    _, truth, page = reviewed
    titles, first, *_ = rows(page, "counts")
    count = int((truth["S1"][1] == "B").sum())
    assert first[titles.index("B, % of all events")] == f"{count} ({count / 400:.2%})"
    titles, estimated, *_ = rows(page, "proportions")
    share = float(estimated[titles.index("B")].partition("%")[0]) / 100
    assert estimated[0] == "S7" and share == pytest.approx(np.mean(truth["S7"][1] == "B"), abs=0.02)
    assert rows(page, "nodes")[1][:2] == ["S7", "T"]


def test_flagged_gates_come_with_evidence_and_verdicts(reviewed):
    page = reviewed[2]
    listed = {(row[0], row[1]): row[-1] for row in rows(page, "flagged")[1:]}
    assert listed == {("S2", "T"): "Rejected", ("S2", "B"): "None yet"}
    assert len(page.get_element_by_id("flagged").findall(".//figure")) == 4
    assert rows(page, "verdicts")[1][:4] == ["S2", "T", "Rejected", MARKUP]


def test_what_was_skipped_and_read_is_named_without_the_authors_paths(reviewed):
    folder, _, page = reviewed
    assert "cut.fcs" in text(page, "loaded") and str(folder) not in page.text_content()
    content = (folder / "S3.labels.csv").read_bytes()
    line = ["S3.labels.csv", f"{len(content):,}", hashlib.sha256(content).hexdigest()]
    assert line in rows(page, "again")
    assert "simulated" not in page.find(".//main").text_content().lower()


@pytest.mark.browser
def test_it_opens_offline_with_every_figure_and_names_stay_text(reviewed, browser):
    address = (reviewed[0] / "report.html").as_uri()
    with browser.new_context(offline=True) as context:
        page, requests, problems = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        page.wait_for_selector("body[data-state=drawn]", timeout=120_000)
        assert page.locator(".js-plotly-plot").count() == page.locator("figure").count() >= 9
        legend = page.locator("#map .legend").text_content()
        # A long name is wrapped at a space.
        assert MARKUP.replace(" ", "") in legend.replace(" ", "")
        assert page.locator("img").count() == 0 and page.locator("script").count() == 2
        assert page.evaluate("document.body.scrollWidth") == 960
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert problems == []


def test_the_pasted_settings_give_the_same_numbers_without_the_options(tmp_path):
    first, second = tmp_path / "a" / "study", tmp_path / "b" / "study"
    write_study(first, samples=0, ungated=4, events=200)
    gates = [("T", None, "FL1-A", 1.5, 9), ("B", None, "FL2-A", 1.5, 9)]
    range_gates(first / "rival.xml", gates[:1])
    range_gates(tmp_path / "outside.xml", gates)
    shutil.copytree(first, second)
    shutil.copy(tmp_path / "outside.xml", second)
    options = {"workspace": tmp_path / "outside.xml", "transform": "asinh:2", "features": 50}
    cohort_of(first, **options).pipeline.keep_scaling()  # with S4, so a new fit would differ
    cohort = cohort_of(first, **options, seed=3, exclude_samples=["S4"])
    before = parsed(cohort.without_markers(["CD56"]).at_sigma(0.3))
    (second / "gatescope.toml").write_text(before.find(".//pre").text, encoding="utf-8")
    after = parsed(cohort_of(second))

    def figures(page):
        return [json.loads(plot.get("data-figure")) for plot in page.find_class("plot")]

    assert figures(before) == figures(after) and len(figures(after)) >= 4
    assert before.find(".//main").text_content() == after.find(".//main").text_content()


def test_a_section_that_cannot_answer_says_why(tmp_path):
    write_study(tmp_path, samples=0, ungated=1, events=100)
    page = parsed(cohort_of(tmp_path))
    for name in ("flagged", "proportions", "counts", "bandwidth", "map", "distances"):
        (reason,) = page.get_element_by_id(name).find_class("unanswered")
        assert "gate" in reason.text
    assert "S1.fcs" in text(page, "again")


def test_a_section_that_fails_costs_no_other(tmp_path, monkeypatch):
    write_study(tmp_path, samples=1, events=100)
    monkeypatch.setattr("gatescope.components.cleaning.page.stretches_table", lambda cohort: [][0])
    page = parsed(cohort_of(tmp_path, features=20))
    (failed,) = page.find_class("failed")
    assert "IndexError" in failed.text and failed.getparent().get("id") == "runs"
    assert rows(page, "counts")[1][0] == "S1"


def test_rare_cells_come_with_their_calls_and_limits(tmp_path):
    truth = write_study(tmp_path, samples=3, events=400)
    for name, kept in {"few": 30, "none": 3}.items():
        events, labels = truth["S1"]
        dropped = np.flatnonzero(labels == "NK")[kept:]
        write_sample(tmp_path / f"{name}.fcs", np.delete(events, dropped, axis=0))
    titles, *found = rows(parsed(cohort_of(tmp_path, features=20)), "presence")
    calls = {row[0]: row[titles.index("NK")].partition("\n")[0] for row in found}
    assert calls["few"] == "present but too few to quantify: 30"
    assert calls["none"] == "not detected: 3"


def test_simulated_data_is_called_so_at_the_top_and_at_every_figure(tmp_path):
    page = parsed(cohort_of(write_demo(tmp_path, samples=2, events=500), features=20))
    captions = [caption.text for caption in page.iter("figcaption")]
    assert "simulated" in page.find(".//header").text_content()
    assert captions and all(caption.startswith("Simulated data.") for caption in captions)


def test_the_report_replaces_no_input_file(tmp_path):
    write_study(tmp_path, samples=1, events=100)
    with pytest.raises(InputError, match="no HTML file"):
        write_report(Study.open(tmp_path), tmp_path / "S1.fcs")
