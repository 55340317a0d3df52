"""The report's sections in one page, with what it takes to get its numbers again."""

import base64
import hashlib
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from ...core.cohort import Cohort
from ...core.embedding import device_report
from ...core.export import checksum_of, input_files, settings_text
from ...core.notes import Note, by_kind
from ...core.reference import reference_state
from ...core.store.location import SETTINGS_NAME
from ...core.store.versions import version
from ..cleaning.page import unsteady_runs
from ..compare.page import comparisons
from ..counts.tiles import counts
from ..discover.page import accepted_populations
from ..editing.page import edits
from ..embedding.report import bandwidth, distances, gate_map
from ..normalise.page import normalisation
from ..overview.page import loaded
from ..presence.page import rare_cells
from ..quantify.page import proportions
from ..report_parts import Code, Facts, Group, Notes, Part, Table, Text, gathered
from ..review.report import all_verdicts, flagged
from ..setup.markers import scaling_rows
from ..shifts.page import shifts
from ..tree.gates import accepted_nodes
from ..wording import on_screen

_PACKAGES = ("gatescope", "numpy", "scipy", "numba", "pandas", "scikit-learn", "quadprog", "plotly")


def provenance(cohort: Cohort) -> Iterator[Part]:
    yield Text(
        f"Put the files listed below in one folder, save these settings there as {SETTINGS_NAME}, "
        "and run: gatescope report FOLDER --output report.html. This run's options are included."
    )
    if state := reference_state(cohort):
        yield Text(f"It also takes the reference study, where the settings name it: {state}.")
    yield Group("Settings", [Code(settings_text(cohort))])
    titles = ["Marker", "Transform", "0 stands for", "1 stands for"]
    yield Group("The scaling, in words", [Table(titles, scaling_rows(cohort), titles[2:])])
    rows = [(name, *checksum_of(cohort, path)) for name, path in input_files(cohort).items()]
    parts: list[Part] = [Table(["File", "Bytes", "SHA-256"], rows, ["Bytes"], "files")]
    if cohort.data.snapshot.decisions:
        text = "Verdicts and accepted nodes count too: copy the store's whole decisions folder."
        parts.append(Text(text))
    yield Group("Input files", parts)
    devices, notes = device_report(cohort)
    on_gpu = any("cpu" not in device.casefold() for device in devices)
    packages = [*_PACKAGES, "torch", "pykeops"] if on_gpu else _PACKAGES
    versions = {
        "Packages": ", ".join(f"{name} {version(name)}" for name in packages),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Computed on": ", ".join(sorted(devices)) or "CPU",
    }
    warnings = Notes([Note("warning", text) for text in sorted(notes)])
    yield Group("Versions", [Facts(versions), warnings], whole=True)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    parts: list[Part]

    @property
    def summary(self) -> str:
        """Its finding, or why it has none."""
        texts = (part for part in self.parts if isinstance(part, Text) and part.look != "plain")
        return next((part.text for part in texts), "")


_SECTIONS = {
    "loaded": ("What was loaded", loaded),
    "runs": ("Runs", unsteady_runs),
    "flagged": ("Flagged gates", flagged),
    "verdicts": ("Verdicts and notes", all_verdicts),
    "edits": ("Edited gates", edits),
    "populations": ("Discovered populations", accepted_populations),
    "shifts": ("Shifts", shifts),
    "normalisation": ("Normalisation", normalisation),
    "proportions": ("Proportions", proportions),
    "presence": ("Rare cells", rare_cells),
    "compare": ("Differences between groups", comparisons),
    "nodes": ("Accepted nodes", accepted_nodes),
    "counts": ("Counts", counts),
    "bandwidth": ("Bandwidth", bandwidth),
    "map": ("Gate map", gate_map),
    "distances": ("Distances", distances),
    "again": ("Getting the same numbers again", provenance),
}


def report_html(cohort: Cohort) -> str:
    """The whole report. Whatever it needs and is not cached is computed."""
    sections = [
        Section(name, title, gathered(parts(cohort))) for name, (title, parts) in _SECTIONS.items()
    ]
    scripts = [get_plotlyjs(), _source("report.js")]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"kind": lambda part: type(part).__name__, "figure": to_json_plotly}
    environment.filters |= {"on_screen": on_screen, "by_kind": by_kind}
    return environment.from_string(_source("report.html")).render(
        study=cohort.data.folder.name,
        simulated=cohort.data.simulated,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=version(),
        sections=sections,
        style=_source("report.css"),
        scripts=scripts,
        hashes=" ".join(map(_script_hash, scripts)),
    )


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _script_hash(script: str) -> str:
    checksum = hashlib.sha256(script.replace("\r\n", "\n").encode()).digest()
    return f"'sha256-{base64.b64encode(checksum).decode()}'"
