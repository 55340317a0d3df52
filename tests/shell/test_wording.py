"""The library names a setting; the command line words it as a flag, and a page as a control."""

import ast
import re
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.cli.options import with_flags
from gatescope.components.wording import on_screen
from gatescope.core import CannotAnswer, InputError, Study
from support.studies import write_study

CORE = Path(__file__).parents[2] / "core"


@pytest.mark.parametrize(
    ("asked", "flag", "shown"),
    [
        ({"by": "arm", "pair": "arm"}, "--pair: arm", "“Pair by”: arm is the column that is"),
        ({"by": "arm", "levels": "a"}, "--levels: one", "“Groups”: one group is named."),
        ({"by": "patient"}, "(--patient none)", "for a patient (“Patient: none”)"),
    ],
)
def test_a_refused_comparison_names_the_flag_or_the_control(tmp_path, asked, flag, shown):
    write_study(tmp_path, samples=4, events=50)
    (tmp_path / "samples.csv").write_text("sample,arm,patient\nS1,a,p\nS2,a,p\nS3,b,q\nS4,b,q\n")
    with pytest.raises((InputError, CannotAnswer)) as refused:
        Study.open(tmp_path).compare(**asked)
    assert shown in on_screen(refused.value) and "--" not in str(refused.value)
    options = [f"--{name}={value}" for name, value in asked.items()]
    assert flag in CliRunner().invoke(gatescope, ["compare", str(tmp_path), *options]).stderr


def test_a_users_text_is_left_as_it_is():
    error = InputError("`markers`", "'CD8 (--) `dim`' is unknown", "Choose from CD3.")
    assert on_screen(error) == "“Markers”: 'CD8 (--) `dim`' is unknown. Choose from CD3."


def test_the_library_names_no_flag_and_only_settings_that_a_command_has():
    texts = []
    for path in CORE.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        constants = (n for n in nodes if isinstance(n, ast.Constant) and id(n) not in docstrings)
        texts += [node.value for node in constants if isinstance(node.value, str)]
    flags = {flag for text in texts for flag in re.findall(r"--[a-z][a-z-]*", text)}
    assert flags == {"--python", "--query-gpu", "--format"}  # of uv and nvidia-smi
    named = {name for text in texts for name in re.findall(r"`([a-z_]+)[`=]", text)}
    with click.Context(gatescope):
        assert "levels" in named and not [n for n in named if "`" in with_flags(f"`{n}`")]
