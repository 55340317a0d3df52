"""How much of the batch normalising removes, and how much of the specimens it keeps.

python benchmarks/normalise.py --peers PYTHON [--studies] [--work FOLDER]

PYTHON is that of an environment with cytonormpy and cycombinepy.
"""

import argparse
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import cohort_folder

from gatescope.core import Study, write_demo
from gatescope.core.arrays import Bools, Floats, Ints
from gatescope.core.cohort.cohort import Cohort
from gatescope.core.cohort.loading.folder import Request, StudyFolder
from gatescope.core.normalise.batches import Plan, find_batches
from gatescope.core.normalise.curves import apply_curves
from gatescope.core.normalise.effects import Design
from gatescope.core.normalise.fit import fit_curves
from gatescope.core.normalise.tables import marker_quantiles, mean_gap

STUDIES = {
    "hipc": ("workspaces/hipc", {"transform": "none"}),
    "batches": ("cohorts/batches", {}),
    "gvhd": ("cohorts/gvhd", {"transform": "none"}),
    "activation": ("cohorts/activation", {}),
    "cytof": (
        "cohorts/cytof",
        {"transform": "asinh:5", "exclude_samples": [f"mc{n:02}" for n in range(9, 17)]},
    ),
    "tissues": ("workspaces/tissues", {}),
    "bcrxl": ("cohorts/bcrxl", {}),
}
EVENTS = 6000
PLANTED_BATCHES, PLANTED_SPECIMENS = 3, 6


@dataclass(frozen=True)
class Case:
    """Scaled events of each sample, with its batch and specimen, and whether it is an anchor.

    ``design`` is what the command makes of the study's sheet, if the batches are real.
    """

    events: list[Floats]
    batches: Ints
    specimens: Ints
    anchors: Bools
    design: Design | None = None

    def left(self, corrected: list[Floats]) -> list[float]:
        """After ÷ before: between a specimen's runs, and between specimens within a batch."""
        scored = np.outer(~self.anchors, ~self.anchors)
        batch, specimen = (codes[:, None] == codes for codes in (self.batches, self.specimens))
        before, after = marker_quantiles(self.events), marker_quantiles(corrected)
        return [
            mean_gap(after, scored & pairs).mean() / mean_gap(before, scored & pairs).mean()
            for pairs in (specimen & ~batch, batch & ~specimen)
        ]


def load(name: str, work: Path, most: int) -> tuple[list[Floats], Cohort]:
    place, options = STUDIES[name]
    request = Request(cohort_folder("hipc").parent.parent / place, work / name, options)
    cohort, rng = Cohort.of(StudyFolder(request).snapshot()), np.random.default_rng(0)
    previews = map(cohort.pipeline.preview, cohort.samples)
    return [rng.permutation(one.events[one.uniform])[:most] for one in previews], cohort


def planted(samples: list[Floats], seed: int) -> Case:
    """Specimens split into runs. In each batch, half the markers' positive events move.

    The first specimen is the anchor. Each of the others misses one batch.
    """
    rng, n_markers = np.random.default_rng(seed), samples[0].shape[1]
    chosen = np.linspace(0, len(samples) - 1, PLANTED_SPECIMENS).astype(int)
    runs = []
    for batch in range(PLANTED_BATCHES):
        gain = rng.normal(0, 0.15, n_markers) * (rng.random(n_markers) < 0.5)
        knee = rng.uniform(0.2, 0.5, n_markers)
        for specimen, sample in enumerate(chosen):
            if not specimen or (specimen + batch) % PLANTED_BATCHES:
                events = samples[sample][batch::PLANTED_BATCHES]
                events = events + gain * (1 + np.tanh((events - knee) / 0.16)) / 2
                runs.append((events.astype(np.float32), batch, specimen))
    events, batches, specimens = zip(*runs, strict=True)
    return Case(list(events), np.array(batches), np.array(specimens), np.array(specimens) == 0)


def cases(work: Path) -> dict[str, Case]:
    found = {}
    for name, by in {"hipc": "centre", "batches": "batch"}.items():
        events, cohort = load(name, work, EVENTS)
        sheet, design = cohort.sheet, find_batches(cohort, Plan(by)).design
        # In batches, only the control donor was run again, so it is scored and is no anchor.
        anchors = ((sheet["donor"] == "1") & (sheet.get("replicate") == "A")).to_numpy()
        found[name] = Case(events, design.batches, pd.factorize(sheet["donor"])[0], anchors, design)
    for seed, name in enumerate(list(STUDIES)[2:]):
        found[f"{name}, planted"] = planted(load(name, work, 2 * EVENTS)[0], seed)
    return found


def designs(case: Case) -> dict[str, Design]:
    """What gatescope is told: the batches alone, the anchors too, or the whole sheet."""
    moves = np.zeros(case.batches.max() + 1, np.bool_)
    blind = Design(case.batches, 0 * case.batches, case.anchors & False, moves)
    anchored = replace(blind, anchors=case.anchors) if case.anchors.any() else None
    ways = {"gatescope": blind, "gatescope, anchors": anchored, "gatescope, sheet": case.design}
    return {method: design for method, design in ways.items() if design}


def ours(case: Case, design: Design) -> list[Floats]:
    curves = fit_curves(case.events, design)
    return [apply_curves(curves[b], x) for b, x in zip(case.batches, case.events, strict=True)]


def hidden_batch(work: Path) -> str:
    """On cytof, the error of proportions in each batch as learnt from the other, in points."""
    with tempfile.TemporaryDirectory(dir=work) as store:
        study, errors = Study.open(cohort_folder("cytof"), store=store, transform="asinh:5"), []
        for accept in (False, True):
            study.normalise("batch", accept=accept)
            errors.append(
                study.evaluate(hold_out="batch", methods=["auto"])["mean_absolute_error"][0]
            )
    return f"cytof, a batch hidden: {100 * errors[0]:.2f}, and {100 * errors[1]:.2f} normalised"


def demo(work: Path) -> str:
    """The demo's CD44 shift, and the gap between its groups."""
    with tempfile.TemporaryDirectory(dir=work) as folder:
        write_demo(Path(folder, "demo"), events=EVENTS)
        study = Study.open(Path(folder, "demo"))
        before = set(study.shifts()["marker"])
        table = study.normalise("shifts", accept=True).set_index("marker")
        return (
            f"demo: shifts in {before}, then in {set(study.shifts()['marker']) or 'nothing'}; "
            f"CD44's gap left {table.loc['CD44', 'batch_left']:.2f}; "
            f"groups kept {table['groups_kept'].iloc[0]:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--work", type=Path, help="Keeps the peers' results for the next run.")
    parser.add_argument(
        "--studies", action="store_true", help="Also cytof's proportions, and the demo."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, rows = options.work or Path(scratch), []
        every = cases(work)
        for name, case in every.items():
            samples = np.repeat(np.arange(len(case.events)), list(map(len, case.events)))
            design = {"samples": samples, "batches": case.batches, "anchors": case.anchors}
            if case.design:
                design["groups"] = case.design.kept
            np.savez(work / f"{name}.case.npz", events=np.concatenate(case.events), **design)
        if options.peers:
            script = Path(__file__).with_name("normalise_peers.py")
            subprocess.run([options.peers, script, work], check=True, stdout=subprocess.DEVNULL)
        ours(every["hipc"], designs(every["hipc"])["gatescope"])  # Loading modules is not timed.
        for name, case in every.items():
            for method, told in designs(case).items():
                start, corrected = time.process_time(), ours(case, told)
                seconds = time.process_time() - start
                rows.append((name, method, *case.left(corrected), seconds))
            for path in sorted(work.glob(f"{name}.case.npz.*")):
                result, ends = np.load(path), np.cumsum(list(map(len, case.events)))[:-1]
                left = case.left(np.split(result["events"], ends))
                rows.append((name, path.name.split(".")[-2], *left, float(result["seconds"])))
        if options.studies:
            print(demo(work), hidden_batch(work), sep="\n", flush=True)
    titles = ["case", "method", "batch left", "specimens kept", "CPU seconds"]
    print(pd.DataFrame(rows, columns=titles).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
