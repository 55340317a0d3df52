"""What a tile says that it needs is what it is drawn from."""

from contextlib import suppress
from functools import partial

import pytest

from gatescope.components.page import FolderBlock, View
from gatescope.components.readiness import attempt
from gatescope.components.shell.analysis import analyse
from gatescope.components.shell.menu import PAGES
from gatescope.components.shell.tiles import draw_tile
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer
from gatescope.core.cohort.loading.folder import Request
from support.studies import write_study

VIEWS = ({}, {"sample": "S2", "gate": "T", "sigma": "0.777", "measure": "median CD3"})


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_once_its_needs_are_computed_a_tile_lacks_nothing(tmp_path, page, monkeypatch):
    monkeypatch.setattr("gatescope.components.quantify.page.USUAL_METHODS", ("average",))
    write_study(tmp_path, samples=4, ungated=1, events=200)
    lacking = {}
    for view in VIEWS:
        tiles = [tile for tile in page.tiles if not isinstance(tile, FolderBlock)]
        # Those that need least go first, so that they do not live off the others' results.
        for tile in sorted(tiles, key=lambda tile: len(tile.needs)):
            own = tile.own_view(view)
            job = OpenStudy(Request(tmp_path), tmp_path, lambda progress: None)
            tile.prepare(job.cohort(own), own)
            cohort = OpenStudy(Request(tmp_path), tmp_path).cohort(own)
            with suppress(CannotAnswer):
                if missing := attempt(partial(tile.render, cohort, own)).missing:
                    lacking[tile.name] = missing.stage
    assert lacking == {}


def test_after_cancel_the_finished_samples_are_shown_and_said_to_be_a_part(tmp_path, queue):
    write_study(tmp_path, samples=3, events=200)
    job = OpenStudy(Request(tmp_path), tmp_path, lambda progress: None)
    assert job.cohort(View()).only(["S1", "S3"]).samples
    server, page = OpenStudy(Request(tmp_path), tmp_path), PAGES["overview"]
    queue.stop("Cancelled.")
    drawn = draw_tile(queue, server, page, page.tile("strips"), View(), fresh=True)
    assert drawn.state == "partial" and drawn.content.data()["sample"].tolist() == ["S1", "S3"]
    assert "2 of 3 samples" in str(drawn.message) and "Resume" in str(drawn.message)
    assert not queue.requests()


def test_a_result_that_is_lost_after_its_needs_were_met_is_computed_again(
    tmp_path, queue, monkeypatch
):
    monkeypatch.setattr(queue, "plan", lambda unasked: None)
    write_study(tmp_path, samples=1, events=200)
    request, page = Request(tmp_path), PAGES["samples"]

    def draw():
        drawn = draw_tile(
            queue, OpenStudy(request, tmp_path), page, page.tile("events"), View(), fresh=True
        )
        return drawn.state

    OpenStudy(request, tmp_path, lambda progress: None).cohort(View()).pipeline.keep_scaling()
    assert draw() == "ready"
    next(tmp_path.glob(".gatescope/cache/*/*.gated/*")).write_bytes(b"damaged")
    for _ in range(2):  # The first round looks at its needs, and the second draws it.
        if draw() == "waiting":
            analyse(lambda progress: None, queue)
    assert draw() == "ready"
