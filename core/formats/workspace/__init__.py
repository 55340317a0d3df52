"""Gates as analysis programs save them: FlowJo, Gating-ML and FACSDiva."""

from .matching import Matching, match_samples
from .model import Workspace, WorkspaceSample
from .reader import read_templates, read_workspace, workspace_kind

__all__ = [
    "Matching",
    "Workspace",
    "WorkspaceSample",
    "match_samples",
    "read_templates",
    "read_workspace",
    "workspace_kind",
]
