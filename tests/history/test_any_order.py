"""Decisions, undos, renames, replacements and edits of the sheet, in any order."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from gatescope.core import CannotAnswer, InputError, Study
from support.history import BATCHES, swap_files, write_batches, write_run

PLACES = st.integers(0, 4)  # Few, so that the rules meet on the same samples.
SPILL = np.array([[1, 0.4], [0.5, 1]])


def tables(study):
    return study.gates(medians=True), study.verdicts(), study.sheet(), study.history()


class AnyOrder(RuleBasedStateMachine):
    """The model knows each run by its seed, and each step as (kind, run, value)."""

    def __init__(self):
        super().__init__()
        self.top = Path(tempfile.mkdtemp())
        write_batches(self.top / "study")
        self.folder, self.study = self.top / "study", Study.open(self.top / "study")
        self.runs = {name: seed for seed, name in enumerate(BATCHES)}
        self.steps, self.done, self.undone, self.serial = [], [], [], 100

    def teardown(self):
        shutil.rmtree(self.top)

    def name(self, place):
        return list(self.runs)[place]

    def decide(self, kind, place, value, act):
        with suppress(CannotAnswer, InputError):
            act()
        if len(self.study.history()) > len(self.steps):
            self.done.append(len(self.steps))
            self.steps.append((kind, None if place is None else self.runs[self.name(place)], value))
            self.undone = []

    @rule(place=PLACES, low=st.sampled_from([2.5, 3.0, 4.0]))
    def move_gate(self, place, low):
        bounds = {"CD3": (low, 99)}
        self.decide(
            "gate", place, low, lambda: self.study.edit("T", self.name(place), bounds=bounds)
        )

    @rule(place=PLACES, arm=st.sampled_from("ab"))
    def type_in_sheet(self, place, arm):
        self.decide("sheet", place, arm, lambda: self.study.sheet(arm={self.name(place): arm}))

    @rule(place=PLACES)
    def reject(self, place):
        self.decide(
            "verdict", place, None, lambda: self.study.judge("B", self.name(place), "rejected")
        )

    @rule()
    def clean(self):
        self.decide("mask", 0, None, lambda: self.study.clean(samples=self.name(0), accept=True))

    @rule(imported=st.booleans())
    def choose_matrix(self, imported):
        chosen = {"imported": True} if imported else {"matrix": self.top / "matrix.csv"}
        self.decide(
            "matrix", None, not imported, lambda: self.study.compensation(accept=True, **chosen)
        )

    @rule()
    def normalise(self):
        self.decide("normalisation", None, None, lambda: self.study.normalise("batch", accept=True))

    @rule(redo=st.booleans())
    def undo(self, redo):
        source, target = (self.undone, self.done) if redo else (self.done, self.undone)
        assert bool(self.study.undo(redo=redo)) == bool(source)
        target += [source.pop()] if source else []

    @rule(place=PLACES)
    def rename(self, place):
        self.serial += 1
        old, new = self.name(place), f"run{self.serial}"
        (self.folder / f"{old}.fcs").rename(self.folder / f"{new}.fcs")
        self.runs = {new if name == old else name: run for name, run in self.runs.items()}

    @rule(place=PLACES)
    def swap(self, place):
        one, other = self.name(place), self.name(place + 1)
        swap_files(self.folder, one, other)
        self.runs |= {one: self.runs[other], other: self.runs[one]}

    @rule(place=PLACES)
    def run_again(self, place):
        self.serial += 1
        write_run(self.folder / f"{self.name(place)}.fcs", self.serial)
        self.runs[self.name(place)] = self.serial

    @rule(place=PLACES)
    def change_a_batch_in_the_file(self, place):
        sheet = pd.read_csv(self.folder / "samples.csv")
        sheet.loc[place, "batch"] = {"x": "y", "y": "x"}[sheet["batch"][place]]
        sheet.to_csv(self.folder / "samples.csv", index=False)

    @invariant()
    def tables_are_those_of_a_fresh_replay(self):
        copy = self.top / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.folder, copy, ignore=shutil.ignore_patterns("cache"))
        for found, fresh in zip(tables(self.study), tables(Study.open(copy)), strict=True):
            pd.testing.assert_frame_equal(found, fresh)

    @invariant()
    def each_decision_is_applied_or_listed_as_stale(self):
        gates, _, sheet, history = tables(self.study)
        assert list(history.index[~history["undone"]]) == sorted(self.done)
        standing = {self.steps[at][:2]: self.steps[at][2] for at in sorted(self.done)}
        for at in self.done:
            kind, run, _ = self.steps[at]
            if kind in ("gate", "sheet", "mask"):
                assert bool(history["stale"][at]) == (run not in self.runs.values())
        normalised = gates.filter(like="normalised median").notna().any(axis=1)
        if fits := [at for at in self.done if self.steps[at][0] == "normalisation"]:
            assert history["stale"][max(fits)] or normalised.any()
        else:
            assert not normalised.any()
        counts = gates.query("population == 'T'").set_index("sample")["count"]
        arms = sheet.set_index("sample").get("arm", {})
        for name, run in self.runs.items():
            assert arms.get(name, "") == standing.get(("sheet", run), "")
            events = flowio.FlowData(str(self.folder / f"{name}.fcs")).as_array()[:, :2]
            if standing.get(("matrix", None)):
                events = events @ np.linalg.inv(SPILL)
            inside = events[:, 0] >= standing.get(("gate", run), 1.5)
            if ("mask", run) in standing:
                for row in self.study.clean(samples=name).query("removed").itertuples():
                    inside[row.first_event : row.last_event + 1] = False
            assert counts[name] == inside.sum()


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=6, stateful_step_count=16)
