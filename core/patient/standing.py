"""Whether a sign-off still stands. It keeps its report, and a fingerprint of the sample.

The fingerprints are of events and values, and so last through a copy of the study.
"""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from ..cohort import Cohort, cached, sample_state
from ..reference import reference_state
from ..store import decisions as kinds
from ..store.cache import digest
from ..store.decisions import SIGN_OFF, Decision
from ..store.shapes import shape_signature
from .ranges import find_reference_group, givers, healthy_group, reference_groups

_FILE, _GATES, _CLEANING, _VERDICTS, _SHEET = (
    "file",
    "gates",
    "cleaning",
    "verdicts",
    "sheet values",
)
_ALTERS = {
    **{kinds.GATE: _GATES, kinds.NODE: _GATES, kinds.MASK: _CLEANING, kinds.SHEET: _SHEET},
    **{kinds.VERDICT: _VERDICTS, kinds.NOTE: _VERDICTS},
}
_DIGITS, _FOLDER = 12, "reports"


@dataclass(frozen=True)
class SignOff:
    """A sample's last sign-off. ``withdrawn`` says why it stands no more.

    ``report`` holds what was signed. It is ``outdated`` once the references have changed.
    """

    step: int
    author: str
    time: str
    against: str
    report: bytes
    outdated: bool
    withdrawn: str

    def __str__(self) -> str:
        signed = f"by {self.author or 'an unnamed user'} on {moment(self.time)}"
        if self.withdrawn:
            return f"Sign-off withdrawn: {self.withdrawn}. It had been given {signed}."
        since = " The references have changed since, and it keeps the ranges and calls of then."
        return f"Signed off {signed} (step {self.step} of the history).{since * self.outdated}"


def moment(time: str) -> str:
    """A decision's time, to the minute."""
    return f"{time[:16].replace('T', ' ')} UTC"


def signature(cohort: Cohort, sample: str, against: str, report: bytes) -> Decision:
    """The decision that signs a sample off as it is now."""
    value = {
        "against": against,
        "report": cohort.decisions.file.attach(report, _FOLDER, ".json"),
        "references": _references(cohort, sample),
        "state": _state(cohort, sample),
    }
    return Decision(SIGN_OFF, sample, "", value)


@cached
def sign_offs(cohort: Cohort) -> dict[str, SignOff]:
    """That of each analysed sample which has ever had one, unless it was undone."""
    standing = [one for one in cohort.decisions.history if not one.undone]
    last = {one.sample: one for one in standing if one.kind == SIGN_OFF and one.value}
    found = {}
    for sample, one in ((name, last[name]) for name in cohort.samples if name in last):
        value, now = one.value or {}, _state(cohort, sample)
        report = _report(cohort, value["report"])
        later = [d for d in standing if d.sample == sample and d.step > one.step]
        altered = {_ALTERS.get(d.kind) for d in later}
        changed = [part for part in now if part in altered or now[part] != value["state"].get(part)]
        why = f"its {' and '.join(changed)} changed since" if changed else ""
        if one.stale:
            why = "its file holds other events than it did then"
        elif undoing := next((d for d in later if d.kind == SIGN_OFF), None):
            why = f"{undoing.author} took it back on {moment(undoing.time)}"
        elif not report:
            why = f"the signed report is missing or damaged, in the decisions' folder {_FOLDER}"
        told = value["against"], report, value["references"] != _references(cohort, sample)
        found[sample] = SignOff(one.step, one.author, one.time, *told, why)
    return found


def _report(cohort: Cohort, name: str) -> bytes:
    """As it was signed; or nothing."""
    file = cohort.decisions.file
    try:
        content = (file.folder / _FOLDER / f"{Path(name).name}.json").read_bytes()
    except OSError:
        return b""
    return content if file.name_of(content) == name else b""


def sign_offs_table(cohort: Cohort) -> pd.DataFrame:
    """See `Study.sign_off`."""
    rows = [
        (sample, not one.withdrawn, one.author, one.time, one.against, one.withdrawn)
        for sample, one in sign_offs(cohort).items()
    ]
    columns = ["sample", "signed", "author", "time", "against", "withdrawn"]
    return pd.DataFrame(rows, columns=columns).astype({"signed": bool})


def usual_group(cohort: Cohort, sample: str, typed: str = "") -> str:
    """The group that was typed; else that of the sample's or the last sign-off; or the healthy."""
    if (own := sign_offs(cohort).get(sample)) and not own.withdrawn and typed in ("", own.against):
        return own.against
    if typed:
        return find_reference_group(cohort, typed)
    signed = [one for one in cohort.decisions.in_force(SIGN_OFF) if one.value]
    earlier = sorted(signed, key=lambda one: (one.sample == sample, one.step), reverse=True)
    groups = ((one.value or {})["against"] for one in earlier)
    return next(filter(reference_groups(cohort).get, groups), healthy_group(cohort))


def _references(cohort: Cohort, sample: str) -> str:
    """Changes with the other samples that a report is read against."""
    others = sorted(one for name, one in _fingerprints(cohort).items() if name != sample)
    state = reference_state(cohort)
    return _digest("".join(others), state and state.state)


@cached
def _fingerprints(cohort: Cohort) -> dict[str, str]:
    return {name: _digest(_state(cohort, name)) for name in {*givers(cohort)} & {*cohort.samples}}


@cached
def _state(cohort: Cohort, sample: str) -> dict[str, str]:
    """Each part's fingerprint, under the words for it."""
    own, gating = cohort.data.samples[sample], cohort.gating
    summary, gates = gating.summaries[sample], gating.gates_of(sample)
    shapes = sorted((one.path, shape_signature(one.shape)) for one in gates.values())
    return {
        _FILE: _digest(own.content, [(one.name, one.label) for one in own.source.channels]),
        "file's name": _digest(PurePosixPath(own.file).name),
        _SHEET: _digest(sorted((str(c), v) for c, v in cohort.sheet.loc[sample].items() if v)),
        _CLEANING: _digest(own.mask),
        "matrix": _digest(sample_state(own)),
        _GATES: _digest(sorted(zip(summary.paths, summary.fingerprints, strict=True)), shapes),
        "normalisation": _digest(own.normalisation),
        _VERDICTS: _digest(
            sorted(g.path for n, g in gates.items() if (sample, n) in gating.excluded)
        ),
    }


def _digest(*parts: object) -> str:
    return digest(*parts)[:_DIGITS]
