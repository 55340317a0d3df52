"""The matrices that a user can choose in place of the imported ones: from single stains or CSV."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...cytometry.controls import is_single_stain, is_unstained
from ...errors import CannotAnswer, InputError
from ...formats.events import EventSource
from ...formats.fcs import open_fcs
from ...formats.fcs.keywords import match_channels
from ...formats.matrix_table import read_matrix_table
from ..cohort import Cohort
from ..loading.compensations import with_chosen_matrix
from ..loading.discovery import find_files, sample_names
from ..notes import listing, merged
from ..storage.cache import Result, file_state
from ..storage.settings import ChosenMatrix
from .controls import measure_spillover
from .tables import with_matrix

SINGLE_STAINS, IMPORTED = "single stains", "imported"
_DIGITS = 6  # that are kept of a measured share
_MOST_TABLES = 50  # that are tried as matrices, nearest to the study's top first


@dataclass(frozen=True)
class Proposal:
    """A matrix, or None for the imported ones, and what the user should know of how it was made."""

    matrix: ChosenMatrix | None
    notes: tuple[str, ...] = ()


def matrix_from_table(cohort: Cohort, path: Path) -> Proposal:
    """The matrix in a CSV file, which must name channels of the study."""
    matrix = read_matrix_table(path)
    sources = [sample.source for sample in cohort.data.samples.values()]
    found = [match_channels(matrix.detectors, source.channels) for source in sources]
    if all("" in own for own in found):
        missing = [name for name, own in zip(matrix.detectors, found[0], strict=True) if not own]
        known = listing([channel.name for channel in sources[0].channels], most=40)
        raise InputError(path, f"no channel is called {listing(missing)}", f"Use these: {known}.")
    return Proposal(ChosenMatrix(path.name, matrix.detectors, matrix.matrix))


def matrix_tables(cohort: Cohort) -> dict[str, Proposal]:
    """The tables in the study folder that hold a matrix for its channels, by their paths in it."""

    def find() -> dict[str, Proposal]:
        tables, found = cohort.data.snapshot.files.tables, {}
        for path in sorted(tables, key=lambda path: len(path.parts))[:_MOST_TABLES]:
            with suppress(InputError):
                found[path.relative_to(cohort.data.folder).as_posix()] = matrix_from_table(
                    cohort, path
                )
        return found

    return cohort.results.memo("matrix tables", find)


def study_controls(cohort: Cohort) -> dict[str, EventSource]:
    """The study's unstained and single-stain tubes."""
    inventory = cohort.data.snapshot.inventory
    sheet = inventory.sheet.to_dict("index")
    return {
        name: sample.source
        for name, sample in inventory.samples.items()
        if is_single_stain(sample.tube_name, sample.groups, sheet.get(name))
        or is_unstained(sample.tube_name, sheet.get(name))
    }


def matrix_from_controls(cohort: Cohort, folder: Path | None = None) -> Proposal:
    """The matrix that single stains give: the study's, or all the FCS files in ``folder``."""
    inventory = cohort.data.snapshot.inventory
    if folder is None:
        controls, sheet = study_controls(cohort), inventory.sheet.to_dict("index")
    else:
        paths, sheet = find_files(folder).fcs, {}
        names = sample_names(paths, folder)
        controls = {name: open_fcs(path)[0] for name, path in zip(names, paths, strict=True)}
    unstained = [name for name in controls if is_unstained(name, sheet.get(name))]
    if len(controls) == len(unstained):
        raise CannotAnswer(
            "No single-stain control was found. Put the controls' FCS files in the study folder, "
            "in a folder called Compensation, or name their folder with --controls."
        )
    specimen = inventory.samples[next(iter(cohort.data.samples))]

    def measure() -> Result:
        matrix, notes = measure_spillover(controls, unstained, specimen)
        return {"detectors": list(matrix.columns), "matrix": matrix.to_numpy(), "notes": notes}

    states = [(name, file_state(source.path)) for name, source in controls.items()]
    key = states, unstained, specimen.source.channels, specimen.compensation
    found = cohort.results.cached("single stains", key, measure, stage="Measuring single stains")
    rows = tuple(map(tuple, found["matrix"].round(_DIGITS).tolist()))
    chosen = ChosenMatrix(SINGLE_STAINS, tuple(found["detectors"]), rows)
    return Proposal(chosen, tuple(found["notes"]))


def matrix_choices(cohort: Cohort) -> dict[str, str]:
    """The other matrices that the study folder offers, each with a title."""
    choices = {IMPORTED: "As imported"} if cohort.settings.compensation else {}
    if not all(map(is_unstained, study_controls(cohort))):
        choices[SINGLE_STAINS] = "From the single stains"
    return choices | {name: name for name in matrix_tables(cohort)}


def proposal_named(cohort: Cohort, choice: str) -> Proposal:
    """One of `matrix_choices`."""
    if choice in (IMPORTED, SINGLE_STAINS):
        return Proposal(None) if choice == IMPORTED else matrix_from_controls(cohort)
    if choice not in matrix_tables(cohort):
        raise InputError(choice, "is no matrix in the study folder", "Reload the page.")
    return matrix_tables(cohort)[choice]


def checked(cohort: Cohort, proposal: Proposal) -> tuple[Cohort, list[str]]:
    """The cohort under a proposal, with its notes. A matrix that fits no sample is refused."""
    if proposal.matrix is None:
        return with_matrix(cohort, None), []
    notes = merged(with_chosen_matrix(cohort.data.samples, proposal.matrix)[1])
    unfit = [note for note in notes if note.level == "skipped"]
    if len(unfit) == len(notes):
        raise CannotAnswer(str(unfit[0]))
    return with_matrix(cohort, proposal.matrix), [*proposal.notes, *map(str, unfit)]
