"""Freezing a study into one file that another site can use as its reference study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from ..adapt import locked_gates
from ..cohort import (
    ACCEPTED,
    FINAL,
    FROZEN_SUFFIX,
    INHERITED,
    REJECTED,
    Cohort,
    Contents,
    Correction,
    FrozenArrays,
    FrozenGate,
    FrozenSample,
    find_column,
    find_sample,
    portable_populations,
    replaced_setup,
    rules_in_force,
    write_frozen,
)
from ..cytometry.gates import Gate
from ..cytometry.gating import stored_unit
from ..cytometry.shapes import Listed, parts
from ..embedding import current_sigma
from ..errors import InputError
from ..notes import counted, listing
from ..sampling.priority import lot_of
from ..store.decisions import LOCK, THRESHOLD, VERDICT, Decision, DecisionFile
from ..store.shapes import shape_record
from .anonymity import codes, frozen_sheet, group_columns, refuse_names
from .thinning import EVENTS_AT_LARGE, kept_events

HOLDS = (
    f"A frozen study holds each sample's events (of a larger one {EVENTS_AT_LARGE:,}, and more in "
    "and around the rare populations), its exact counts, gates, verdicts, matrix and "
    "normalisation, and fingerprints of its events and its cytometer; the names of the channels "
    "and gates; and the scaling, bandwidth, populations, locks and thresholds' rules. Samples, "
    "patients and batches are numbered. It holds no file name, other keyword, date, note, author "
    "or history, and of the sheet only the columns that are asked for."
)


@dataclass(frozen=True)
class _Attachments(DecisionFile):
    """Collects what would be attached, by its name, with its folder and suffix."""

    files: dict[str, tuple[bytes, str, str]] = field(default_factory=dict)

    def attach(self, content: bytes, kind: str, suffix: str) -> str:
        self.files[name := self.name_of(content)] = content, kind, suffix
        return name


def freeze(cohort: Cohort, output: Path, keep: Sequence[str] = ()) -> pd.DataFrame:
    """Write the file, with the samples of the study's own reference study. See `Study.freeze`."""
    if output.suffix.lower() != FROZEN_SUFFIX or output.is_dir():
        raise InputError(output, "is no name for a frozen study", f"End it in {FROZEN_SUFFIX}.")
    cohort, attached = cohort.joint, _Attachments(Path())
    names = dict(zip(cohort.samples, codes(cohort.samples, "R"), strict=True))
    sheet, settings = frozen_sheet(cohort, keep), _settings(cohort, names)
    rows, lots = sheet.to_dict("index"), _lots(cohort)
    samples = [_sample(cohort, n, names[n], rows[n], lots[n], attached) for n in names]
    decisions = list(_decisions(cohort, names, attached))
    contents = Contents(
        simulated=cohort.data.simulated,
        settings=settings,
        samples=tuple(samples),
        decisions=tuple(replace(d, step=n, step_id=str(n)) for n, d in enumerate(decisions, 1)),
        attachments=tuple((kind, suffix) for _, kind, suffix in attached.files.values()),
    )
    titles = [list(one) for one in (sheet, *settings.values()) if hasattr(one, "keys")]
    refuse_names(cohort, [msgspec.to_builtins(contents), titles])
    table: list[tuple[str, str, int, int]] = []

    def arrays() -> Iterator[FrozenArrays]:
        for name, code in names.items():
            cohort.results.report("Freezing", name, len(table) / len(names))
            yield (own := kept_events(cohort, name))
            table.append((name, code, int(own.repeats.sum()), len(own.repeats)))

    write_frozen(output, contents, arrays(), [one[0] for one in attached.files.values()])
    result = pd.DataFrame(table, columns=["sample", "frozen_as", "events", "events_kept"])
    kept = {find_column(cohort, typed, "`keep`").name for typed in keep}
    left = [name for name in group_columns(cohort) if name not in kept]
    result.attrs["notes"] = [
        f"Wrote {output}, with {counted(len(names), 'sample')}. {HOLDS}",
        *[f"These groups of the sheet are not kept: {listing(left)} (`keep`)."] * bool(left),
    ]
    return result


def _settings(cohort: Cohort, names: Mapping[str, str]) -> dict[str, Any]:
    """Gates have their names of today, since the steps that renamed them are not kept."""
    settings, populations = cohort.settings, cohort.gating.populations
    analysed = [cohort.data.samples[name] for name in names]
    trusted = (find_sample(typed, analysed) for typed in settings.trusted_samples)
    matrix = max(sample.chosen_matrix for sample in analysed)
    return {name: getattr(settings, name) for name in INHERITED} | {
        "populations": populations.names if settings.populations else (),
        "parent": populations.parent or "",
        "trusted_samples": [names[name] for name in trusted if name],
        "sigma": current_sigma(cohort) if cohort.references else settings.sigma,
        "scaling": [replace(one, matrix=matrix) for one in cohort.pipeline.space.scalings],
    }


def _lots(cohort: Cohort) -> dict[str, int]:
    """Only their order is kept, since a lot is a checksum of the sample's name."""
    samples, seed = cohort.data.samples, cohort.settings.seed
    ordered = sorted(cohort.samples, key=lambda name: samples[name].lot or lot_of(name, seed))
    return {name: (at << 32) // (len(ordered) + 1) for at, name in enumerate(ordered, 1)}


def _sample(
    cohort: Cohort, name: str, code: str, row: dict[str, str], lot: int, attached: _Attachments
) -> FrozenSample:
    own, gate_set = cohort.data.samples[name], cohort.gating.gate_set(name)
    by_path, snapshot = {gate.path: gate for gate in gate_set.gates}, cohort.data.snapshot
    inventory, there = snapshot.inventory, snapshot.borrowed.get(name)
    inventory = snapshot.reference.inventory if snapshot.reference and there else inventory

    def frozen(gate: Gate) -> FrozenGate:
        is_list = any(isinstance(part, Listed) for part in parts(gate.shape))
        shape = None if is_list else shape_record(gate.shape, attached)
        return FrozenGate(gate.path, shape, gate.origin)

    curves = own.normalisation.curves if isinstance(own.normalisation, Correction) else ()
    return FrozenSample(
        name=code,
        content=own.content,
        channels=own.source.channels,
        units=tuple(stored_unit(own.source, at) for at in range(len(own.source.channels))),
        blank=own.blank,
        rising=inventory.rising[there or name],
        compensation=own.compensation,
        chosen_matrix=own.chosen_matrix,
        gate_matrix=gate_set.compensation,
        curves=tuple((at, before.tolist(), after.tolist()) for at, before, after in curves),
        gates=tuple(frozen(by_path[path]) for path in cohort.gating.summaries[name].paths),
        has_labels=own.has_labels,
        sheet=row,
        lot=lot,
        replaced=replaced_setup(own),
    )


def _decisions(
    cohort: Cohort, names: Mapping[str, str], attached: _Attachments
) -> Iterator[Decision]:
    """What was decided, as it stands, and not when or by whom."""
    gating, other = cohort.gating, cohort.data.snapshot.reference
    for decisions in (*([other.decisions] if other else []), cohort.data.snapshot.decisions):
        yield from portable_populations(decisions, attached)
    tubes = {*cohort.data.snapshot.inventory.samples, *(other.inventory.samples if other else ())}
    for rule, _ in rules_in_force(cohort.data.snapshot):
        if rule.control not in tubes:
            yield Decision(THRESHOLD, "", rule.names[0], msgspec.to_builtins(rule))
    for gate in sorted(locked_gates(cohort)):
        yield Decision(LOCK, "", gate, {"how": "locked"})
    for name, code in names.items():
        for gate in gating.counts(name):
            rejected = (name, gate) in gating.rejected
            if rejected or (gate in gating.automatic(name) and (name, gate) not in gating.excluded):
                value = {"verdict": REJECTED if rejected else ACCEPTED, "fingerprint": FINAL}
                yield Decision(VERDICT, code, "/".join(gating.own_path(name, gate)), value)
