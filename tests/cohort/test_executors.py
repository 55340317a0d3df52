"""Tasks here and on a real cluster."""

import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from gatescope.core.cohort import executors
from gatescope.core.cohort.executors import run_tasks
from gatescope.core.cohort.loading import probe
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import FcsData
from gatescope.core.simulate.demo import write_demo
from gatescope.core.study import Study
from gatescope.core.threads import thread_count
from support.cluster import echo, pid_once_released, refuse, running_cluster, wait_until


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.fill()
    return shared_cluster


def analyse(study):
    return [study.gates(), study.bandwidth(), study.distances(), study.tree("P02")]


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A simulated study, and its results from this process."""
    root = tmp_path_factory.mktemp("study")
    folder = write_demo(root / "demo", samples=6, events=4000, faults=False)
    return folder, analyse(Study.open(folder, store=root / "store"))


def assert_equal(tables, expected):
    for table, right in zip(tables, expected, strict=True):
        pd.testing.assert_frame_equal(table, right, check_exact=True)


def test_local_tasks_run_only_as_their_results_are_asked_for():
    ran = []
    results = run_tasks(ran.append, {"a": (1,), "b": (2,)}, scheduler=None)
    assert (next(results), ran) == (("a", None), [1])


def test_tasks_in_pairs_run_at_the_same_time(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    tasks, meeting = dict.fromkeys("abcd", (30,)), threading.Barrier(2)
    places = dict(run_tasks(meeting.wait, tasks, scheduler=None, in_pairs=True))
    assert list(places) == list(tasks) and sorted(places.values()) == [0, 0, 1, 1]
    threads = run_tasks(thread_count, dict.fromkeys("ab", ()), scheduler=None, in_pairs=True)
    assert dict(threads) == {"a": 2, "b": 2}


def test_arguments_arrive_as_they_are(cluster):
    tasks = {"like a task": ((len, "abc"), [(max, 1, 2)]), "none": (), "twin": ()}
    assert dict(run_tasks(echo, tasks, scheduler=cluster.address)) == tasks


def test_results_come_as_they_finish_from_two_other_processes(cluster, tmp_path):
    (tmp_path / "quick.go").touch()
    tasks = {name: (tmp_path / name,) for name in ("slow", "quick")}
    results = run_tasks(pid_once_released, tasks, scheduler=cluster.address)
    first = next(results)
    (tmp_path / "slow.go").touch()
    found = dict([first, *results])
    assert list(found) == ["quick", "slow"]
    assert len({os.getpid(), *found.values()}) == 3


def test_a_refusal_travels_back(cluster):
    with pytest.raises(InputError, match=r"P01\.fcs: is broken\. Mend it\."):
        list(run_tasks(refuse, {"P01": ("P01.fcs",)}, scheduler=cluster.address))


def test_a_worker_of_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(executors, "code_version", lambda: "0.0.1")
    with pytest.raises(InputError, match=r"this computer has 0\.0\.1"):
        list(run_tasks(echo, {"a": ()}, scheduler=cluster.address))


def test_a_study_on_the_cluster_equals_the_local_one(cluster, analysed, tmp_path, monkeypatch):
    folder, expected = analysed
    read, read_here = FcsData.read, []
    monkeypatch.setattr(probe, "_READ_WHOLE_VALUES", 0)
    monkeypatch.setattr(FcsData, "read", lambda *a: read_here.append(a) or read(*a))
    assert_equal(analyse(Study.open(folder, store=tmp_path, scheduler=cluster.address)), expected)
    # Only the few events that probe a file (odd channels, fingerprint, spillover), and those once.
    assert {stop - start for _, start, stop in read_here} == {16, 256, 512}
    assert len(read_here) == len({(source.path, *rows) for source, *rows in read_here})


def test_a_study_survives_a_worker_killed_halfway(cluster, analysed, tmp_path):
    def kill_one(progress):
        if progress.stage == "Embedding" and 0 < progress.fraction < 1 and not killed:
            killed.append(cluster.workers[0].pid)
            cluster.kill(killed[0])

    (folder, expected), killed = analysed, []
    study = Study.open(folder, store=tmp_path, scheduler=cluster.address, progress=kill_one)
    assert_equal(analyse(study), expected)
    assert killed


def test_a_task_that_was_running_on_a_killed_worker_runs_again(cluster, tmp_path):
    marker = tmp_path / "task"
    results = run_tasks(pid_once_released, {"task": (marker,)}, scheduler=cluster.address)
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(dict, results)
        first = int(wait_until(lambda: marker.exists() and marker.read_bytes(), "the task"))
        cluster.kill(first)
        marker.with_suffix(".go").touch()
        assert finished.result()["task"] not in (first, os.getpid())


def test_a_cluster_without_workers_or_that_ends_is_not_waited_for(tmp_path, monkeypatch):
    with running_cluster(tmp_path) as empty:
        monkeypatch.setattr(executors, "_POLL_SECONDS", 0.05)
        monkeypatch.setattr(executors, "_WORKER_SECONDS", 0.1)
        with pytest.raises(InputError, match="no workers"):
            list(run_tasks(echo, {"a": ()}, scheduler=empty.address))

        has_workers = executors._has_workers

        def end_the_scheduler(client):
            empty.scheduler.kill()
            return has_workers(client)

        monkeypatch.setattr(executors, "_WORKER_SECONDS", 60)
        monkeypatch.setattr(executors, "_CONNECT_SECONDS", 1.5)
        monkeypatch.setattr(executors, "_has_workers", end_the_scheduler)
        with pytest.raises(InputError, match="connection to the scheduler was lost"):
            list(run_tasks(echo, {"a": ()}, scheduler=empty.address))


@pytest.mark.parametrize("form", ["tcp://127.0.0.1:{}", "pigeon://127.0.0.1:{}", "127.0.0.1:x", ""])
def test_an_address_without_a_scheduler_is_refused(form, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = form.format(held.getsockname()[1])
        with pytest.raises(InputError, match="dask scheduler"):
            list(run_tasks(echo, {"a": ()}, scheduler=address))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install distributed"):
        list(run_tasks(echo, {"a": ()}, scheduler="tcp://127.0.0.1:8786"))
