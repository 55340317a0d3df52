"""A repeated control, with faults planted at known distances from its mean."""

import shutil

import numpy as np
import pytest

from gatescope.components.page import View
from gatescope.components.shifts.over_time import PAGE
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.shifts.westgard import broken_rules, sound_runs
from support.studies import range_gates, write_sample


@pytest.mark.parametrize(
    ("z", "last"),
    [
        ([0, 2.0], []),
        ([0, -2.1], ["1-2s"]),
        ([0, 3.1], ["1-2s", "1-3s"]),
        ([-2.1, -2.2], ["1-2s", "2-2s"]),
        ([2.1, 0, 2.2], ["1-2s"]),
        ([2.1, -2.2], ["1-2s", "R-4s"]),
        ([1.1] * 3, []),
        ([1.1] * 4, ["4-1s"]),
        ([1.1, 1.1, -1.1, 1.1], []),
        ([-0.2] * 9, []),
        ([-0.2] * 10, ["10x"]),
    ],
)
def test_each_rule_counts_at_the_run_that_completes_it(z, last):
    assert broken_rules(np.array(z))[-1] == last


def test_two_bad_runs_do_not_hide_each_other_and_sound_baselines_seldom_lose_one():
    runs = np.random.default_rng(0).normal(size=(300, 20))
    assert np.mean([not sound_runs(own).all() for own in runs]) < 0.05
    runs[0, [3, 11]] = 8
    assert np.flatnonzero(~sound_runs(runs[0])).tolist() == [3, 11]


POSITIVE = [100, 102, 98, 101, 99, 160, 100, 103, 97, 100, 101, 90]


@pytest.fixture
def folder(tmp_path):
    """The runs' names go against their dates, and their files give none."""
    rows = ["sample,Run date,control tube", "patient,01.03.2024,"]
    for day, count in enumerate([*POSITIVE, 150]):
        name = f"run{20 - day}" if day < len(POSITIVE) else "patient"
        events = np.random.default_rng(day).normal(0, 0.1, (200, 3))
        events[:count, 0] += 3
        write_sample(tmp_path / f"{name}.fcs", events)
        rows += [f"{name},{day + 13}.01.2024,QC"] * (name != "patient")
    (tmp_path / "samples.csv").write_text("\n".join(rows))
    (tmp_path / "gatescope.toml").write_text('transform = "none"')
    range_gates(tmp_path / "gates.xml", [("T", None, "FL1-A", 1.5, 9)])
    return tmp_path


def test_a_bad_run_widens_no_limits_whether_in_the_baseline_or_after_it(folder):
    study = Study.open(folder)
    table, sound = study.over_time(), np.delete(POSITIVE[:10], 5) / 2
    assert study.samples == ["patient"] and table["value"].tolist() == [n / 2 for n in POSITIVE]
    assert table[["mean", "sd"]].iloc[0].tolist() == pytest.approx(
        [sound.mean(), sound.std(ddof=1)]
    )
    assert table.query("status != 'in control'")["date"].tolist() == ["2024-01-18", "2024-01-24"]
    assert table.equals(study.over_time("control tube=QC", baseline="2024-01-22"))
    given = study.over_time(population="T", mean=50, sd=2)
    assert given["z"].tolist() == [(n / 2 - 50) / 2 for n in POSITIVE]
    assert given["status"].iloc[-1] == "warning" and not given["baseline"].any()
    chart = PAGE.tile("chart").render(study._cohort(), View())
    assert chart.data().equals(table) and "provisional" in chart.caption


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"baseline": 3}, "this baseline has 3"),
        ({"baseline": "01/02/2024"}, "no clear date"),
        ({"mean": 5}, "go together"),
        ({"date": "control tube"}, "holds no dates"),
        ({"control": "tube=QC"}, "Did you mean control tube=QC"),
    ],
)
def test_limits_that_cannot_be_had_are_refused(folder, asked, said):
    with pytest.raises((CannotAnswer, InputError), match=said):
        Study.open(folder).over_time(**asked)


@pytest.mark.parametrize("column", ["anchor", "control tube"])
def test_this_weeks_run_is_judged_by_those_of_the_reference_study(folder, tmp_path_factory, column):
    sheet = (folder / "samples.csv").read_text().replace("control tube", column)
    (folder / "samples.csv").write_text(sheet)
    together, week = Study.open(folder).over_time(), tmp_path_factory.mktemp("week")
    (folder / "run9.fcs").rename(week / "run9.fcs")
    (week / "samples.csv").write_text(f"sample,Run date,{column}\nrun9,2024-01-24,QC\n")
    write_sample(week / "new.fcs", np.random.default_rng(0).normal(size=(200, 3)))
    assert Study.open(week, reference_study=folder).over_time().equals(together)  # adapted gates
    shutil.copy(folder / "gates.xml", week)
    assert Study.open(week, reference_study=folder).over_time().equals(together)
