"""The dashboard, and the report that is made of its figures."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core import Study

__all__ = ["write_report"]


def write_report(study: "Study", output: str | PathLike[str]) -> None:
    """Write a study's report as one HTML file that opens offline.

    >>> write_report(study, "report.html")
    >>> Path("report.html").read_text("utf-8")[:15].lower()
    '<!doctype html>'
    """
    from .report import save_report

    save_report(study._scaled(), Path(output))
