"""The matrices that the user chose: which samples each is for, and those samples under it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from ...cytometry.channels import Channel
from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.gates import Gate, GateSet, recompensated
from ...cytometry.panel import Panel, likeness
from ...errors import InputError
from ...formats.fcs.keywords import match_channels
from ...notes import Note, listing
from ...store.cache import digest
from ...store.settings import ChosenMatrix
from .edits import GateEdit
from .gate_sources import DrawnGates
from .sample import Sample
from .sheets import find_group


def matrices_by_sample(
    samples: Mapping[str, Sample],
    panels: Sequence[Panel],
    groups: Mapping[str, list[str]],
    matrices: Sequence[ChosenMatrix],
    in_use: Callable[[], Panel],
) -> dict[str, ChosenMatrix]:
    """The matrix for each sample that has one, among the ``panels`` of the files as they are.

    Of several, a sample takes its group's, then the one chosen for markers most like its own, and
    then the latest.
    """
    offers: dict[str, list[tuple[bool, float, int]]] = {}
    for place, matrix in enumerate(matrices):
        of_layout = cache(partial(likeness, matrix.panel))
        alike = {name: of_layout(sample.source.channels) for name, sample in samples.items()}
        closest = max(alike, key=alike.__getitem__)
        if matrix.panel and not alike[closest]:
            continue
        own = [p for p in panels if any(alike[name] == alike[closest] for name in p.samples)]
        members = (
            groups.get(find_group(matrix.group, groups) or "", ()) if matrix.group else samples
        )
        for panel in own if matrix.panel else [in_use()]:
            for name in set(panel.samples).intersection(members):
                offers.setdefault(name, []).append((bool(matrix.group), alike[name], place))
    return {name: matrices[max(offers[name])[-1]] for name in samples if name in offers}


def with_chosen_matrices(
    samples: Mapping[str, Sample], matrices: Mapping[str, ChosenMatrix]
) -> tuple[dict[str, Sample], list[Note]]:
    """The samples, each with its matrix if it has one; and a note on each of those."""
    result, notes = dict(samples), []
    for name, chosen in matrices.items():
        try:
            result[name] = _recompensated(samples[name], chosen)
            notes.append(Note("info", _in_words(chosen), (name,)))
        except ValueError as error:
            cause = error.cause if isinstance(error, InputError) else error
            text = f"The matrix from {chosen.source} is not used here: {cause}."
            notes.append(Note("skipped", text, (name,)))
    return result, notes


def with_chosen_matrix(
    samples: Mapping[str, Sample], chosen: ChosenMatrix
) -> tuple[dict[str, Sample], list[Note]]:
    """`with_chosen_matrices`, with one matrix for all."""
    return with_chosen_matrices(samples, dict.fromkeys(samples, chosen))


def unused_notes(
    samples: Mapping[str, Sample], used: Mapping[str, ChosenMatrix], chosen: Sequence[ChosenMatrix]
) -> list[Note]:
    """Where a panel has no chosen matrix, the matrices that no sample has taken."""
    return [
        Note(
            "warning",
            f"The matrix from {one.source} is not used: it was chosen for other samples, "
            + (f"the group {one.group}." if one.group else f"with {listing(one.panel, 4)}."),
        )
        for one in chosen
        if one not in used.values() and not used.keys() & samples.keys()
    ]


def recompensated_edit(edit: GateEdit, imported: Sample, matrix: Compensation | None) -> GateEdit:
    """An edit where it was drawn, with the chosen matrix behind its compensated axes."""
    if edit.shape is None:
        return edit
    drawn = imported.gates.gate_set.compensation if isinstance(imported.gates, DrawnGates) else None
    alone = GateSet((Gate(edit.path, edit.shape),), drawn or imported.compensation)
    return replace(edit, shape=recompensated(alone, matrix).gates[0].shape)


def _in_words(chosen: ChosenMatrix) -> str:
    if chosen.dyes:
        return f"Unmixed with the spectra from {chosen.source}, as you chose."
    return (
        f"Compensated with the matrix from {chosen.source}, as you chose, and not with the "
        f"imported one.{' No count of ions falls below zero.' * chosen.non_negative}"
    )


def _recompensated(sample: Sample, chosen: ChosenMatrix) -> Sample:
    if sample.compensated_already:
        raise ValueError("the file is compensated already")
    if sample.unmixed and not chosen.dyes:
        raise ValueError("its spectra are unmixed, which takes more detectors than dyes")
    matrix, fingerprint = _fitted(chosen, sample.source.channels)
    for column in sample.blank:
        if (name := sample.source.channels[column].name) in matrix.detectors:
            raise ValueError(f"its channel {name} holds no numbers")
    gates = sample.gates
    if isinstance(gates, DrawnGates):
        gates = replace(gates, gate_set=recompensated(gates.gate_set, matrix))
    sample = replace(sample, compensation=matrix, gates=gates, matrix_source=chosen.source)
    return replace(sample, chosen_matrix=fingerprint)


@lru_cache(maxsize=32)
def _fitted(chosen: ChosenMatrix, channels: tuple[Channel, ...]) -> tuple[Compensation, str]:
    """The matrix under a file's names of the channels, and the fingerprint that scalings hold."""
    detectors = match_channels(chosen.detectors, channels)
    if "" in detectors:
        raise ValueError(f"the file has no channel {chosen.detectors[detectors.index('')]}")
    values, dyes = np.array(chosen.matrix), chosen.dyes or None
    matrix = from_spillover(detectors, values, chosen.source, outputs=dyes)
    fingerprint = digest(chosen.detectors, chosen.matrix, *["non-negative"] * chosen.non_negative)
    return replace(matrix, non_negative=chosen.non_negative), fingerprint
