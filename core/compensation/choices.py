"""The matrices that a user can choose: from single stains or a file."""

from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import Cohort, Sample, cached, find_files, find_group, sample_names
from ..cytometry.compensation import Compensation, from_spillover
from ..cytometry.controls import control_reason, is_unstained, no_single_stain
from ..cytometry.dyes import are_spectral, spectral_detectors
from ..cytometry.spectra import ALIKE, similarity
from ..errors import CannotAnswer, InputError
from ..formats.fcs import open_fcs
from ..formats.fcs.keywords import match_channels
from ..formats.matrix_table import matrix_titles, read_matrix_table
from ..formats.tables import title_key
from ..notes import Note, listing, skipped
from ..store.cache import Result, file_state
from ..store.settings import ChosenMatrix
from .controls import UNSTAINED, counts_ions, measure_spillover
from .spectra import measure_spectra

SINGLE_STAINS, IMPORTED = "single stains", "imported"
_DIGITS = 6  # that are kept of a measured share
_MOST_TABLES = 50  # that are tried as matrices, nearest to the study's top first
# A dye can be a few times brighter in a neighbour's detector, where that one's voltage is high.
_DOUBTFUL_SHARE, _IMPOSSIBLE_SHARE = 1, 10
_INSEPARABLE = 0.999  # the cosine: two tubes of one dye are as alike


@dataclass(frozen=True)
class OfferedMatrix:
    """A matrix, or None for the imported ones, and what the user should know of how it was made."""

    matrix: ChosenMatrix | None
    notes: tuple[str, ...] = ()


def matrix_from_table(cohort: Cohort, path: Path) -> OfferedMatrix:
    """The matrix in a file, which must name channels of the study."""
    matrix = read_matrix_table(path)
    sources = [sample.source for sample in cohort.data.samples.values()]
    spellings = matrix.detectors, [f"{name}-A" for name in matrix.detectors]
    layouts = dict.fromkeys(source.channels for source in sources)
    matches = ((names, match_channels(names, own)) for names in spellings for own in layouts)
    spelling, found = min(matches, key=lambda pair: pair[1].count(""))
    spelt, channels = (dict(zip(matrix.detectors, one, strict=True)) for one in (spelling, found))
    spectra = matrix.unmixes and (
        are_spectral(matrix.detectors) or not set(matrix.outputs) <= set(matrix.detectors)
    )
    needed = _frame(matrix).idxmax(axis=1).unique() if spectra else matrix.outputs
    if missing := [name for name in needed if not channels[name]]:
        known = listing([channel.name for channel in sources[0].channels], most=40)
        raise InputError(path, f"no channel is called {listing(missing)}", f"Use these: {known}.")
    if spectra:
        absent = [name for name in matrix.detectors if not channels[name]]
        table = _frame(matrix).drop(columns=absent).rename(columns=channels)
        note = f"The files lack these detectors, and are unmixed without them: {listing(absent)}."
        return _offer(cohort, path.name, table, [note] * bool(absent))
    notes = _large_entries(cohort, matrix, channels, path)
    if receiving := [name for name in matrix.detectors if name not in matrix.outputs]:
        notes.append(f"Without a row, these channels only receive: {listing(receiving)}.")
    # What a channel only receives changes no other, so the files need not have that channel.
    names = [name for name in matrix.detectors if channels[name]]
    square = pd.DataFrame(np.eye(len(names)), names, names)
    square.loc[list(matrix.outputs)] = _frame(matrix)[names]
    return _offer(cohort, path.name, square.rename(index=spelt, columns=spelt), notes)


def _large_entries(
    cohort: Cohort, matrix: Compensation, channels: dict[str, str], path: Path
) -> list[str]:
    """A caution for entries above 100% that no imported matrix comes near. Far above, a refusal."""
    imported = {sample.compensation for sample in cohort.data.snapshot.inventory.samples.values()}
    known = [_frame(one).stack() for one in imported if one]
    table, large = _frame(matrix), []
    for dye, detector in product(matrix.outputs, matrix.detectors):
        share = table.loc[dye, detector]
        usual = (2 * abs(one.get((channels[dye], channels[detector]), 0)) for one in known)
        if dye != detector and abs(share) > _DOUBTFUL_SHARE and abs(share) > max(usual, default=0):
            large.append(f"{share:,.0%} of {dye} into {detector}")
            if abs(share) > _IMPOSSIBLE_SHARE:
                remedy = "Look for a slipped decimal mark, or a percentage among fractions."
                raise InputError(path, f"It spills {large[-1]}, which is not plausible", remedy)
    caution = f"It spills {listing(large)}. That is unusual: look for a slipped decimal mark."
    return [caution] if large else []


def _frame(matrix: Compensation) -> pd.DataFrame:
    return pd.DataFrame(matrix.matrix, matrix.outputs, matrix.detectors)


def _offer(cohort: Cohort, source: str, table: pd.DataFrame, notes: list[str]) -> OfferedMatrix:
    """A table of dyes × detectors. It is of spectra, unless its rows are called as its columns."""
    detectors, rows = tuple(table.columns), tuple(map(tuple, table.values.tolist()))
    if tuple(table.index) == detectors:
        specimen = _specimen(cohort)
        ions = counts_ions(specimen, match_channels(detectors, specimen.source.channels))
        return OfferedMatrix(ChosenMatrix(source, detectors, rows, non_negative=ions), (*notes,))
    dyes, alike = tuple(table.index), similarity(table.values)
    if len(dyes) >= len(detectors):
        cause = f"there are {len(dyes)} spectra, and unmixing needs more detectors than that"
        raise InputError(source, cause, "Leave out the dyes that the samples do not have.")
    for one, other in np.argwhere(np.triu(alike, 1) >= ALIKE):
        pair = f"{dyes[one]} and {dyes[other]} have a similarity of {alike[one, other]:.3f}"
        if alike[one, other] >= _INSEPARABLE:
            remedy = "Remove the control, or the row, of the one that the samples do not have."
            raise InputError(source, f"{pair}, and cannot be told apart", remedy)
        notes = [*notes, f"{pair}. Both will spread widely: do not gate one against the other."]
    from_spillover(detectors, table.values, source, outputs=dyes)
    return OfferedMatrix(ChosenMatrix(source, detectors, rows, dyes), (*notes,))


@cached
def matrix_tables(cohort: Cohort) -> dict[str, OfferedMatrix | InputError]:
    """Each table in the study that is meant as a matrix, or its fault, by its path there."""
    files, channels = cohort.data.snapshot.files, _specimen(cohort).source.channels
    found: dict[str, OfferedMatrix | InputError] = {}
    for path in sorted((*files.workbooks, *files.tables), key=lambda p: len(p.parts))[
        :_MOST_TABLES
    ]:
        name = path.relative_to(cohort.data.folder).as_posix()
        try:
            found[name] = matrix_from_table(cohort, path)
        except InputError as error:
            titles = [title for title in matrix_titles(path) if not title.isdecimal()]
            called = any(word in title_key(path.stem) for word in ("matrix", "spill", "spectra"))
            if called or sum(map(bool, match_channels(titles, channels))) > 1:
                found[name] = error
    return found


def matrix_file_notes(cohort: Cohort) -> list[Note]:
    """Why a matrix file in the study cannot be used, or what to know before using it."""
    notes = []
    for name, one in matrix_tables(cohort).items():
        if isinstance(one, InputError):
            notes.append(replace(skipped(one), subjects=(name,)))
        else:
            notes += [Note("warning", text, (name,)) for text in one.notes]
    return notes


def _specimen(cohort: Cohort) -> Sample:
    return cohort.data.snapshot.inventory.samples[next(iter(cohort.data.samples))]


def _study_controls(cohort: Cohort) -> list[tuple[Sample, str]]:
    """Also those whose own matrix is unusable, which a control does not need."""
    snapshot = cohort.data.snapshot.before_compensation
    names = list(reasons := snapshot.inventory.controls)
    if spectral_detectors(_specimen(cohort).source.channels):
        # Raw files of two panels look alike, so a group that has controls takes only its own.
        members = snapshot.groups.get(find_group(cohort.settings.group, snapshot.groups) or "", ())
        own = [name for name in names if name in members]
        if not all(is_unstained(name, reasons[name]) for name in own):
            names = [name for name in names if name in own or is_unstained(name, reasons[name])]
    return [(snapshot.inventory.samples[name], reasons[name]) for name in names]


def _measured(cohort: Cohort, folder: Path | None) -> Result:
    """The fields of `Measured`, for the study's control tubes or the FCS files in ``folder``."""
    controls, unread = [] if folder else _study_controls(cohort), {}
    paths = find_files(folder).fcs if folder else ()
    for name, path in zip(sample_names(paths, folder or Path()), paths, strict=True):
        try:
            sample = Sample(name, path.name, open_fcs(path)[0], file_state(path))
            controls.append((sample, control_reason(name) or ""))
        except InputError as error:
            unread[name] = error.cause
    if not controls:
        return {"used": {}, "unused": unread}
    found = _spillover(cohort, controls)
    return found | {"unused": found["unused"] | unread}


def controls_table(cohort: Cohort, folder: Path | None = None) -> pd.DataFrame:
    """One row a control tube: what the single stains' matrix uses it for, or why it does not."""
    found = _measured(cohort, folder)
    rows = [(name, use, "") for name, use in found["used"].items()]
    rows += [(name, "not used", reason) for name, reason in found["unused"].items()]
    return pd.DataFrame(rows, columns=["control", "used_for", "reason"])


def matrix_from_controls(cohort: Cohort, folder: Path | None = None) -> OfferedMatrix:
    """The matrix that single stains give: the study's, or all the FCS files in ``folder``."""
    found = _measured(cohort, folder)
    unused = [f"{name} is not used: {reason}." for name, reason in found["unused"].items()]
    if "matrix" not in found:
        remedy = (
            "Put the controls' FCS files in the study folder, in a folder called Compensation, or "
            "name their folder with `controls`."
        )
        raise CannotAnswer(" ".join(["No single-stain control can be used.", *unused, remedy]))
    used = ", ".join(
        f"{name} as the unstained tube" if use == UNSTAINED else f"{name} for {use}"
        for name, use in found["used"].items()
    )
    table = pd.DataFrame(found["matrix"].round(_DIGITS), found["dyes"], found["detectors"])
    listed = [f"The controls are {used}."] if found["dyes"] == found["detectors"] else []
    return _offer(cohort, SINGLE_STAINS, table, [*listed, *unused, *found["notes"]])


def chosen_matrices(cohort: Cohort) -> list[ChosenMatrix]:
    """The user's matrices that are for samples of the panel in use."""
    matrices = cohort.data.snapshot.selection.matrices
    return list(dict.fromkeys(matrices[name] for name in cohort.data.samples if name in matrices))


def matrix_choices(cohort: Cohort) -> dict[str, str]:
    """The other matrices that the study folder offers, each with a title."""
    choices = {IMPORTED: "As imported"} if chosen_matrices(cohort) else {}
    for sample, reason in _study_controls(cohort):
        if not (no_single_stain(sample.name, reason) or is_unstained(sample.name, reason)):
            choices[SINGLE_STAINS] = "From the single stains"
    tables = matrix_tables(cohort)
    return choices | {name: name for name, one in tables.items() if isinstance(one, OfferedMatrix)}


def _controls_key(cohort: Cohort, controls: list[tuple[Sample, str]]) -> object:
    tubes = [(s.name, s.state, s.looks_compensated, reason) for s, reason in controls]
    specimen = _specimen(cohort)
    return tubes, specimen.file, specimen.state, specimen.source.channels, specimen.compensation


@cached(key=_controls_key, stage="Measuring single stains")
def _spillover(cohort: Cohort, controls: list[tuple[Sample, str]]) -> Result:
    specimen = _specimen(cohort)
    measure = measure_spectra if spectral_detectors(specimen.source.channels) else measure_spillover
    found = asdict(measure(controls, specimen))
    if (table := found.pop("matrix")) is None:
        return found
    return found | {"dyes": list(table.index), "detectors": list(table), "matrix": table.values}
