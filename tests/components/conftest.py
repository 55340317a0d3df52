import pytest

from gatescope.components.jobs.queue import JobQueue


@pytest.fixture
def queue(tmp_path_factory):
    """An empty queue of the analysis, which no process works on."""
    queue = JobQueue(str(tmp_path_factory.mktemp("queue")))
    with queue.cache:
        yield queue
