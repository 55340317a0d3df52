"""What is handed on? Exported files, and what it takes to repeat the analysis."""

from ..formats.spreadsheet import csv_text, table_file
from ..study.export.files import export, export_notes
from ..study.provenance import checksum_of, input_files, settings_text

__all__ = [
    "checksum_of", "csv_text", "export", "export_notes", "input_files", "settings_text",
    "table_file",
]  # fmt: skip
