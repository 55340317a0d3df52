"""The dashboard, and the report that is made of its figures."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core import Study

__all__ = ["write_report"]


def write_report(
    study: "Study",
    output: str | PathLike[str],
    *,
    sample: str | None = None,
    against: str | None = None,
) -> None:
    """Write a study's report as one HTML file that opens offline. It replaces only an HTML file.

    With a ``sample``, it is that patient's report, on one or two printed pages. Its ranges come
    from the references of the group ``against``, as in `Study.patient`.

    >>> write_report(study, "report.html")
    >>> Path("report.html").read_text("utf-8")[:15].lower()
    '<!doctype html>'
    """
    from ..core.errors import InputError
    from ..core.store.atomic import write_text

    path = Path(output)
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        cause = "is there already, and is no HTML file"
        raise InputError(path, cause, "Give the report a name of its own, such as report.html.")
    if against and not sample:
        raise InputError("`against`", "is for one patient's report", "Name the `sample`.")
    if not sample:
        from .report import report_html

        return write_text(path, report_html(study._scaled()))
    from .patient.document import patient_html

    if path.suffix.lower() == ".pdf":
        raise InputError(path, "the report is HTML", "End its name in .html, and print it to PDF.")
    cohort = study._scaled()
    return write_text(path, patient_html(cohort, cohort.gating.find_sample(sample), against or ""))
