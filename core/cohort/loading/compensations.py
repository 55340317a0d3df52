"""Which matrix each sample gets: none where one has been applied, its own or its panel's."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from ...arrays import Floats
from ...cytometry.compensation import Compensation, from_spillover
from ...cytometry.controls import control_reason, is_unstained
from ...cytometry.dyes import may_be_single_stain, spectral_detectors
from ...cytometry.gates import GateSet, recompensated
from ...cytometry.gating import bind
from ...cytometry.spectra import has_one_dye
from ...cytometry.spillover import pairs_compensated_twice, pairs_spilled, shows_dye
from ...errors import InputError
from ...formats.events import EventSource
from ...formats.fcs import spillover
from ...formats.fcs.keywords import NOTABLE_SPILLOVER, absent_dyes, possible_spillovers
from ...formats.workspace.matching import NO_FILE_MATRIX
from ...notes import Note, listing
from ...store.cache import digest
from ...store.settings import FROM_REFERENCE
from .gate_sources import DrawnGates
from .probe import Probes, probe
from .sample import Sample

_RUN_EVENTS = 512  # in each of a probe's runs
_LEAST_PAIRS = 2  # that speak for a whole file: one may be a wrong entry, or biology
_UNMIX_NEXT = (
    "The channels are raw spectral detectors, and no markers yet. The next step is to unmix them, "
    "on the Compensation tab of Runs or with the command compensation."
)
_BORROWED, _CORRECTED = "the other samples", "the workspace, as in the other samples"
_BY_ORDER = "the FCS file, by the channels' order"
REPLACED_KEY = "GATESCOPE_REPLACED"
"""In a frozen sample, its `replaced_setup`."""
_ASSUMED = {
    _BY_ORDER: (
        "The file's matrix does not name its channels as they are called. The events show its "
        "spillover if it is for the channels in their order, so it is applied to those."
    ),
    _BORROWED: (
        "The file has no matrix, and its events show the spillover that the other samples' matrix "
        "removes, so that one is applied."
    ),
    _CORRECTED: (
        "The workspace corrects this file's matrix in the other samples, so the corrected one is "
        "applied here too."
    ),
    FROM_REFERENCE: (
        "The reference study has a matrix of its own for files like this one, so that is applied "
        "here too. If this run has its own controls, choose them on the Compensation page."
    ),
}


def compensated_once(samples: Mapping[str, Sample], probes: Probes) -> dict[str, Sample]:
    """The samples, each compensated as the others of its layout are, and none twice."""
    result, layouts = dict(samples), defaultdict(list)
    for name, sample in samples.items():
        layouts[sample.source.channels].append(name)
    for names in layouts.values():
        for step in (_corrected, _by_order, _compensated_already, _borrowing):
            result |= {one.name: one for one in step([result[n] for n in names], probes)}
    return result


def with_dyes_left_in(samples: Iterable[Sample], probes: Probes) -> dict[str, InputError]:
    """The samples that hold the light of a dye whose own channel was not written to the file.

    Files with the same matrix are judged together, so that a dim one goes with the others.
    """
    alike = defaultdict(list)
    for sample in samples:
        if sample.compensation and _left_in(sample):
            alike[sample.compensation].append(sample)
    remedy = "Export the sample again: with all its channels, or compensated."
    return {
        sample.name: InputError(sample.source.path, _left_in(sample), remedy)
        for matrix, group in alike.items()
        if 3 * sum(probes.ask(one, _shows_absent_dye, matrix) for one in group) >= len(group)
        for sample in group
    }


def _left_in(sample: Sample) -> str:
    """What the file's own matrix cannot remove, in words; ``""`` if nothing."""
    if not sample.compensation or sample.matrix_source or not (dyes := absent_dyes(sample.source)):
        return ""
    spills = np.max(list(dyes.values()), axis=0) >= NOTABLE_SPILLOVER
    return (
        f"Its matrix names channels that the file lacks ({listing(dyes)}), so what their dyes "
        f"spill stays in {listing(np.array(sample.compensation.detectors)[spills].tolist(), 12)}"
    )


def _shows_absent_dye(source: EventSource, matrix: Compensation) -> bool:
    events = _events(source)[:, matrix.columns([channel.name for channel in source.channels])]
    amounts = events[np.isfinite(events).all(axis=1)] @ matrix.unmixing
    return any(shows_dye(amounts, row @ matrix.unmixing) for row in absent_dyes(source).values())


def replaced_setup(sample: Sample) -> str:
    """The `_setup` of a sample that has another matrix than its file's; else ``""``."""
    replaced = sample.compensation and sample.matrix_source and _differs_from_file(sample)
    return _setup(sample) if replaced else sample.source.keywords.get(REPLACED_KEY, "")


def _setup(sample: Sample) -> str:
    """A fingerprint of the cytometer, its channels, and the matrix in the file."""
    source, matrix = sample.source, None
    with suppress(InputError):
        matrix = (own := spillover(source)) and from_spillover(*own, sample.file).matrix
    cytometer = [source.keywords.get(key, "").strip() for key in ("$CYT", "$CYTSN")]
    return digest(cytometer, [channel.name for channel in source.channels], matrix)


def as_in_reference(own: Iterable[Sample], theirs: Iterable[Sample]) -> Iterator[Sample]:
    """Samples with the matrix that the reference study always puts in place of such files' own.

    One that has a chosen matrix keeps that, as does one whose gates were drawn in a workspace.
    """
    taken = defaultdict[str, dict[Compensation | None, str]](dict)
    for sample in theirs:
        taken[replaced_setup(sample)][sample.compensation] = sample.chosen_matrix
    for sample in own if taken.keys() - {""} else ():
        settled = sample.chosen_matrix or sample.compensated_already or sample.blank
        if not settled and (sample.has_labels or not sample.gates):
            match list(taken[_setup(sample)].items()):
                case [(matrix, chosen)] if matrix != sample.compensation:
                    yield replace(
                        sample,
                        compensation=matrix,
                        chosen_matrix=chosen,
                        matrix_source=FROM_REFERENCE,
                    )


def spectral_single_stains(samples: Mapping[str, Sample], probes: Probes) -> dict[str, str]:
    """The raw spectral tubes that only a dye in their name suggests to be controls, and why.

    Their events must show one dye alone, and the study must have an unstained tube.
    """
    raw = {s.tube_name: s for s in samples.values() if spectral_detectors(s.source.channels)}
    reasons = {name: control_reason(name, sample.groups) or "" for name, sample in raw.items()}
    if not any(map(is_unstained, reasons, reasons.values())):
        return {}
    return {
        sample.name: "Its name and its events suggest a single-stain control."
        for name, sample in raw.items()
        if not reasons[name] and may_be_single_stain(name) and probes.ask(sample, _has_one_dye)
    }


def _has_one_dye(source: EventSource) -> bool:
    detectors = spectral_detectors(source.channels)
    light = _events(source)[:, [channel.name in detectors for channel in source.channels]]
    return has_one_dye(light[np.isfinite(light).all(axis=1)])


def _corrected(samples: Sequence[Sample], probes: Probes) -> Iterator[Sample]:
    """Ungated samples whose file's matrix the workspace replaces, always by the same one."""
    if not any(sample.matrix_source for sample in samples):
        return
    replaced = defaultdict(set)
    for sample in samples:
        with suppress(InputError):
            if sample.matrix_source and (own := spillover(sample.source)):
                replaced[from_spillover(*own, sample.file)].add(sample.compensation)
    for sample in samples:
        in_workspace = sample.matrix_source or isinstance(sample.gates, DrawnGates)
        if sample.compensation and not in_workspace:
            match list(replaced.get(sample.compensation, ())):
                case [matrix] if matrix and not _alike(matrix, sample.compensation):
                    yield replace(sample, compensation=matrix, matrix_source=_CORRECTED)


def _by_order(samples: Sequence[Sample], probes: Probes) -> Iterator[Sample]:
    """Samples with a matrix that does not name their channels, if one reading fits their events.

    Files with the same matrix are judged together, so that a dim one is compensated as the others.
    """
    alike = defaultdict(list)
    for sample in samples:
        with suppress(InputError):
            if not (sample.matrix_source or sample.blank):
                readings = possible_spillovers(sample.source)
                own = dict.fromkeys(from_spillover(*one, sample.file) for one in readings)
                alike[*own,].append(sample)
    for matrices, group in alike.items():
        if not matrices:
            continue
        rivals = [*filter(None, [group[0].compensation]), *matrices]
        shown = [sum(probes.ask(one, _pairs_spilled, rival) for one in group) for rival in rivals]
        best = rivals[shown.index(max(shown))]
        if max(shown) and shown.count(max(shown)) == 1 and best in matrices:
            for sample in group:
                gates = sample.gates
                if isinstance(gates, DrawnGates):
                    old = gates.gate_set
                    new = recompensated(old, best) if old.compensation else old
                    notes = tuple(note for note in old.notes if note != NO_FILE_MATRIX)
                    gates = replace(gates, gate_set=replace(new, notes=notes))
                yield replace(sample, compensation=best, matrix_source=_BY_ORDER, gates=gates)


def _compensated_already(samples: Sequence[Sample], probes: Probes) -> Iterator[Sample]:
    """The samples to whose events their matrix has been applied, without it.

    A file that is too small or too dim to judge goes with those that share its folder and its
    matrix, if they all agree.
    """
    exports = defaultdict(list)
    for sample in samples:
        if sample.compensation:
            exports[PurePosixPath(sample.file).parent, sample.compensation].append(sample)
    for (_, matrix), group in exports.items():
        twice = [probes.ask(sample, _pairs_twice, matrix) for sample in group]
        if max(twice) < _LEAST_PAIRS:
            continue
        spilled = [probes.ask(sample, _pairs_spilled, matrix) for sample in group]
        clear = [t >= max(_LEAST_PAIRS, 2 * s) for t, s in zip(twice, spilled, strict=True)]
        agreed = all(sure or not pairs for sure, pairs in zip(clear, spilled, strict=True))
        for sample, sure in zip(group, clear, strict=True):
            if sure or agreed:
                gates = sample.gates
                if isinstance(gates, DrawnGates) and not probes.ask(
                    sample, _drawn_on_twice_compensated, gates.gate_set
                ):
                    gates = replace(gates, gate_set=recompensated(gates.gate_set, None))
                yield replace(
                    sample, compensation=None, matrix_source="", gates=gates, looks_compensated=True
                )


def _borrowing(samples: Sequence[Sample], probes: Probes) -> Iterator[Sample]:
    """Samples without a matrix whose events show the spillover of the commonest one, with that."""
    for matrix, _ in Counter(s.compensation for s in samples if s.compensation).most_common(1):
        for sample in samples:
            if sample.compensation or sample.blank or sample.compensated_already:
                continue
            spilled = probes.ask(sample, _pairs_spilled, matrix)
            if spilled >= max(_LEAST_PAIRS, 2 * probes.ask(sample, _pairs_twice, matrix)):
                yield replace(sample, compensation=matrix, matrix_source=_BORROWED)


def _pairs_twice(source: EventSource, matrix: Compensation) -> int:
    return _pairs(pairs_compensated_twice, source, matrix)


def _pairs_spilled(source: EventSource, matrix: Compensation) -> int:
    return _pairs(pairs_spilled, source, matrix)


def _pairs(
    count: Callable[[Floats, Floats], int], source: EventSource, matrix: Compensation
) -> int:
    if matrix.unmixes:
        return 0  # Unmixed events are written to channels of their own.
    columns = matrix.columns([channel.name for channel in source.channels])
    rows = [matrix.places.index(detector) for detector in matrix.detectors]
    with np.errstate(all="ignore"):
        return count(_events(source)[:, columns], np.array(matrix.matrix)[rows])


def _events(source: EventSource) -> Floats:
    return probe(source, _RUN_EVENTS).reshape(-1, len(source.channels))


def _drawn_on_twice_compensated(source: EventSource, gates: GateSet) -> bool:
    """Whether the stored counts show that the workspace applied its matrix to these very events.

    Otherwise the gates were drawn on the original file, and belong on the values as they are.
    """
    events = _events(source)
    unlisted = {plugin.key: np.zeros(len(events), np.bool_) for plugin in gates.plugins}

    def gap(gates: GateSet) -> float:
        bound = bind(gates, source)
        counts = bound.apply(events, unlisted).sum(axis=1) * source.n_events / len(events)
        pairs = zip(bound.gates, counts.tolist(), strict=True)
        return float(sum(abs(n - gate.stored_count) for gate, n in pairs if gate.stored_count))

    return len(events) > 0 and gap(gates) < gap(recompensated(gates, None))


def _alike(one: Compensation, other: Compensation) -> bool:
    # The two can list the detectors in different orders.
    ours, theirs = np.sort(one.matrix, axis=None), np.sort(other.matrix, axis=None)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1e-3)


def _differs_from_file(sample: Sample) -> bool:
    with suppress(InputError):
        if sample.compensation and (own := spillover(sample.source)):
            return not _alike(sample.compensation, from_spillover(*own, sample.file))
    return True


def compensation_notes(samples: Sequence[Sample]) -> list[Note]:
    """What was assumed, and which samples are compensated unlike the rest."""
    notes = []
    from_elsewhere = (s for s in samples if s.matrix_source not in ("", _BORROWED, _BY_ORDER))
    corrected = any(map(_differs_from_file, from_elsewhere))
    others = any(sample.compensation for sample in samples)
    for sample in samples:
        if sample.awaits_unmixing:
            text = _UNMIX_NEXT
        elif sample.looks_compensated:
            text = "Its events are compensated already, so its matrix is not applied again."
            if isinstance(sample.gates, DrawnGates) and sample.gates.gate_set.compensation:
                text += (
                    f" {sample.gates.origin} did apply it again, to judge by its counts. Its gates "
                    "are counted and shown as they were drawn there, on over-compensated events; "
                    "draw them again without the matrix."
                )
        elif sample.matrix_source in _ASSUMED:
            text = _ASSUMED[sample.matrix_source]
        elif left_in := _left_in(sample):
            text = f"{left_in}. If they were in the tube, export it again with all its channels."
        elif others and not (sample.compensation or sample.compensated_already):
            text = (
                "No compensation is applied here, while it is in the other samples. If these files "
                "need it, choose a matrix on the Compensation page."
            )
        elif corrected and sample.compensation and not sample.matrix_source:
            text = (
                "Compensated with the file's own matrix, while the workspace gives the other "
                "samples others. Add these samples to the workspace, and give them their matrix."
            )
        else:
            continue
        notes.append(Note("warning", text, (sample.name,)))
    return notes
