"""The order of the analysis's work."""

import pytest

from gatescope.components.jobs.queue import JobRequest, Priority
from gatescope.components.jobs.worker import Worker
from gatescope.core.cohort.results import Progress


def tile(name, page, position=0, priority=Priority.OPEN_PAGE, stage=""):
    return JobRequest(name, {"name": name}, priority, page, position, stage)


def action(name, priority=Priority.ACTION):
    return JobRequest(name, {"name": name}, priority)


def add(queue, *requests, fresh=True):
    for request in requests:
        queue.add(request, fresh=fresh)
    return [request.key for request in queue.requests()]


def test_presses_come_first_then_the_open_page_from_the_top_then_the_rest(queue):
    slow = tile("slow", "tree", 0, Priority.REST_OF_OPEN_PAGE)
    add(queue, tile("closed", "map"), tile("lower", "tree", 2), slow, tile("upper", "tree", 1))
    assert add(queue) == ["upper", "lower", "slow", "closed"]
    order = add(queue, action("report", Priority.LONG_ACTION), action("edit"), action("download"))
    assert order[:3] == ["edit", "download", "report"]
    # A browser that only asks again moves nothing; a user who goes back to a page does.
    assert add(queue, tile("closed", "map"), fresh=False) == order
    assert add(queue, tile("closed", "map"))[:4] == ["edit", "download", "closed", "report"]
    assert add(queue, tile("next sample", "map"))[2:4] == ["next sample", "report"]


def work_through(queue, first, interruption, *, checkpoint):
    """The steps done when a request arrives during the first of another's two steps."""
    steps = []

    def run(work):
        for step in "12":
            steps.append(work["name"] + step)
            if len(steps) == 1:
                add(queue, interruption)
            worker.report(Progress(work["name"] + step, checkpoint=checkpoint))
        return {}

    add(queue, first or tile("a", "any", priority=Priority.UNASKED))
    worker = Worker(queue, run, lambda progress: None)
    worker.work()
    assert not queue.requests() and queue.answer(interruption.key)
    return " ".join(steps)


@pytest.mark.parametrize(
    ("first", "interruption", "checkpoint", "steps"),
    [
        (None, action("b"), False, "a1 b1 b2 a2"),
        (None, tile("b", "map"), True, "a1 b1 b2 a1 a2"),
        (tile("a", "tree"), action("b"), False, "a1 b1 b2 a2"),
        (tile("a", "tree"), tile("b", "map"), False, "a1 b1 b2 a2"),
        (tile("a", "tree"), tile("b", "tree", 1), True, "a1 a2 b1 b2"),
        (action("a", Priority.LONG_ACTION), tile("b", "map"), True, "a1 b1 b2 a2"),
        (action("a"), action("b"), True, "a1 a2 b1 b2"),
        (None, tile("b", "map", stage="a1"), False, "a1 a2 b1 b2"),
    ],
)
def test_what_is_urgent_cuts_in_and_no_unsaved_work_is_lost(
    queue, first, interruption, checkpoint, steps
):
    assert work_through(queue, first, interruption, checkpoint=checkpoint) == steps


def test_a_stop_answers_every_press_and_resuming_forgets_only_the_tiles_failures(queue):
    add(queue, action("edit"), tile("plot", "map"))
    queue.stop("Cancelled.")
    assert not queue.requests() and queue.stopped() == queue.answer("plot")["error"] == "Cancelled."
    queue.resume()
    assert not (queue.stopped() or queue.answer("plot"))
    assert queue.answer("edit")["error"] == "Cancelled."
