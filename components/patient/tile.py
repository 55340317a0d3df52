"""On Samples: one patient's report, and its sign-off."""

from dash import html

from ...core.cohort import Cohort
from ...core.errors import CannotAnswer
from ...core.history import Step
from ...core.patient import reference_groups, sign_off, sign_offs, usual_group
from ..page import Action, Block, Children, Download, Outcome, Press, View
from ..selection import chosen_sample
from ..widgets import button, download_name, row, select


def _report(cohort: Cohort, view: View) -> Children:
    if not cohort.joint.gated:
        return None
    usual = usual_group(cohort, sample := chosen_sample(cohort, view))
    groups = list(dict.fromkeys([*reference_groups(cohort), usual]))
    group = view.choice("against", groups, usual)
    signed, asked = sign_offs(cohort).get(sample), {"sample": sample, "against": group}
    stands = signed is not None and not signed.withdrawn
    is_done = signed is not None and stands and signed.against == group
    names = {name: name for name in groups} | {"all": "All references"}
    told = f"{signed}" + f" Against {signed.against}." * (stands and not is_done) if signed else ""
    return row(
        select("against", "Reference group", names, group),
        button("Patient's report", "patient", argument=asked),
        None if is_done else button("Sign off", "sign-off", argument=asked),
        html.Span(told, className=f"signed {'good' if stands else 'bad'}") if told else None,
        button("Withdraw", "sign-off", argument={**asked, "withdraw": True}) if stands else None,
    )


def _download(cohort: Cohort, press: Press) -> Outcome:
    from .document import patient_html

    sample = cohort.gating.find_sample(press.argument["sample"])
    content = patient_html(cohort, sample, press.argument["against"])
    file = Download(f"{download_name(cohort, f'{sample} report')}.html", content)
    return Outcome(f"The report of {sample} is ready. Open it to print it.", download=file)


def _sign(cohort: Cohort, press: Press) -> Outcome:
    sample, against = cohort.gating.find_sample(press.argument["sample"]), press.argument["against"]
    if (shown := press.view.get("sample") or sample) != sample:  # The button was not redrawn yet.
        raise CannotAnswer(f"The page was turning from {sample} to {shown}. Nothing was signed.")
    proposal = sign_off(cohort, sample, against, withdraw="withdraw" in press.argument)
    proposal.accept()
    return Outcome(
        f"{Step(proposal.decisions)}." if proposal.decisions else "It is signed off already."
    )


REPORT = Block("patient", _report, uses=("sample", "against"))
REPORT_ACTIONS = {
    "patient": Action(_download, heavy=True),
    "sign-off": Action(_sign, in_order=True),
}
