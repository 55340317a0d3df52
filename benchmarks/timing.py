"""Timing and reporting that the benchmarks share."""

import platform
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from gatescope.core.threads import thread_count


def best_time(work: Callable[[], object], *, repeats: int = 3) -> float:
    """The shortest of several runs, in seconds. The first run pays for any compiling."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def hardware() -> str:
    """The processor and the number of threads in use."""
    name, listing = platform.processor() or platform.machine(), Path("/proc/cpuinfo")
    if listing.exists():
        lines = listing.read_text(encoding="utf-8").splitlines()
        name = next((line.split(":")[1].strip() for line in lines if "model name" in line), name)
    return f"{name}, threads: {thread_count()}"


def verdict(met: bool) -> str:
    return "met" if met else "missed"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row as soon as it is known."""
    print("| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
