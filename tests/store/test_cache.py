"""What the cache keeps, and for how long; and how often a slow folder is listed."""

import os
import time

import numpy as np
import pandas as pd
import pytest

from gatescope.components.workbench import OpenStudy
from gatescope.core import Study
from gatescope.core.cohort import Request
from gatescope.core.cohort.loading import discovery
from gatescope.core.store.cache import Cache, Entry
from gatescope.core.store.versions import code_version
from support.studies import write_study

DAY = 86400
SOURCE = {
    "errors.py": "",
    "cohort/loading/files.py": "from ... import errors\nfrom ..figures import nothing",
    "review/scores.py": "def score():\n    from ..cohort.loading import (\n        files,\n    )",
    "figures/paper.py": "from ..review import scores",
}


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4).T,
        np.arange(24, dtype=">i2").reshape(2, 3, 4)[:, ::2],
        np.zeros((0, 3), bool),
        np.array(1.5, np.float32),
        np.array(["γδ T", ""]),
    ],
)
def test_an_array_comes_back_as_it_was(tmp_path, array):
    (entry := Entry(tmp_path / "one")).save({"first": np.ones(3, np.uint8), "second": array})
    found = entry.load(["second"])
    assert list(found) == ["second"] and found["second"].flags.writeable
    np.testing.assert_array_equal(found["second"], array, strict=True)


@pytest.mark.parametrize(
    ("changed", "outdated"),
    [
        ("errors.py", {"cohort", "review", "figures"}),
        ("review/scores.py", {"review", "figures"}),
        ("figures/paper.py", {"figures"}),
    ],
)
def test_a_change_of_the_code_outdates_only_what_imports_it(tmp_path, changed, outdated):
    for library in ("old", "new"):
        for name, text in SOURCE.items():
            (path := tmp_path / library / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\nX = 1" * ((library, name) == ("new", changed)))
    assert outdated == {
        part
        for part in ("cohort", "review", "figures")
        if code_version(part, tmp_path / "old") != code_version(part, tmp_path / "new")
    }


def aged(entry, days):
    entry.save(np.zeros(1000, np.uint8))
    os.utime(entry.path, (time.time() - days * DAY,) * 2)
    return entry


def test_past_its_bound_the_cache_loses_what_was_not_used_for_longest(tmp_path):
    cache = Cache(tmp_path)
    entries = [aged(cache.entry("cohort.any", days), days) for days in (0, 2, 3, 4, 30)]
    others = [aged(Entry(tmp_path / f"v{days}" / "any" / "one"), days) for days in (0.5, 8)]
    entries[-1].load()
    cache.sweep(4500)
    assert [entry.exists() for entry in entries] == [True, True, False, False, True]
    assert [entry.exists() for entry in others] == [True, False]
    (tmp_path / ".swept").unlink()
    cache.sweep(0)
    assert [entry.exists() for entry in entries] == [True, False, False, False, True]


def test_the_dashboard_seldom_lists_a_slow_folder_and_a_program_always_does(tmp_path, monkeypatch):
    write_study(tmp_path)
    find, clock, listings = discovery.find_files, [1.0], []

    def slowly(folder):
        clock[0] += 1
        listings.append(folder)
        return find(folder)

    monkeypatch.setattr(discovery, "find_files", slowly)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    served, study = OpenStudy(Request(tmp_path), tmp_path), Study.open(tmp_path)
    listings.clear()
    for _ in range(1000):  # five minutes of polls
        clock[0] += 0.3
        before = served.revision()
    assert 10 < len(listings) < 20
    served.look_again()
    served.snapshot().save_settings({"seed": 5})
    assert before != (before := served.revision()), "a decision shows at once"
    (tmp_path / "S3.fcs").unlink()
    assert served.revision() == before and study.samples == ["S1", "S2"]
    clock[0] += 20
    assert served.revision() != before


def test_a_table_comes_back_as_it_was(tmp_path):
    table = pd.DataFrame(
        {
            "sample": ["S1", None],
            "share": [0.1, np.nan],
            "count": pd.array([3, None], "Int64"),
            "flagged": [True, False],
            "anything": pd.Series(["a", None], dtype=object),
        }
    )
    for one in (table, table[:0]):
        (entry := Entry(tmp_path / "one")).save(one)
        pd.testing.assert_frame_equal(entry.load(), one)
