"""The study's folder, samples and sheet, its one set of gates, and the pipeline of its events."""

from ..formats.events import blocks
from .cohort import ALL_EVENTS, Cohort, no_gates
from .columns import (
    FLOWJO_GROUP,
    batch_columns,
    find_column,
    found_patients,
    grouping_columns,
    known_columns,
    likely_questions,
    named_patients,
    patients_of,
    save_sheet,
    sheet_columns,
)
from .detectors import Reading, readings
from .found import Assigner, FittedTree, Grounds, assigners, portable_populations
from .gating.gating import ACCEPTED, FINAL, REJECTED, SURE
from .gating.index import index_gates
from .gating.populations import FEWEST_EVENTS, choose_populations
from .identical import copies, originals
from .inspection import inspect
from .loading.chosen_matrices import with_chosen_matrix
from .loading.compensations import replaced_setup
from .loading.corrections import Correction, Step, described, left_out, sample_state, save_steps
from .loading.discovery import EXPORT_MARK, export_mark, find_files, sample_names, shortest_unique
from .loading.edits import SAVED, GateEdit, apply_edits, followed, found_shape
from .loading.folder import Request, Snapshot, StudyFolder
from .loading.frozen import (
    FROZEN_SUFFIX,
    Contents,
    FrozenArrays,
    FrozenGate,
    FrozenSample,
    write_frozen,
)
from .loading.gate_sources import DrawnGates, LabelFile
from .loading.reference import INHERITED, reference_path
from .loading.sample import Sample
from .loading.samples import find_sample
from .loading.selection import Selection, choose_markers
from .loading.sheets import find_group
from .loading.thresholds import Rule, require_alike, rules_in_force
from .loading.tubes import BY_DATE, BY_FOLDER, Tubes, group_members
from .loading.workspaces import NO_WORKSPACE, WorkspaceChoice, workspace_name
from .passes.gating import CurrentGates, open_gates
from .passes.reuse import Reuse
from .passes.space import CHUNK_VALUES, DEFAULT_TOP, Reader, Space, asked_transforms, saved_scalings
from .passes.thresholds import Bound, for_a_control
from .proposal import Proposal
from .results import Job, Pending, Progress, Results, Work, cached, cached_pass
