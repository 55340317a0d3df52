"""What it takes to get the report's numbers again: settings, input files and versions."""

import platform
from collections.abc import Iterator

from ...core.cohort import Cohort
from ...core.embedding import device_report
from ...core.export import checksum_of, input_files, settings_text
from ...core.notes import Note
from ...core.store.cache import version
from ...core.store.location import SETTINGS_NAME
from ..report_parts import Code, Facts, Group, Notes, Part, Table, Text
from ..setup.transforms import scaling_rows

_PACKAGES = ("gatescope", "numpy", "scipy", "numba", "pandas", "scikit-learn", "quadprog", "plotly")


def provenance(cohort: Cohort) -> Iterator[Part]:
    yield Text(
        f"Put the files listed below in one folder, save these settings there as {SETTINGS_NAME}, "
        "and run: gatescope report FOLDER --output report.html. This run's options are included."
    )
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
    packages = [*_PACKAGES, *(("torch", "pykeops") if _on_gpu(devices) else ())]
    versions = {
        "Packages": ", ".join(f"{name} {version(name)}" for name in packages),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Computed on": ", ".join(sorted(devices)) or "CPU",
    }
    warnings = Notes([Note("warning", text) for text in sorted(notes)])
    yield Group("Versions", [Facts(versions), warnings], whole=True)


def _on_gpu(devices: set[str]) -> bool:
    return any("cpu" not in device.casefold() for device in devices)
