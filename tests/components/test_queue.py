"""The job's order of work, and its queue on a system that locks open files."""

import os
import threading
from collections import Counter
from pathlib import Path

import pytest

from gatescope.components.jobs.queue import JobQueue, JobRequest, Priority, Status
from gatescope.components.jobs.worker import Worker
from gatescope.core.study.results import Progress


def tile(name, page, position=0, priority=Priority.OPEN_PAGE, stage=""):
    return JobRequest(name, {"name": name}, priority, page, position, stage)


def action(name, priority=Priority.ACTION):
    return JobRequest(name, {"name": name}, priority)


def add(queue, *requests, fresh=True):
    with queue.open() as state:
        for request in requests:
            state.add(request, fresh=fresh)
        return [request.key for request in state.requests]


def test_presses_come_first_then_the_open_page_from_the_top_then_the_rest(tmp_path):
    queue = JobQueue(tmp_path)
    slow = tile("slow", "tree", 0, Priority.REST_OF_OPEN_PAGE)
    add(queue, tile("closed", "map"), tile("lower", "tree", 2), slow, tile("upper", "tree", 1))
    assert add(queue) == ["upper", "lower", "slow", "closed"]
    order = add(queue, action("report", Priority.LONG_ACTION), action("edit"), action("download"))
    assert order[:3] == ["edit", "download", "report"]
    # A browser that only asks again moves nothing; a user who goes back to a page does.
    assert add(queue, tile("closed", "map"), fresh=False) == order
    assert add(queue, tile("closed", "map"))[:4] == ["edit", "download", "closed", "report"]
    assert add(queue, tile("next sample", "map"))[2:4] == ["next sample", "report"]


def work_through(tmp_path, first, interruption, *, checkpoint):
    """The steps done when a request arrives during the first of another's two steps."""
    queue, steps = JobQueue(tmp_path), []

    def run(work):
        for step in "12":
            steps.append(work["name"] + step)
            if len(steps) == 1:
                add(queue, interruption)
            worker.report(Progress(work["name"] + step, checkpoint=checkpoint))
        return {}

    add(queue, *filter(None, [first]))
    unasked = iter([] if first else [{"name": "a"}])
    worker = Worker(queue, run, lambda: unasked)
    worker.work(idle_seconds=0)
    assert not queue.read().busy and interruption.key in queue.read().answers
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
    tmp_path, first, interruption, checkpoint, steps
):
    assert work_through(tmp_path, first, interruption, checkpoint=checkpoint) == steps


def test_one_job_starts_and_only_when_there_is_work(tmp_path):
    queue, launched = JobQueue(tmp_path), []

    def launch():
        launched.append(os.getpid())
        return os.getpid()

    queue.start(launch)
    assert not launched
    add(queue, action("a"))
    queue.start(launch)
    JobQueue(tmp_path).start(launch)
    assert len(launched) == 1


@pytest.mark.parametrize(("idle", "stopped"), [(True, False), (False, True)])
def test_a_job_that_dies_has_crashed_unless_it_was_idle(tmp_path, idle, stopped):
    with JobQueue(tmp_path).open() as state:
        state.status = Status(os.getpid(), born=1.0, idle=idle)  # an earlier owner of this number
    assert bool(JobQueue(tmp_path).read().status.stopped) == stopped


def test_no_file_is_replaced_or_deleted_while_it_is_read_as_windows_demands(tmp_path, monkeypatch):
    reading, clashes, read_bytes = Counter(), [], Path.read_bytes

    def slow_read(path):
        reading[path] += 1
        try:
            threading.Event().wait(0.002)
            return read_bytes(path)
        finally:
            reading[path] -= 1

    def as_on_windows(change):
        def checked(*paths, **options):
            clashes.extend(path for path in paths if reading[path])
            return change(*paths, **options)

        return checked

    monkeypatch.setattr(Path, "read_bytes", slow_read)
    monkeypatch.setattr(Path, "replace", as_on_windows(Path.replace))
    monkeypatch.setattr(Path, "unlink", as_on_windows(Path.unlink))
    names = [f"request {number}" for number in range(30)]
    add(JobQueue(tmp_path), *map(action, names))
    job = threading.Thread(target=Worker(JobQueue(tmp_path), dict, list).work, args=(0,))
    job.start()
    while job.is_alive():
        JobQueue(tmp_path).read()
        job.join(0.002)
    assert not clashes and list(JobQueue(tmp_path).read().answers) == names
