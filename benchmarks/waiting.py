"""How long a user waits: at the first start, and with many samples or many events.

python benchmarks/waiting.py [--beside CHECKOUT] [--only PART ...] [--folder DIR] [--size SHARE]

Every time is that of fresh processes, on the clock, with their processor time in brackets. The
studies are simulated. With --beside, another checkout of gatescope takes turns with this one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import scale
from many_samples import write_study as write_labelled
from timing import hardware, print_table

HERE = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(HERE / "tests"))
from support.dashboard import Tab, chromium, serving  # noqa: E402

STARTS = {"The very first start": "a", "A new study later": "b", "A study seen before": "b"}
SIGHTS = {"first page": "main h1", "first counts": "main .point", "first flags": ".notes .bad"}
LOAD = "import flowkit, glob, sys; flowkit.load_samples(glob.glob(sys.argv[1] + '/*.fcs'))"
Row = list[object]


@dataclass(frozen=True)
class Wait:
    seconds: float
    processor: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.processor:.1f})"


@dataclass(frozen=True)
class Checkout:
    """A copy of the source, and a folder of its own in which that is the package gatescope."""

    source: Path
    scratch: Path

    @classmethod
    def of(cls, source: Path, scratch: str) -> "Checkout":
        own = Path(tempfile.mkdtemp(dir=scratch))
        (own / "gatescope").symlink_to(source.resolve(), target_is_directory=True)
        return cls(source.resolve(), own)

    def environment(self, home: str = "home", **more: str) -> dict[str, str]:
        own = {"PYTHONPATH": str(self.scratch), "GATESCOPE_HOME": str(self.scratch / home)}
        return {**os.environ, **own, **more}

    def python(self, *arguments: object) -> str:
        line = [sys.executable, *map(str, arguments)]
        done = subprocess.run(line, env=self.environment(), capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(line)} failed in {self.source}:\n{done.stderr}")
        return done.stdout

    def timed(self, *arguments: object) -> Wait:
        began, used = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4])
        self.python(*arguments)
        return Wait(time.perf_counter() - began, sum(psutil.Process().cpu_times()[2:4]) - used)

    def commands(self, names: Sequence[str], folder: Path, *options: str) -> list[Wait]:
        """One after another, on a store that begins empty."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as store:
            given = folder, "--store", store, *options
            return [self.timed("-m", "gatescope.cli", name, *given) for name in names]

    def start(self, browser: Any, home: str) -> list[Wait]:
        """From the command to each of `SIGHTS` on the demo. The browser is open already."""
        environment = self.environment(home, NUMBA_CACHE_DIR=str(self.scratch / "kernels"))
        began, waits = time.perf_counter(), []
        with serving(env=environment) as server:
            tab, process = Tab(browser, server), psutil.Process(server.process.pid)
            tab.page.set_default_timeout(600_000)
            tab.page.goto(server.address)
            for selector in SIGHTS.values():
                tab.page.wait_for_selector(selector)
                used = sum(sum(one.cpu_times()[:4]) for one in (process, *process.children()))
                waits.append(Wait(time.perf_counter() - began, used))
            tab.context.close()
        return waits


def row(work: str, waits: Sequence[Any], text: Callable[[Any], str] = str) -> Row:
    ratio = [f"{waits[0].seconds / other.seconds:.2f}" for other in waits[1:]]
    return [work, *map(text, waits), *ratio]


def starts(checkouts: list[Checkout], root: Path, size: float) -> Iterator[Row]:
    with chromium() as browser:
        for case, home in STARTS.items():
            waits = [checkout.start(browser, home) for checkout in checkouts]
            for sight, *each in zip(SIGHTS, *waits, strict=True):
                yield row(f"{case}: {sight}", each)


def in_turn(
    checkouts: list[Checkout], title: str, names: list[str], folder: Path, *options: str
) -> Iterator[Row]:
    waits = [checkout.commands(names, folder, *options) for checkout in checkouts]
    for place, (name, *each) in enumerate(zip(names, *waits, strict=True)):
        yield row(f"{title}: {'then ' * bool(place)}{name}", each)
    sums = (Wait(sum(w.seconds for w in own), sum(w.processor for w in own)) for own in waits)
    yield row(f"{title}: all of these", list(sums))
    yield [f"{title}: FlowKit only loading the files", checkouts[0].timed("-c", LOAD, folder)]


def many(checkouts: list[Checkout], root: Path, size: float) -> Iterator[Row]:
    gated = max(round(190 * size), 5)  # Ten more have no gates.
    if not (folder := root / f"{gated} labelled").exists():
        write_labelled(folder, gated)
    title = f"{gated + 10} samples of 4,000 events"
    yield from in_turn(checkouts, title, ["check", "gates", "gates"], folder, "--transform", "none")


def large(checkouts: list[Checkout], root: Path, size: float) -> Iterator[Row]:
    folder = scale.study(root, 12, events := round(10**6 * size))
    title = f"12 samples of {events:,} events"
    yield from in_turn(checkouts, title, ["gates", "bandwidth", "check"], folder)


def changes(checkouts: list[Checkout], root: Path, size: float) -> Iterator[Row]:
    """Each checkout's own `page_speed.py`, since that draws the tiles without a server."""
    samples, tables = max(round(500 * size), 30), []
    for checkout in checkouts:
        script = checkout.source / "benchmarks" / "page_speed.py"
        lines = checkout.python(script, "--samples", samples).splitlines()
        header, *_, total = (line.strip("| ").split(" | ") for line in lines if line[:1] == "|")
        tables.append(dict(zip(header[1:], total[1:], strict=True)))
    for column in tables[0]:
        work = f"Pages of {samples} samples, processor seconds: {column.lower()}"
        yield [work, *(table.get(column, "") for table in tables)]


def events(checkouts: list[Checkout], root: Path, size: float) -> Iterator[Row]:
    """As `scale.py` measures it: without imports and compiling, for FlowKit too."""
    count = round(17_000_000 * size)
    tiny, folder = scale.study(root, 1, scale.TINY_EVENTS), scale.study(root, 1, count)
    costs = []
    for checkout in checkouts:
        there = checkout.source / "benchmarks" / "scale.py", checkout.environment()
        scale.measure(scale.one_sample, tiny, tiny, *there)  # Compiling takes memory, once.
        costs.append(scale.measure(scale.one_sample, folder, tiny, *there))
    peer = scale.measure(scale.flowkit_gates, folder, tiny)

    def text(cost: scale.Cost) -> str:
        share = cost.seconds / peer.seconds
        return f"{cost.seconds:.1f} s, {share:.2f} of FlowKit's; {cost.megabytes:,.0f} MB"

    yield row(f"{count:,} events: from the file to the tree", costs, text)
    yield [
        f"{count:,} events: FlowKit only gating",
        f"{peer.seconds:.1f} s; {peer.megabytes:,.0f} MB",
    ]


PARTS = {part.__name__: part for part in (starts, many, large, changes, events)}


def rows(checkouts: list[Checkout], parts: list[str], root: Path, size: float) -> Iterator[Row]:
    for checkout in checkouts:  # Python and numba compile what they lack.
        checkout.commands(["gates", "bandwidth", "check"], scale.study(root, 6, scale.TINY_EVENTS))
    for part in parts:
        yield from PARTS[part](checkouts, root, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="another clone's folder")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--folder", type=Path, help="keeps the simulated files for the next run")
    parser.add_argument("--size", type=float, default=1, help="under 1, to try it on small studies")
    options = parser.parse_args()
    if options.beside and not (options.beside / "benchmarks" / "scale.py").exists():
        parser.error(f"{options.beside} is no checkout of gatescope")
    print(f"Simulated studies. {hardware()}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        checkouts = [Checkout.of(source, scratch) for source in (HERE, options.beside) if source]
        header = ["Work", "This checkout", *["The other", "Ratio"] * bool(options.beside)]
        root = (options.folder or Path(scratch)).resolve()
        print_table(header, rows(checkouts, options.only, root, options.size))


if __name__ == "__main__":
    main()
