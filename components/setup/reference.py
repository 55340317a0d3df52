"""Set-up: the reference study, its changes, and freezing this study into one."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import dash_mantine_components as dmc

from ...core.cohort import FROZEN_SUFFIX, Cohort, StudyFolder, reference_path
from ...core.errors import CannotAnswer, InputError
from ...core.freeze import HOLDS, freeze, group_columns
from ...core.reference import reference_notes, reference_state, state_proposal
from ...core.setup import find_problem
from ..form import Edits, Form, foot, section
from ..page import Children, Download, Outcome, Press, View
from ..widgets import button, download_name, facts, field_id, kept, muted, note_list, submitting
from ..workbench import OpenStudy, below_root

_MOST_OFFERED = 200


def choice(study: OpenStudy, view: View) -> Children:
    path = reference_path(study.request.folder, study.snapshot().settings)
    field = dmc.Autocomplete(
        id=field_id("reference"),
        label="Read these samples against",
        placeholder="None; or choose another study's folder, or a frozen study",
        data=[_shown(study, place) for place in _beside(study)],
        value=_shown(study, path) if path else "",
        size="xs",
        w=400,
        **kept(path),
    )
    return [
        submitting(field, button("Save", "reference", primary=True)),
        muted(
            "Its gated samples, with their edits and verdicts, then serve to propose, check and "
            "repair gates here, to estimate proportions and to find rare cells. Its scaling, "
            "bandwidth and accepted populations are used too. It is only read, and its samples "
            "count in no table or comparison of this study."
        ),
    ]


def _shown(study: OpenStudy, path: Path) -> str:
    return (path.relative_to(study.root) if path.is_relative_to(study.root) else path).as_posix()


def _beside(study: OpenStudy) -> list[Path]:
    """The folders and frozen studies beside the study, and the frozen ones in it."""
    folder = study.request.folder
    near = [*folder.glob(f"*{FROZEN_SUFFIX}"), *folder.parent.glob("[!.]*")]
    found = (path for path in near if path.is_dir() or path.suffix.lower() == FROZEN_SUFFIX)
    offered = (p for p in found if p != folder and p.resolve().is_relative_to(study.root))
    return sorted(offered)[:_MOST_OFFERED]


def save_choice(study: OpenStudy, press: Press) -> Outcome:
    """The setting names it from the study's folder, so that the two can move together."""
    request, typed = study.request, (press.fields.get("reference") or "").strip()
    now = reference_path(request.folder, study.snapshot().settings)
    if typed == (_shown(study, now) if now else ""):
        return Outcome("Nothing was changed.")
    if not typed:
        return Outcome("This study has no reference study now.", settings={"reference_study": ""})
    path = below_root(study.root, typed)
    trial = replace(request, options={**request.options, "reference_study": path})
    if error := find_problem(StudyFolder(trial, compute=False).snapshot()):
        raise InputError("Not saved", error.cause, error.remedy) from error
    relative = Path(os.path.relpath(path, request.folder)).as_posix()
    return Outcome(f"The reference study is {path.name}.", settings={"reference_study": relative})


def in_use(cohort: Cohort, view: View) -> Children:
    if not (found := reference_state(cohort)):
        raise CannotAnswer("None is chosen, so this study's samples are judged by each other.")
    numbers = {"Study": found.name, "Samples": found.samples, "Gated by a person": found.gated}
    accept = button("Accept the change", "reference-state", argument=found.state, primary=True)
    return [
        facts({**numbers, "State": found.state}),
        note_list([note for note in reference_notes(cohort) if note.level != "info"]),
        foot(accept) if found.changes else muted("The report names this state."),
    ]


def accept_state(cohort: Cohort, press: Press) -> Outcome:
    if not (found := reference_state(cohort)) or found.state != press.argument:
        raise CannotAnswer("The reference study has changed again, so nothing was accepted.")
    state_proposal(cohort).accept()
    return Outcome(f"Accepted the state {found.state}.")


def freezing(cohort: Cohort, view: View) -> Children:
    form, columns = Form(cohort.data.folder), group_columns(cohort.joint)
    hint = (
        "Reference ranges can then be given for one of their groups. Keep none that names people."
    )
    return [
        muted(f"One file, which another site can choose as its reference study. {HOLDS}"),
        muted("It takes in the reference study's samples too.") if cohort.borrowed else None,
        section("Columns to keep", hint, form.ticks("keep", columns, ())) if columns else None,
        foot(button("Download the frozen study", "freeze", argument=form.shown)),
    ]


def download_frozen(cohort: Cohort, press: Press) -> Outcome:
    keep, store = Edits.of(press).ticked("keep")[0], cohort.data.snapshot.store.folder
    cohort.pipeline.keep_scaling()
    with tempfile.TemporaryDirectory(dir=store) as scratch:
        freeze(cohort, written := Path(scratch, f"study{FROZEN_SUFFIX}"), keep)
        file = written.rename(f"{scratch}{FROZEN_SUFFIX}")
    name = download_name(cohort, "frozen") + FROZEN_SUFFIX
    message = "The frozen study is ready. Its samples are R01, R02… in the order of their names."
    return Outcome(message, download=Download(name, file))
