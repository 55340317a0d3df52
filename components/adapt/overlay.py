"""The proposed gates, as the Gates page lays them over the saved ones, and how sure they are.

With ``adapt`` in the address they are shown, and ``group`` and ``from`` say which part of the
template they come from; ``choosing`` opens the form for those.
"""

from typing import Any

from ...core.adapt import Overlay, ProposedGate, Sources, chosen_template
from ...core.cohort import Cohort
from ...core.editing import SampleGates, shaping_edits
from ...core.notes import listing
from ..page import View
from ..readiness import if_ready

ADAPTING = ("adapt", "group", "from")
NO_PROPOSALS: dict[str, Any] = dict.fromkeys((*ADAPTING, "order", "choosing"))
_SURE, _UNSURE = 0.8, 0.5


def sources(cohort: Cohort, view: View) -> Sources:
    samples = tuple(filter(None, [view.get("from")]))
    return Sources(samples, chosen_template(cohort), view.get("group"))


def overlay(cohort: Cohort, view: View) -> Overlay | None:
    """The proposals, if they are asked for and there is something to take gates from."""
    if not (view.get("adapt") and (chosen_template(cohort) or cohort.references)):
        return None
    return Overlay.of(cohort, sources(cohort, view))


def shown_cohort(cohort: Cohort, view: View) -> Cohort:
    """The cohort whose names of gates the page uses."""
    return found.cohort if (found := overlay(cohort, view)) else cohort


def sample_gates(cohort: Cohort, view: View, sample: str) -> SampleGates:
    """A sample's gates with its proposals. While those are made again, the saved ones stand in."""
    if not (found := overlay(cohort, view)):
        return SampleGates(cohort, sample)
    if sample in cohort.gated:
        return if_ready(found.gates, sample) or SampleGates(found.cohort, sample)
    return found.gates(sample)


def confidence_mark(confidence: float) -> tuple[str, str]:
    """A badge's text and tone."""
    tone = "good" if confidence >= _SURE else "warning" if confidence >= _UNSURE else "bad"
    return f"{confidence:.0%} sure", tone


def origin_marks(cohort: Cohort, sample: str, gate: str) -> list[tuple[str, str]]:
    """Badges for a saved gate that is not simply the imported one."""
    origin, key = cohort.gating.origins(sample).get(gate), (sample, gate)
    if key in cohort.gating.rejected:
        return [("rejected", "bad")]
    if origin != "automatic":
        return [("edited", "info")] * (origin == "edited")
    if key not in cohort.gating.unconfirmed:
        return [("confirmed", "good")]
    confidence = saved_confidence(cohort, sample, gate)
    return [("automatic", "info"), *([] if confidence is None else [confidence_mark(confidence)])]


def saved_confidence(cohort: Cohort, sample: str, gate: str) -> float | None:
    """The confidence with which a gate was accepted that nobody has confirmed since."""
    if (sample, gate) not in cohort.gating.unconfirmed:
        return None
    decision = shaping_edits(cohort, sample)[gate].decision
    return (decision.value or {}).get("confidence") if decision else None


def proposal_text(proposal: ProposedGate) -> str:
    note = f" ({proposal.note})" if proposal.note else ""
    return f"Modelled on {listing(proposal.references, 3)}{note}."
