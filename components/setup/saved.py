"""Set-up: features and seed, every saved setting, and the way back from a bad one."""

from typing import Any

from ...core.errors import InputError
from ...core.notes import listing
from ...core.setup import default
from ...core.store.location import open_store
from ...core.store.settings import TITLES, load_settings, shown
from ...core.store.settings_repair import repair_settings
from ..form import Edits, Form, cells, saving, table
from ..page import Children, Outcome, Press, View
from ..widgets import badge, button, muted, row
from ..workbench import OpenStudy


def randomness(study: OpenStudy, view: View) -> Children:
    settings, form = study.snapshot().settings, Form(study.request.folder)
    numeric: dict[str, Any] = {"w": 130, "inputProps": {"inputMode": "numeric"}}
    return [
        row(
            form.text("features", str(settings.features), label="Features", **numeric),
            form.text("seed", str(settings.seed), label="Seed", **numeric),
            form.text("author", settings.author, label="Author", placeholder=settings.user, w=130),
        ),
        muted(
            "More features give finer distances and take longer; 1000 suits most studies. The seed "
            "decides which are drawn: a finding that goes away with another seed is not firm. "
            "The history names the author, or else this computer's user."
        ),
        form.save(
            "randomness", "Other features, or another seed, have every sample analysed again."
        ),
    ]


def saved(study: OpenStudy, view: View) -> Children:
    snapshot = study.snapshot()
    in_file, rows = load_settings(snapshot.store, {}), []
    for name, title in TITLES.items():
        value, in_use = getattr(in_file, name), getattr(snapshot.settings, name)
        if value != default(name) or in_use != value:
            text = [shown(value)]
            if in_use != value:
                text += [" ", badge(f"This run uses {shown(in_use)}", "warning")]
            rows.append(cells(title, text, button("Reset", "reset", argument=name)))
    return [
        table(("Setting", "Saved", ""), rows) if rows else muted("Every setting has its default."),
        muted(f"Kept in {snapshot.store.settings_files[-1]}"),
    ]


def save_randomness(study: OpenStudy, press: Press) -> Outcome:
    return saving(study.snapshot(), Edits.of(press).settings("features", "seed", "author"))


def reset(study: OpenStudy, press: Press) -> Outcome:
    name = press.argument
    if name not in TITLES:
        raise InputError(str(name), "there is no such setting", "Reload the page.")
    changes = {name: default(name)}
    return Outcome(f"Back to the default: {TITLES[name].lower()}.", settings=changes)


def repair(study: OpenStudy, press: Press) -> Outcome:
    copy, lost = repair_settings(open_store(study.request.folder, study.request.store))
    return Outcome(f"Taken out: {listing(lost)}. The file as it was is kept as {copy.name}.")
