"""The use of a matrix for the panel in hand, beside those that other panels keep."""

from dataclasses import replace

from ..cohort import Cohort, Proposal, cached, with_chosen_matrix
from ..cytometry.panel import defining_markers
from ..errors import CannotAnswer, InputError
from ..notes import Note, merged
from ..store.settings import FROM_REFERENCE, ChosenMatrix
from .choices import (
    IMPORTED,
    SINGLE_STAINS,
    OfferedMatrix,
    chosen_matrices,
    matrix_from_controls,
    matrix_tables,
)


def proposal_named(cohort: Cohort, choice: str) -> Proposal:
    """The use of one of `matrix_choices`."""
    if choice == SINGLE_STAINS:
        return matrix_proposal(cohort, matrix_from_controls(cohort))
    found = OfferedMatrix(None) if choice == IMPORTED else matrix_tables(cohort).get(choice)
    if not isinstance(found, OfferedMatrix):
        raise InputError(choice, "is no usable matrix in the study folder", "Reload the page.")
    return matrix_proposal(cohort, found)


@cached
def matrix_proposal(cohort: Cohort, offer: OfferedMatrix) -> Proposal:
    """The use of a matrix. One that fits no sample is refused."""
    notes, old = [Note("info", text) for text in offer.notes], chosen_matrices(cohort)
    selection, new = cohort.data.snapshot.selection, []
    sources = {sample.matrix_source for sample in selection.samples.values()}
    if FROM_REFERENCE in sources and not (offer.matrix or old):
        raise CannotAnswer(
            "The reference study replaces these files' matrix, and its gates rest on that. Choose "
            "another `matrix`, or no `reference_study`."
        )
    if offer.matrix:
        imported = {n: cohort.data.snapshot.inventory.samples[n] for n in cohort.data.samples}
        fitted, fits = with_chosen_matrix(imported, offer.matrix)
        unfit = merged(note for note in fits if note.level == "skipped")
        if not (taking := [sample for sample in fitted.values() if sample.chosen_matrix]):
            raise CannotAnswer(str(unfit[0]))
        notes += unfit
        panel, group = defining_markers(taking[0].source.channels), _group(cohort, offer.matrix)
        new = [replace(offer.matrix, panel=panel, group=group)]
        # What other samples have, or may have when their panel or group is in use, stays for them.
        others = [own for name, own in selection.matrices.items() if name not in imported]
        others += [own for own in old if not own.panel and len(selection.panels) > 1]
        old = [own for own in old if own not in others and group in ("", own.group)]
    matrices = (*(one for one in cohort.settings.matrices if one not in old), *new)
    chosen = matrices[0] if len(matrices) == 1 else matrices or None
    proposal = Proposal(cohort, settings={"compensation": chosen}, notes=notes)
    try:
        _ = proposal.after
    except InputError:
        return replace(proposal, settings={**_outdated(cohort), **proposal.settings})
    return proposal


def _group(cohort: Cohort, matrix: ChosenMatrix) -> str:
    """Raw files do not show their panel, so spectra are only for the group that is in use."""
    snapshot = cohort.data.snapshot
    selection, inventory = snapshot.selection, snapshot.inventory
    layouts = {sample.source.channels for sample in selection.samples.values()}
    alike = {name for name, one in inventory.samples.items() if one.source.channels in layouts}
    if not (matrix.dyes and alike - selection.samples.keys() - inventory.controls.keys()):
        return ""
    groups = {own.group for own in chosen_matrices(cohort)}
    return cohort.settings.group or (groups.pop() if len(groups) == 1 else "")


def _outdated(cohort: Cohort) -> dict[str, object]:
    """Unmixing renames the markers, and the panel with them. The settings that name those."""
    settings, first = cohort.settings, next(iter(cohort.data.samples))
    changes: dict[str, object] = {"panel": first} if settings.panel else {}
    if settings.markers and not settings.is_option("markers"):
        changes["markers"] = ()
    return changes
