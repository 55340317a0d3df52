"""The report: one HTML file that opens offline, asks no host for anything, and prints."""

from .document import report_html

__all__ = ["report_html"]
