"""Where is the study? Opening its folder, and writing to its store."""

from ..embedding.backends import describe_device
from ..formats.fcs import is_fcs, open_fcs
from ..formats.workspace import read_templates
from ..study.demo import write_demo
from ..study.loading.folder import Request, Snapshot, StudyFolder
from ..study.loading.workspaces import NO_WORKSPACE, WorkspaceChoice, workspace_name
from ..study.storage.atomic import PARTIAL_SUFFIX, atomic_write, cannot_write, write_text
from ..study.storage.cache import digest, file_state
from ..study.storage.settings import NotUtf8, load_settings, save_settings
from ..study.storage.store import SETTINGS_NAME, STORE_MARK, Store, open_store, user_folder
from ..study.storage.version import version

__all__ = [
    "NO_WORKSPACE", "PARTIAL_SUFFIX", "SETTINGS_NAME", "STORE_MARK", "NotUtf8", "Request",
    "Snapshot", "Store", "StudyFolder", "WorkspaceChoice", "atomic_write", "cannot_write",
    "describe_device", "digest", "file_state", "is_fcs", "load_settings",
    "open_fcs", "open_store", "read_templates", "save_settings", "user_folder", "version",
    "workspace_name", "write_demo", "write_text",
]  # fmt: skip
