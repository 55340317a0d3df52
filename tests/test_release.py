"""A program written against release 2348556 keeps working. Anything may be added to it.

The record is what `python -m support.interface` prints with that release installed.
"""

import json
from pathlib import Path

import pytest

from gatescope.core import Study
from support import interface

RELEASE = json.loads((Path(__file__).parent / "fixtures" / "release-2348556.json").read_bytes())


def broken_calls(old, new):
    """The parameters for which a call that fitted the signature `old` no longer means the same."""

    def parse(words):
        parts = [word.lstrip("*").partition("=") for word in words]
        return {name: default for name, _, default in parts}

    def positional(words):
        return list(parse(word for word in words if not word.startswith("*")))

    before, after = parse(old), parse(new)
    moved = [n for i, n in enumerate(positional(old)) if positional(new)[i : i + 1] != [n]]
    changed = [
        n for n, default in before.items() if n not in after or default not in ("", after[n])
    ]
    needed = [n for n, default in after.items() if not default and n not in before]
    return sorted({*moved, *changed, *needed})


def missing(old, new):
    lost = {name: [w for w in words if w not in new.get(name, ())] for name, words in old.items()}
    return {name: words for name, words in lost.items() if words or name not in new}


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (["a", "b=1", "*c=2"], []),
        (["a=0", "b=1", "c=2", "*d=3"], []),
        (["a", "b=1"], ["c"]),
        (["b=1", "a", "*c=2"], ["a", "b"]),
        (["a", "*b=1", "*c=2"], ["b"]),
        (["a", "b", "*c=5"], ["b", "c"]),
        (["a", "b=1", "*c=2", "*d"], ["d"]),
    ],
)
def test_only_incompatible_signatures_count_as_broken(new, broken):
    assert broken_calls(["a", "b=1", "*c=2"], new) == broken


def test_names_and_attributes_are_kept():
    assert missing(RELEASE["members"], interface.members()) == {}


def test_calls_still_fit():
    now = interface.signatures()
    assert set(RELEASE["signatures"]) <= set(now)
    broken = {name: broken_calls(old, now[name]) for name, old in RELEASE["signatures"].items()}
    assert {name: parameters for name, parameters in broken.items() if parameters} == {}


def test_commands_keep_their_flags_and_need_no_new_one():
    def split(commands, needed):
        return {
            name: [word for word in commands[name] if word.startswith("!") == needed]
            for name in RELEASE["commands"]
        }

    old, now = RELEASE["commands"], interface.commands()
    assert missing(split(old, False), split(now, False)) == {}
    assert missing(split(now, True), split(old, True)) == {}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return interface.small_study(tmp_path_factory.mktemp("release"))


def test_progress_still_names_its_stage_sample_and_fraction(study):
    steps = []
    Study.open(study, store=study.parent / "fresh", progress=steps.append).gates()
    assert any(step.stage and step.sample == "S1" and 0 <= step.fraction <= 1 for step in steps)


@pytest.mark.parametrize("command", RELEASE["columns"])
def test_tables_keep_their_columns_in_order(study, command):
    old, now = RELEASE["columns"][command], interface.columns(study, command)
    if "--medians" in command:  # The markers follow whatever `gates` has.
        now = [column for column in now if column in old]
    assert now[: len(old)] == old


def test_addresses_still_answer(study):
    assert missing(RELEASE["routes"], interface.routes(study)) == {}
