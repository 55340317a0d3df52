"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.core import Study, write_demo

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def pages_with(language, word=""):
    found = [page for page in PAGES if any(word in block for block in blocks(page, language))]
    return pytest.mark.parametrize(
        "page", found, ids=lambda page: f"{page.parent.name}/{page.name}"
    )


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """A folder that holds a small demo, called FOLDER as in the manual."""
    folder = tmp_path_factory.mktemp("docs")
    write_demo(folder / "FOLDER", samples=7, events=1500)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield folder


@pages_with("sh", "gatescope ")
def test_commands_run(page, workplace):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in (line for line in lines if line.startswith("gatescope ")):
        name, *arguments = shlex.split(line.split(" > ")[0], comments=True)[1:]
        if name == "serve" or "--scheduler" in arguments:  # These wait; other tests run them.
            assert gatescope.commands[name].make_context(name, arguments).params
        else:
            result = CliRunner().invoke(gatescope, [name, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, f"{line}: {result.stderr}"


@pages_with("python")
def test_python_runs(page, workplace):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert len(names) > 1


@pages_with("toml")
def test_settings_load(page, workplace, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "gatescope.toml").write_text(block, encoding="utf-8")
        study = Study.open("FOLDER", store=tmp_path, strict=True)
        assert len(study.distances()) and not study.notes()["note"].str.contains("setting").any()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_to_files_and_headings(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
