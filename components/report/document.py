"""Putting the sections into one page."""

import base64
import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from ...core.cohort import Cohort
from ...core.errors import InputError
from ...core.store.atomic import write_text
from ...core.store.cache import version
from ..cleaning.report import unsteady_runs
from ..compare.report import comparisons
from ..counts.report import counts
from ..editing.report import edits
from ..embedding.report import bandwidth, distances, gate_map
from ..normalise.report import normalisation
from ..overview.report import loaded
from ..presence.report import rare_cells
from ..quantify.report import proportions
from ..report_parts import Part, Text, gathered
from ..review.report import all_verdicts, flagged
from ..shifts.report import shifts
from ..tree.report import accepted_nodes
from ..wording import on_screen
from .provenance import provenance

_SECTIONS = {
    "loaded": ("What was loaded", loaded),
    "runs": ("Runs", unsteady_runs),
    "flagged": ("Flagged gates", flagged),
    "verdicts": ("Verdicts and notes", all_verdicts),
    "edits": ("Edited gates", edits),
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
    environment.filters["on_screen"] = on_screen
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


def save_report(cohort: Cohort, path: Path) -> None:
    """Write the report, whole or not at all. It replaces only an HTML file."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        cause = "is there already, and is no HTML file"
        raise InputError(path, cause, "Give the report a name of its own, such as report.html.")
    write_text(path, report_html(cohort))


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _script_hash(script: str) -> str:
    checksum = hashlib.sha256(script.replace("\r\n", "\n").encode()).digest()
    return f"'sha256-{base64.b64encode(checksum).decode()}'"
