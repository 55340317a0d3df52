import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public cohorts, workspaces and FCS files that GATESCOPE_DATA names."""
    folder = os.environ.get("GATESCOPE_DATA")
    if not folder:
        pytest.skip("GATESCOPE_DATA does not name the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    """Chromium, for `support.dashboard.visiting`."""
    from support.dashboard import chromium, find_chromium

    if not find_chromium():
        pytest.skip("no Chromium on the PATH, and GATESCOPE_CHROMIUM names none")
    # A page of a test closes before optimising its scripts has paid off.
    with chromium("--js-flags=--no-turbofan --no-maglev --min-semi-space-size=64") as started:
        yield started


@pytest.fixture
def queue(tmp_path_factory):
    """An empty queue of the analysis, which no process works on."""
    from gatescope.components.jobs.queue import JobQueue

    queue = JobQueue(str(tmp_path_factory.mktemp("queue")))
    with queue.cache:
        yield queue


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GATESCOPE_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _small_map():
    """A map of cells in a tenth of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gatescope.core.discover.layout.ANCHORS", 200)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With GATESCOPE_NO_SKIPS, as in CI, only a test that needs a GPU may skip."""
    report = yield
    if (
        report.skipped
        and os.environ.get("GATESCOPE_NO_SKIPS")
        and not item.get_closest_marker("gpu")
    ):
        report.outcome = "failed"
    return report
