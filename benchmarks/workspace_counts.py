"""Agreement with the counts that public workspaces store, beside FlowKit's.

Run with GATESCOPE_DATA naming the folder of public data.
"""

import os
import warnings
from pathlib import Path

import flowkit

from gatescope.core.cytometry.gating import bind
from gatescope.core.formats.fcs import open_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace

Counts = dict[tuple[str, tuple[str, ...]], int]
WORKSPACES = (
    "infants/FlowJoWSP_OpenedCopy.wsp",
    "flowsom/gating.wsp",
    "labkey/advanced-*",
    "rglab/*.xml",
    "rglab/diva/*.xml",
)


def our_counts(path: Path) -> tuple[Counts, Counts]:
    """Our count and the stored one, for each gate that has one."""
    sources = {file.name: open_fcs(file)[0] for file in sorted(path.parent.glob("*.fcs"))}
    ours, stored = {}, {}
    for name, gate_set in match_samples(read_workspace(path), sources).gates.items():
        bound = bind(gate_set, source := sources[name])
        totals = bound.apply(source.read(0, source.n_events)).sum(axis=1)
        for gate, total in zip(bound.gates, totals, strict=True):
            if gate.stored_count is not None:
                ours[name, gate.path], stored[name, gate.path] = int(total), gate.stored_count
    return ours, stored


def flowkit_counts(path: Path) -> Counts:
    """FlowKit's counts, with each file named as the workspace names its sample."""
    files = [flowkit.Sample(str(file), filename_as_id=True) for file in path.parent.glob("*.fcs")]
    workspace = flowkit.Workspace(str(path), fcs_samples=files)
    workspace.analyze_samples(use_mp=False)
    report = workspace.get_analysis_report()
    return {
        (row["sample_id"], (*row["gate_path"][1:], row["gate_name"])): row["count"]
        for row in report.to_dict("records")
    }


def summary(counts: Counts, stored: Counts) -> str:
    """Exact counts, those within 2% or 3 events, and the largest gap."""
    gaps = {key: abs(counts[key] - stored[key]) for key in stored if key in counts}
    close = sum(gap <= max(3, 0.02 * stored[key]) for key, gap in gaps.items())
    return f"{list(gaps.values()).count(0)} | {close} | {max(gaps.values(), default=0)}"


def main() -> None:
    """Print one row a workspace."""
    folder = Path(os.environ["GATESCOPE_DATA"]) / "workspaces"
    print("| Workspace | Counts | Exact | Within | Largest gap | FlowKit: exact | within | gap |")
    for path in (path for pattern in WORKSPACES for path in sorted(folder.glob(pattern))):
        ours, stored = our_counts(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs = summary(flowkit_counts(path), stored)
        except Exception as error:  # FlowKit has no one way to refuse a file.
            theirs = f"{type(error).__name__} | |"
        name = path.relative_to(folder).as_posix()
        print(f"| {name} | {len(stored)} | {summary(ours, stored)} | {theirs} |")


if __name__ == "__main__":
    main()
