"""What a tile says that it needs is what it is drawn from."""

from contextlib import suppress
from functools import partial

import pytest

from gatescope.components.page import FolderBlock
from gatescope.components.pages import PAGES
from gatescope.components.readiness import attempt
from gatescope.components.workbench import OpenStudy
from gatescope.core import CannotAnswer
from gatescope.core.study.loading.folder import Request
from support.studies import write_study

VIEWS = ({}, {"sample": "S2", "gate": "T", "sigma": "0.777", "measure": "median CD3"})


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_once_its_needs_are_computed_a_tile_lacks_nothing(tmp_path, page, monkeypatch):
    monkeypatch.setattr("gatescope.components.pages.proportions.USUAL_METHODS", ("average",))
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
