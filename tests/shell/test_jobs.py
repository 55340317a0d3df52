"""The background callback: shared between tabs, cancelled, killed, and outliving nothing."""

import itertools
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
from diskcache.core import MODE_PICKLE

from gatescope.components.jobs.process import JobProcess
from gatescope.components.shell.analysis import analyse
from gatescope.components.shell.callbacks import create_dashboard
from gatescope.components.workbench import Workbench
from gatescope.core import Study
from gatescope.core.cohort.loading.folder import Request
from support.client import Client
from support.dashboard import serving, visiting
from support.studies import write_study


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def job_of(server):
    [process] = psutil.Process(server.process.pid).children()
    return process


def working(client, server):
    """The analysis's process, once Dash's progress names a sample."""

    def started():
        client.plot("distances/heatmap")
        return client.analyse().get("sample")

    until(started)
    return job_of(server)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def cached(folder):
    return {
        path: path.stat().st_mtime_ns
        for path in folder.glob(".gatescope/cache/*/*.embedded/*.result")
    }


def test_cancelled_and_killed_at_random_the_work_resumes_and_no_verdict_is_lost(tmp_path):
    folder, rng = tmp_path / "study", random.Random(0)
    write_study(folder, samples=12, events=8000)
    with serving(folder) as server:
        job = working(Client(server), server)
        reloaded = Client(server)  # as after a reload: it did not start the job
        reloaded.analyse()
        reloaded.cancel()
        assert has_ended(job) and "cancelled" in reloaded.status()["stopped"]

        reloaded.press("overview", "resume")
        job = working(reloaded, server)
        until(lambda: cached(folder))
        time.sleep(rng.uniform(0, 0.1))
        job.kill()
        assert "unexpectedly" in until(lambda: reloaded.status()["stopped"])
        finished = cached(folder)

        reloaded.press("overview", "resume")
        job, confirmed = working(reloaded, server), set()
        for number, gate in itertools.islice(
            itertools.product(range(1, 9), "TB"), rng.randint(3, 9)
        ):
            note = {"sample": f"S{number}", "gate": gate, "note": "seen", "replaces": ""}
            if reloaded.press("review", "note", note).get("message"):
                confirmed.add((f"S{number}", gate))
        others = psutil.Process(server.process.pid).children(recursive=True)
        diskcache = Path(job.cmdline()[-2])
        server.process.kill()
        until(lambda: all(map(has_ended, [job, *others])), seconds=20)
        assert not diskcache.exists()

    with serving(folder) as server:
        client = Client(server)
        until(lambda: (client.analyse(), client.plot("distances/all"))[1])
    assert finished.items() <= cached(folder).items()
    study = Study.open(folder)
    assert confirmed and confirmed == set(
        study.verdicts().set_index(["sample", "population"]).index
    )
    pd.testing.assert_frame_equal(
        study.distances(), Study.open(folder, store=tmp_path / "new").distances()
    )


def test_the_analysis_is_a_background_callback_with_progress_and_cancel(tmp_path):
    with closing(JobProcess("json")) as job:
        bench = Workbench(Request(tmp_path), tmp_path, job.queue)
        app = create_dashboard(bench, job, token=None, host="127.0.0.1")
    [callback] = [one for one in app.callback_map.values() if one["background"]]
    assert callback["callback"].__wrapped__ is analyse
    assert callback["background"]["progress"] and callback["background"]["cancel"]


def test_a_fast_user_of_a_slow_server_reloads_cancels_in_a_second_tab_and_loses_no_press(
    tmp_path, browser
):
    write_study(tmp_path, samples=8, events=3000)
    with (
        serving(tmp_path) as server,
        visiting(browser, server) as first,
        visiting(browser, server) as second,
    ):
        # Held still, the work lasts however quick this computer is.
        (job := job_of(server)).suspend()
        for tab in (first, first, second):
            tab.slow_down(150).page.goto(f"{server.origin}/distances")
            tab.page.locator("#cancel").wait_for()
        first.press("Report").page.locator("#toast", has_text="Working on it").wait_for()
        second.page.locator("#cancel").dblclick()
        first.page.locator("#toast.error", has_text="cancelled").wait_for()
        for tab in (first, second):
            tab.page.locator('#job[data-state="stopped"]').wait_for()
        assert has_ended(job)

        job, files = job_of(server), []
        first.page.on("download", lambda file: files.append(file.suggested_filename))
        first.press("Resume").page.evaluate("""() => {
          for (const tile of ["heatmap", "all", "heatmap"]) gatescope.press("figure-data", tile);
        }""")
        until(lambda: first.page.wait_for_timeout(100) or len(files) == 3)
        assert sorted(Counter(files).values()) == [1, 2]
        for tab in (first, second):
            tab.page.locator('[data-tile$="/heatmap"][data-state="ready"]').wait_for()
        assert job_of(server) == job
        diskcache = Path(job.cmdline()[-2])
        with closing(sqlite3.connect(diskcache / "cache.db")) as rows:
            assert rows.execute("SELECT MAX(mode) FROM Cache").fetchone()[0] < MODE_PICKLE
    assert has_ended(job) and not diskcache.exists()


def test_a_mistake_in_the_settings_does_not_pass_for_a_crash(tmp_path, queue):
    write_study(tmp_path, events=200)
    bench = Workbench(Request(tmp_path), tmp_path, queue)
    (tmp_path / "gatescope.toml").write_text("sigma = = 1")
    bench.resume(bench.first)
    assert analyse(lambda progress: None, queue) == {"stopped": ""} and not queue.requests()
