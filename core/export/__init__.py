"""Gates, events and embeddings for other programs."""

from .applied import is_applied_on_export, write_applied
from .destination import check_folder, file_name, prepare_folder
from .fcs_copies import removal_keywords
from .files import export
from .provenance import checksum_of, input_files, settings_text
from .workspaces import own_workspaces, workspace_notes
