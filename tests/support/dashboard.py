"""A real server and a real browser, for the tests and benchmarks of the dashboard."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

SETTLED = """() => {
  const page = location.pathname.slice(1) || "overview";
  const tiles = [...document.querySelectorAll("[data-tile]")];
  const shown = (p) => !p.querySelector(".dash-graph") || p.querySelector(".main-svg");
  // Dash fetches the script of a grid or a control only when the first one is to be drawn.
  // Its element is removed when it has run.
  const loaded = !document.querySelector("script[data-webpack]");
  const filled = [...document.querySelectorAll(".grid")].every((g) => g.querySelector(".ag-root"));
  const pressing = () => gatescope.hasKeysWaiting() || gatescope.isSending();
  return loaded && filled && tiles.length > 0 && !pressing() && tiles.every((p) =>
    p.dataset.tile.startsWith(page + "/") && p.ariaBusy === "false" &&
    (p.dataset.state === "message" || (p.dataset.state === "ready" && shown(p)) ||
     (p.dataset.state === "waiting" && !p.querySelector(".spinner"))));
}"""


class Server:
    def __init__(self, process, address):
        self.process, self.address = process, address
        self.origin = "http://" + urlsplit(address).netloc


@contextmanager
def serving(*arguments, port=0, command=(sys.executable, "-m", "gatescope.cli", "serve"), **popen):
    """`gatescope serve` with these arguments, by default on a free port."""
    line = [*command, *map(str, arguments), "--port", str(port), "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            first = process.stdout.readline()
            assert "http://" in first, "the server did not start"
            yield Server(process, first.split()[-1])
        finally:
            process.terminate()


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return os.environ.get("GATESCOPE_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )


@contextmanager
def chromium(*more_flags):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=[*flags, *more_flags]
        )
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A browser tab on the dashboard. `problems` lists console errors and foreign requests."""

    def __init__(self, browser, server, **options):
        self.server, self.problems = server, []
        self.context = browser.new_context(viewport={"width": 1366, "height": 768}, **options)
        self.page = self.context.new_page()
        self.page.set_default_timeout(120_000)
        self.page.on("console", lambda m: m.type == "error" and self.problems.append(m.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("request", self._check_host)
        self.context.request.get(server.address)

    def _check_host(self, request):
        if not request.url.startswith((self.server.origin + "/", "data:", "blob:")):
            self.problems.append(f"request to {request.url}")

    def open(self, name, **view):
        self.page.goto(f"{self.server.origin}/{name}?{urlencode(view)}")
        return self.settle()

    def settle(self):
        """Wait until every tile shows its content, or says why it cannot."""
        for _ in range(2):
            self.page.wait_for_timeout(100)
            self.page.wait_for_function(SETTLED, polling=50)
        if "gatescope failed here" in (text := self.text()):
            self.problems.append(text[text.index("gatescope failed here") :][:300])
        return self

    def slow_down(self, milliseconds):
        """Delay every answer of the server."""
        session = self.context.new_cdp_session(self.page)
        speed = {"downloadThroughput": -1, "uploadThroughput": -1, "offline": False}
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", {"latency": milliseconds, **speed})
        return self

    def press(self, label):
        """Press the button whose text starts with `label`."""
        self.page.get_by_role("button", name=label).first.click()
        return self

    def click_at(self, locator, across, down):
        """Click in a figure, at shares of an element's width and height."""
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        place = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self.page.mouse.move(*place, steps=3)
        self.page.wait_for_timeout(150)  # Plotly looks for the point under the pointer this often.
        self.page.mouse.click(*place)
        return self.settle()

    def toast(self, text):
        self.page.locator("#toast.shown", has_text=text).wait_for()
        return self.settle()

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).first.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        return self.settle()

    def tile(self, name):
        return self.page.locator(f'[data-tile$="/{name}"]')

    def traces(self, name):
        return self.tile(name).locator(".js-plotly-plot").evaluate("plot => plot.data")

    def text(self):
        return self.page.locator("main").inner_text()

    @property
    def view(self):
        return self.page.evaluate("gatescope.view")


@contextmanager
def visiting(browser, server, **options):
    """A tab that must end without a console error or a request to another host."""
    tab = Tab(browser, server, **options)
    try:
        yield tab
        assert tab.problems == []
    finally:
        tab.context.close()
