"""What is handed on? Exported files, and what it takes to repeat the analysis."""

from ..formats.spreadsheet import csv_text, table_file
from ..study.export.files import export
from ..study.export.normalised import write_normalised
from ..study.export.strategy import strategy_figure
from ..study.export.workspaces import own_workspaces, workspace_notes
from ..study.provenance import checksum_of, input_files, settings_text

__all__ = [
    "checksum_of", "csv_text", "export", "input_files", "own_workspaces", "settings_text",
    "strategy_figure", "table_file", "workspace_notes", "write_normalised",
]  # fmt: skip
