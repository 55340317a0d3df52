"""A person's decisions are never lost."""

import errno
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from gatescope.core import InputError, Study
from gatescope.core.editing.decisions import accept_node
from gatescope.core.store import cache
from gatescope.core.store.atomic import atomic_write
from gatescope.core.store.decisions import NOTE, VERDICT, Decision, DecisionFile
from gatescope.core.store.history import switch
from gatescope.core.store.location import open_store
from support.studies import notes_of, write_labels, write_sample, write_study

FORMAT_1 = Path(__file__).parent.parent / "fixtures" / "format-1"
ENTRY = (
    '{"format": 1, "decisions": [{"kind": "%s", "sample": "a", "population": "T", "value": %s}]}'
)
WRONG_SHAPES = [
    '{"format": 4, "decisions": []}',
    '{"format": 1, "decisions": {}}',
    '{"format": 1e999, "decisions": []}',
    ENTRY % ("node", "{}"),
    ENTRY % ("node", '{"events": "x", "content": "y", "path": []}'),
    ENTRY % ("note", '{"text": 5}'),
    ENTRY % ("verdict", "[1]"),
]
WRITER = """
import itertools, sys
from pathlib import Path
from gatescope.core.store.decisions import Decision, DecisionFile
for number in itertools.count():
    name = f"{sys.argv[2]}-{number}"
    DecisionFile(Path(sys.argv[1])).record([Decision("note", name, "T", {"text": "x" * 500})])
    print(name, flush=True)
"""


def note(sample):
    return Decision(NOTE, sample, "T", {"text": "seen"})


def reject(study, sample, gate):
    cohort = study._cohort()
    value = {"verdict": "rejected", "fingerprint": cohort.gating.fingerprint(sample, gate)}
    cohort.decisions.record([Decision(VERDICT, sample, gate, value)])


def test_writers_killed_at_random_lose_no_confirmed_decision(tmp_path):
    rng, confirmed = random.Random(0), []
    for turn in range(3):
        lines = [[sys.executable, "-c", WRITER, tmp_path / "d", f"{turn}{w}"] for w in "ab"]
        writers = [subprocess.Popen(line, stdout=subprocess.PIPE, text=True) for line in lines]
        confirmed += [writer.stdout.readline().strip() for writer in writers]
        for writer in writers:
            time.sleep(rng.uniform(0, 0.1))
            writer.kill()
            confirmed += writer.communicate()[0].split()
        assert set(confirmed) <= {d.sample for d in DecisionFile(tmp_path / "d").history()}


def test_threads_do_not_undo_each_other(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: DecisionFile(tmp_path / "d").record([note(str(n))]), range(20)))
    assert sorted(int(d.sample) for d in DecisionFile(tmp_path / "d").history()) == list(range(20))


@pytest.mark.parametrize("failing_write", [0, 1])
def test_a_full_disk_refuses_the_new_decision_and_keeps_the_old(
    tmp_path, monkeypatch, failing_write
):
    decisions = DecisionFile(tmp_path / "d")
    decisions.record([note("a")])
    writes = iter(range(9))

    def fill(descriptor):
        if next(writes) == failing_write:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill)
    with pytest.raises(InputError, match="No space left"):
        decisions.record([note("b")])
    assert [d.sample for d in decisions.history()] == ["a"]
    assert not list(tmp_path.rglob("*.partial"))


def test_work_resumes_from_the_finished_samples_after_the_disk_was_full(tmp_path, monkeypatch):
    write_study(tmp_path / "a")
    write_study(tmp_path / "b")
    room = iter(range(3))  # for the probes and two samples

    @contextmanager
    def fill(path, **options):
        with atomic_write(path, **options) as stream:
            if next(room, None) is None:
                stream.write(b"half a file")
                raise OSError(errno.ENOSPC, "No space left on device")
            yield stream

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Free some disk space"):
        patch.setattr(cache, "atomic_write", fill)
        Study.open(tmp_path / "a").distances()
    steps = []
    assert (
        Study.open(tmp_path / "a", progress=steps.append)
        .distances()
        .equals(Study.open(tmp_path / "b").distances())
    )
    assert {step.sample for step in steps if "gating" in step.stage} == {"S3"}


@pytest.mark.parametrize(
    "text", ["", '{"format": 1, "decisions": [{"kin', '{"format": 2}', "[]", *WRONG_SHAPES]
)
def test_a_damaged_or_newer_file_is_never_overwritten(tmp_path, text):
    store = open_store(tmp_path)
    decisions = store.decisions
    decisions.record([note("a")])
    decisions.path.write_text(text)
    for change in (lambda: decisions.record([note("b")]), lambda: switch(store)):
        with pytest.raises(InputError, match=r"decisions\.json"):
            change()
    assert decisions.path.read_text() == text


def test_decisions_follow_a_copied_folder_and_a_sample_whose_name_grows(tmp_path):
    truth = write_study(tmp_path / "a" / "day1")
    reject(Study.open(tmp_path / "a"), "S1", "T")
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    write_sample(tmp_path / "b" / "day2" / "S1.fcs", truth["S2"][0])
    study = Study.open(tmp_path / "b")
    assert study._cohort().gating.rejected == {("day1/S1", "T")}
    (tmp_path / "b").chmod(0o555)
    assert Study.open(tmp_path / "b")._cohort().gating.rejected == {("day1/S1", "T")}
    (tmp_path / "b").chmod(0o755)


def test_a_rejected_gate_leaves_the_pooled_curve_until_it_is_redrawn(tmp_path):
    labels = write_study(tmp_path)["S1"][1]
    write_labels(tmp_path / "S1.labels.csv", np.where(labels == "B", "T", labels))
    study = Study.open(tmp_path)
    spoilt = study.bandwidth().query("sample == ''")["delta_min"].max()
    reject(study, "S1", "T")
    assert study.bandwidth().query("sample == ''")["delta_min"].max() > 1.1 * spoilt
    write_labels(tmp_path / "S1.labels.csv", labels)
    assert not study._cohort().gating.rejected


def test_an_accepted_node_is_an_automatic_gate_while_the_events_are_the_same(tmp_path):
    events, labels = write_study(tmp_path, ungated=1)["S4"]
    study = Study.open(tmp_path)
    cohort = study._cohort()
    cohort.decisions.record([accept_node(cohort, "S4", "T", labels == "T")])
    row = study.gates().query("sample == 'S4'").squeeze()
    assert (row["population"], row["count"], row["automatic"]) == ("T", sum(labels == "T"), True)
    assert "S4" in set(study.distances()["sample"]) - set(study.bandwidth()["sample"])
    write_sample(tmp_path / "S4.fcs", events[::-1])
    assert "S4" not in set(study.gates()["sample"])
    assert "kept, but not used" in notes_of(study, "skipped")


def test_a_study_of_format_1_opens_whole(tmp_path):
    """The fixture is simulated, and stands for what users have stored: never write it again."""
    shutil.copytree(FORMAT_1, tmp_path / "old")
    study = Study.open(tmp_path / "old" / "study", store=tmp_path / "old" / "store", strict=True)
    assert (study.sigma, study.markers) == (0.3, ["CD3", "CD19"])
    assert study._cohort().pipeline.space.scalings[0].transform == "none"
    assert study.verdicts().drop(columns="time").to_numpy().tolist() == [
        ["S1", "T", "rejected", False, "Trop large, à revoir"],
        ["S2", "B", "accepted", False, ""],
    ]
    assert study.gates().query("automatic")[
        ["sample", "population", "count"]
    ].to_numpy().tolist() == [["S3", "T", 20]]
    assert (tmp_path / "old/store/gatescope.toml").read_bytes() == (
        FORMAT_1 / "store/gatescope.toml"
    ).read_bytes()
