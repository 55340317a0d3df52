"""How fast the dashboard answers, beside a bare Dash app that returns the same figures ready-made.

Each step is a real key press in Chromium, timed until the last of its figures is painted. The
cohorts are simulated, with 29 gated samples.

Usage: ``python benchmarks/dashboard.py [EVENTS ...]``.
"""

import logging
import socket
import statistics
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dash import Dash, Input, Output, dcc, html
from timing import hardware, print_table, verdict
from waitress import create_server

from gatescope.core import write_demo

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.dashboard import Tab, chromium, serving

STEPS = 9
SLIDER = '[role="slider"][aria-label="Bandwidth σ"]'
CASES = [
    ("σ, heatmaps", "distances", {}, SLIDER, ["heatmap", "all"]),
    ("σ, map", "map", {}, SLIDER, ["map"]),
    ("σ, node proportions", "tree", {"estimates": "rffm-soft.others"}, SLIDER, ["tree"]),
    ("Next patient", "samples", {}, "main", ["events", "gating"]),
]
TIMER = """selectors => {
  const pressed = new Promise((done) => addEventListener("keydown", () => done(performance.now()),
    {once: true, capture: true}));
  const drawn = selectors.map((selector) => new Promise((done) =>
    document.querySelector(selector).once("plotly_afterplot", done)));
  window.timed = Promise.all([pressed, ...drawn]).then(([start]) => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))));
}"""
FIGURE = """({data, layout}) =>
  JSON.parse(JSON.stringify({data, layout}, (key, value) => key[0] === "_" ? undefined : value))"""


def timed_press(page: Any, focus: str, key: str, plots: list[str]) -> float:
    page.focus(focus)
    page.evaluate(TIMER, plots)
    page.keyboard.press(key)
    return page.evaluate("timed") / 1000


@contextmanager
def bare_dash(figures: list[list[dict[str, Any]]], widths: list[int]) -> Iterator[str]:
    """A page whose one callback returns the next step's figures."""
    app = Dash("bare")
    graphs = [dcc.Graph(id=f"g{n}", style={"width": width}) for n, width in enumerate(widths)]
    app.layout = html.Div(
        [
            html.Button("Next", id="next", n_clicks=0),
            html.Div(graphs, style={"display": "flex", "flexWrap": "wrap"}),
        ]
    )
    outputs = [Output(f"g{n}", "figure") for n in range(len(widths))]
    app.callback(outputs, Input("next", "n_clicks"))(lambda clicks: figures[clicks - 1])
    listener = socket.create_server(("127.0.0.1", 0))
    server = create_server(app.server, sockets=[listener])
    threading.Thread(target=server.run, daemon=True).start()
    yield f"http://127.0.0.1:{listener.getsockname()[1]}/"


def idle(tab: Tab) -> None:
    tab.settle().page.wait_for_timeout(2500)
    tab.page.wait_for_selector('#job[data-state="idle"]', state="attached")
    tab.page.wait_for_timeout(3000)


def measure(events: int, browser: Any) -> Iterator[list[str]]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving(write_demo(Path(scratch), events=events)) as server,
    ):
        tab = Tab(browser, server)
        tab.page.set_default_timeout(3600_000)
        for name, page, view, focus, tiles in CASES:
            idle(tab.open(page, **view))
            plots = [f'[data-tile="{page}/{tile}"] .js-plotly-plot' for tile in tiles]
            own, figures = [], []
            for _ in range(STEPS):
                own.append(timed_press(tab.page, focus, "ArrowRight", plots))
                figures.append([tab.settle().page.eval_on_selector(p, FIGURE) for p in plots])
            widths = [tab.page.eval_on_selector(plot, "p => p.clientWidth") for plot in plots]
            with bare_dash(figures, widths) as address:
                tab.page.goto(address)
                tab.page.wait_for_selector(".main-svg")
                tab.page.wait_for_timeout(1500)
                bare_plots = [f"#g{n} .js-plotly-plot" for n in range(len(plots))]
                bare = [timed_press(tab.page, "#next", "Enter", bare_plots) for _ in own]
            ours, theirs = statistics.median(own), statistics.median(bare)
            ratio = ours / theirs
            yield [
                name,
                f"{events:,}",
                f"{ours:.3f}",
                f"{theirs:.3f}",
                f"{ratio:.1f}×",
                verdict(ratio <= 3),
            ]
        tab.context.close()


def main() -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sizes = [int(size) for size in sys.argv[1:]] or [20_000, 2_000_000]
    print(f"{hardware()}. Medians of {STEPS} steps, each to a value not shown before.\n")
    header = ["Step", "Events a sample", "gatescope, s", "Bare Dash, s", "Ratio", "At most 3×"]
    with chromium() as browser:
        print_table(header, (row for events in sizes for row in measure(events, browser)))


if __name__ == "__main__":
    main()
