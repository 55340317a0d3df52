"""Whether a sign-off still stands. It holds a fingerprint of all that its report rests on.

The fingerprints are of events and values, and so last through a copy of the study.
"""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from ..cohort import Cohort, cached, sample_state
from ..reference import reference_state
from ..store import decisions as kinds
from ..store.cache import digest
from ..store.decisions import SIGN_OFF, Decision
from ..store.shapes import shape_signature
from .ranges import find_reference_group, healthy_group, peers, reference_groups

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
_DIGITS = 12


@dataclass(frozen=True)
class SignOff:
    """A sample's last sign-off. ``withdrawn`` says why it stands no more.

    ``references`` are those of this study that it was read against; later ones do not join them.
    """

    step: int
    author: str
    time: str
    against: str
    references: tuple[str, ...]
    withdrawn: str

    def __str__(self) -> str:
        signed = f"by {self.author or 'an unnamed user'} on {moment(self.time)}"
        if self.withdrawn:
            return f"Sign-off withdrawn: {self.withdrawn}. It had been given {signed}."
        return f"Signed off {signed} (step {self.step} of the history)."


def moment(time: str) -> str:
    """A decision's time, to the minute."""
    return f"{time[:16].replace('T', ' ')} UTC"


def signature(cohort: Cohort, sample: str, against: str) -> Decision:
    """The decision that signs a sample off as it is now."""
    own = [name for name in cohort.references if name != sample]
    value = {
        "against": against,
        "references": sorted({cohort.data.samples[name].content for name in own}),
        "state": _state(cohort, sample, against, own),
    }
    return Decision(SIGN_OFF, sample, "", value)


@cached
def sign_offs(cohort: Cohort) -> dict[str, SignOff]:
    """That of each analysed sample which has ever had one, unless it was undone."""
    standing = [one for one in cohort.decisions.history if not one.undone]
    last = {one.sample: one for one in standing if one.kind == SIGN_OFF and one.value}
    found = {}
    for sample, one in ((name, last[name]) for name in cohort.samples if name in last):
        value, samples = one.value or {}, cohort.data.samples
        others = (name for name in cohort.samples if name != sample)
        own = tuple(name for name in others if samples[name].content in value["references"])
        now = _state(cohort, sample, value["against"], own)
        later = [d for d in standing if d.sample == sample and d.step > one.step]
        altered = {_ALTERS.get(d.kind) for d in later}
        changed = [part for part in now if part in altered or now[part] != value["state"].get(part)]
        why = f"its {' and '.join(changed)} changed since" if changed else ""
        if one.stale:
            why = "its file holds other events than it did then"
        elif undoing := next((d for d in later if d.kind == SIGN_OFF), None):
            why = f"{undoing.author} took it back on {moment(undoing.time)}"
        found[sample] = SignOff(one.step, one.author, one.time, value["against"], own, why)
    return found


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
    if typed:
        return find_reference_group(cohort, typed)
    signed = [one for one in cohort.decisions.in_force(SIGN_OFF) if one.value]
    earlier = sorted(signed, key=lambda one: (one.sample == sample, one.step), reverse=True)
    groups = ((one.value or {})["against"] for one in earlier)
    return next(filter(reference_groups(cohort).get, groups), healthy_group(cohort))


def _state(cohort: Cohort, sample: str, against: str, own: Collection[str]) -> dict[str, str]:
    """Each part's fingerprint, under the words for it."""
    among = {*own, *cohort.borrowed}
    samples, state = cohort.joint.data.samples, reference_state(cohort)
    people = sorted(
        (samples[n].content, p) for n, p in peers(cohort, sample, against, among).items()
    )
    theirs = sorted({_digest(_parts(cohort, name)) for name in own})
    row = sorted((str(column), v) for column, v in cohort.sheet.loc[sample].items() if v)
    return _parts(cohort, sample) | {
        _SHEET: _digest(row),
        "references": _digest(theirs, people, state and state.state),
    }


@cached
def _parts(cohort: Cohort, sample: str) -> dict[str, str]:
    own, gating = cohort.data.samples[sample], cohort.gating
    summary, gates = gating.summaries[sample], gating.gates_of(sample)
    shapes = sorted((one.path, shape_signature(one.shape)) for one in gates.values())
    return {
        _FILE: _digest(own.content, [(one.name, one.label) for one in own.source.channels]),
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
