"""Starting the dashboard again, and on other computers."""

import re
import socket
import sys
from importlib import metadata

import pytest

from gatescope.components.shell.server import import_dash
from gatescope.core import InputError
from support.client import Client
from support.dashboard import serving, visiting
from support.studies import write_study

# Windows gives Python the registry's types, and some programs register scripts as plain text.
AS_ON_WINDOWS = """
import mimetypes, sys
for extension in (".js", ".css"):
    mimetypes.add_type("text/plain", extension)
from gatescope.cli import main
main(["serve", *sys.argv[1:]])
"""


def test_an_old_tab_says_what_happened_and_the_earlier_study_is_listed(tmp_path, browser):
    for name in ("first", "second"):
        write_study(tmp_path / name, samples=1, events=100)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    windows = (sys.executable, "-c", AS_ON_WINDOWS)
    with (
        serving(tmp_path / "first", port=port, command=windows) as server,
        visiting(browser, server) as tab,
    ):
        earlier = Client(server)
        assert re.search(r"/react@19\.", tab.open("setup").page.content()) and not tab.problems
        dialog = tab.page.locator("#lost")
        server.process.terminate()
        server.process.wait()
        dialog.get_by_text("does not answer").wait_for()
        with serving(tmp_path / "second", port=port) as server:
            dialog.get_by_text("its address has changed").wait_for()
            tab.context.request.get(server.address)  # as the tab that gatescope opens does
            dialog.get_by_text("perhaps on another study").wait_for()
            earlier.cookie = Client(server).cookie
            note = {"sample": "S1", "gate": "T", "note": "meant for the first", "replaces": ""}
            assert earlier.press("review", "note", note) == {"lost": "restarted"}
            assert not list((tmp_path / "second").glob(".gatescope/decisions/*.json"))

            dialog.get_by_text("Reload", exact=True).click()
            tab.page.locator("header", has_text="second").wait_for()
            tab.problems.clear()  # the requests that found no server
            recent = tab.settle().page.locator("table", has_text="Recent studies")
            recent.locator("tr", has_text="first").get_by_role("button", name="Open").click()
            tab.page.locator("header", has_text="first").wait_for()
            tab.page.goto("about:blank")


def test_a_dash_without_react_19_is_refused(monkeypatch):
    files = [file for file in metadata.files("dash") if "react@19" not in file.name]
    monkeypatch.setattr(metadata, "files", lambda name: files)
    monkeypatch.delitem(sys.modules, "dash", raising=False)
    with pytest.raises(InputError, match="React 19"):
        import_dash()
