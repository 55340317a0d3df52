"""Forms that save only what the user changed, so that two tabs do not undo each other."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import dash_mantine_components as dmc
from dash import dcc, html

from ..core.cohort import Snapshot
from ..core.setup import changes_to_save
from .page import Children, Outcome, Press
from .widgets import Options, button, choices, field_id, kept, muted, row

# Dash draws only the visible part of a longer list, where the browser's search finds no name.
_MOST_TICKS = 50


def field_name(name: str) -> str:
    """A name that is safe in a component's id, whatever a marker is called."""
    return name.encode().hex()


@dataclass(frozen=True)
class Form:
    """Makes inputs, and remembers what each showed at first. The Save button carries that back.

    What the user has entered and not saved stays through redraws and changes of page, until
    ``subject`` (the study, and any settings that the inputs do not show) changes.
    """

    subject: object
    shown: dict[str, Any] = field(default_factory=dict)

    def _input(self, kind: Callable[..., Children], name: str, value: Any, **look: Any) -> Children:
        self.shown[name] = value
        return kind(id=field_id(field_name(name)), value=value, **kept(self.subject), **look)

    def ticks(self, name: str, options: Options, ticked: Iterable[str]) -> Children:
        """A list of tick boxes. Lists whose names agree up to a colon count as one."""
        every, on, lists = choices(options), set(ticked), []
        for start in range(0, len(every), _MOST_TICKS):
            own = every[start : start + _MOST_TICKS]
            value = [option["value"] for option in own if option["value"] in on]
            part = f"{name}:from {start}" if start else name
            lists.append(self._input(dcc.Checklist, part, value, options=own))
        return html.Div(lists, className="ticks")

    def choice(self, name: str, options: Options, value: str, **look: Any) -> Children:
        """A drop-down list. It offers ``value`` even where that is no longer an option."""
        data = choices(options) + ([] if value in options else choices([value]))
        look |= {"data": data, "allowDeselect": False, "searchable": len(data) > 12, "size": "xs"}
        drop_down = {"width": "max-content", "position": "bottom-start"}
        return self._input(dmc.Select, name, value, comboboxProps=drop_down, **look)

    def text(self, name: str, value: str, **look: Any) -> Children:
        return self._input(dmc.TextInput, name, value, size="xs", **look)

    def save(self, action: str, remark: str = "", *others: Children) -> Children:
        """The Save button. Make it after the inputs."""
        save = button("Save", action, argument=self.shown, primary=True)
        unsaved = html.Span("Not saved yet", className="badge warning unsaved")
        return foot(save, unsaved, *others, muted(remark))


@dataclass(frozen=True)
class Edits:
    """A form's values as it showed them, and as the user left them."""

    before: Mapping[str, Any]
    after: Mapping[str, Any]

    @classmethod
    def of(cls, press: Press) -> "Edits":
        shown = press.argument
        return cls(shown, {n: press.fields.get(field_name(n), old) for n, old in shown.items()})

    def text(self, name: str) -> str:
        return str(self.after.get(name) or "").strip()

    def changed(self, kind: str) -> dict[str, str]:
        """The new texts of the inputs named ``kind`` or ``kind:key``, by key."""
        return {
            name.partition(":")[2]: self.text(name)
            for name, old in self.before.items()
            if name.partition(":")[0] == kind and self.text(name) != old
        }

    def settings(self, *names: str) -> dict[str, Any]:
        """The changes to inputs that are named after their settings."""
        return {name: value for name in names for value in self.changed(name).values()}

    def ticked(self, kind: str) -> tuple[list[str], list[str]]:
        """What was newly ticked, and what was unticked."""
        before, after = (
            [v for n, own in side.items() if n.partition(":")[0] == kind for v in own or ()]
            for side in (self.before, self.after)
        )
        return [v for v in after if v not in before], [v for v in before if v not in after]


def saving(snapshot: Snapshot, wanted: Mapping[str, Any], remark: str = "") -> Outcome:
    """The outcome of a form's Save button."""
    changes, message = changes_to_save(snapshot, wanted, remark)
    return Outcome(message, settings=changes)


def section(title: str, hint: str, *content: Children) -> Children:
    """A part of a form, under its own heading."""
    return html.Div([html.H3(title), muted(hint) if hint else None, *content], className="part")


def foot(*content: Children) -> Children:
    """A row of buttons that stays in view below a long form."""
    return html.Div(row(*content), className="save")


def table(titles: Iterable[Children], rows: Iterable[Children]) -> Children:
    """A table whose heading stays in view. ``rows`` are whole rows."""
    head = html.Thead(html.Tr([html.Th(title) for title in titles]))
    return html.Div(html.Table([head, html.Tbody(list(rows))]), className="sheet", tabIndex=0)


def cells(*contents: Children) -> Children:
    return html.Tr([html.Td(content) for content in contents])
