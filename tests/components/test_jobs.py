"""The background job: cancelled, killed, and outliving nothing."""

import itertools
import random
import time
from dataclasses import asdict

import pandas as pd
import psutil

from gatescope.components.analysis import analyse
from gatescope.components.jobs.queue import Status
from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.study.loading.folder import Request
from support.client import Client
from support.dashboard import serving
from support.studies import write_study


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def working(client):
    """The job's process, once it works on a sample."""

    def started():
        client.plot("distances/heatmap")
        status = client.poll()
        return status["sample"] and status["pid"]

    return psutil.Process(until(started))


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def cached(folder):
    return {
        path: path.stat().st_mtime_ns for path in folder.glob(".gatescope/cache/*/embed*/*.npz")
    }


def test_cancelled_and_killed_at_random_the_work_resumes_and_no_verdict_is_lost(tmp_path):
    folder, rng = tmp_path / "study", random.Random(0)
    write_study(folder, samples=12, events=8000)
    with serving(folder) as server:
        job = working(Client(server))
        reloaded = Client(server)  # as after a reload: it did not start the job
        reloaded.press("overview", "cancel")
        assert has_ended(job) and "cancelled" in reloaded.poll()["stopped"]

        reloaded.press("overview", "resume")
        job = working(reloaded)
        until(lambda: cached(folder))
        time.sleep(rng.uniform(0, 0.1))
        job.kill()
        assert "unexpectedly" in until(lambda: reloaded.poll()["stopped"])
        finished = cached(folder)

        reloaded.press("overview", "resume")
        job, confirmed = working(reloaded), set()
        for number, gate in itertools.islice(
            itertools.product(range(1, 9), "TB"), rng.randint(3, 9)
        ):
            if reloaded.press("review", "note", [f"S{number}", gate, "seen"]).get("message"):
                confirmed.add((f"S{number}", gate))
        others = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        until(lambda: all(map(has_ended, [job, *others])), seconds=20)

    with serving(folder) as server:
        client = Client(server)
        until(lambda: client.poll() and client.plot("distances/all"))
    assert finished.items() <= cached(folder).items()
    study = Study.open(folder)
    assert confirmed and confirmed == set(
        study.verdicts().set_index(["sample", "population"]).index
    )
    pd.testing.assert_frame_equal(
        study.distances(), Study.open(folder, store=tmp_path / "new").distances()
    )


def test_a_mistake_in_the_settings_does_not_pass_for_a_crash(tmp_path):
    write_study(tmp_path, events=200)
    study = OpenStudy(Request(tmp_path), tmp_path)
    (tmp_path / "gatescope.toml").write_text("sigma = = 1")
    analyse(asdict(study.request), tmp_path, idle_seconds=0)
    assert study.queue.read().status == Status()
