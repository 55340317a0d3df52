"""Controls, buttons and tables. `assets/view.js` connects them to the view and the actions."""

import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dash_ag_grid as dag
import dash_mantine_components as dmc
import pandas as pd
from dash import html

from ..core.cohort import Cohort
from ..core.embedding import current_sigma, sigma_grid
from ..core.formats.spreadsheet import csv_text
from ..core.notes import Note, by_kind, listing
from ..core.store.cache import digest
from .page import Action, Children, Download, Outcome, View
from .plots.theme import gate_colours
from .wording import on_screen

Options = Mapping[str, str] | Sequence[str]
"""Values, or values mapped to their labels."""

_MOST_NAME_LETTERS = 120
_WIDEST_LIST = 420
_LEVELS = {"skipped": ("Skipped", "bad"), "warning": ("Check", "warning"), "info": ("Note", "info")}


def row(*children: Children) -> Children:
    """Controls side by side."""
    return html.Div(list(children), className="row")


def muted(text: Children) -> Children:
    """A remark. It may be the library's, and name a setting."""
    return html.P(on_screen(text) if isinstance(text, str) else text, className="muted")


def badge(text: str, tone: str = "info") -> Children:
    """A small label; ``tone`` is ``info``, ``good``, ``warning`` or ``bad``."""
    return html.Span(text, className=f"badge {tone}")


def swatch(colour: str) -> Children:
    return html.Span(className="swatch", style={"background": colour})


def gate_label(cohort: Cohort, gate: str, text: str = "") -> Children:
    """A gate's short name, or ``text``, after its colour."""
    name = text or cohort.index.short[gate]
    return html.Span([swatch(gate_colours(cohort)[gate]), name], title=gate)


def data_attributes(**values: Any) -> dict[str, Any]:
    """What an element tells the scripts: texts as they are, and all else as JSON."""
    return {f"data-{k}": v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}


def facts(values: Mapping[str, Children], *, small: bool = False) -> Children:
    """Values under their names, side by side."""
    items = [html.Div([html.Dt(name), html.Dd(value)]) for name, value in values.items()]
    return html.Dl(items, className="facts small" if small else "facts")


def plain_table(titles: Sequence[str], rows: Iterable[Sequence[Children]]) -> Children:
    """A short table, with all columns but the first aligned to the right."""
    body = html.Tbody([html.Tr([html.Td(cell) for cell in cells]) for cells in rows])
    return html.Table([html.Thead(html.Tr([html.Th(t) for t in titles])), body], className="plain")


def button(
    label: str,
    action: str,
    *,
    argument: Any = None,
    key: str = "",
    primary: bool = False,
    disabled: bool = False,
) -> Children:
    """A button that runs one of the page's actions. ``key`` presses it from the keyboard."""
    data = {"data-action": action, "data-argument": json.dumps(argument)}
    return _button(label, data, key, "button primary" if primary else "button", disabled)


def command(label: str, name: str, *, argument: Any = None, key: str = "") -> Children:
    """A button that a script in `assets` answers, as ``gatescope.commands[name]``."""
    data = {"data-command": name, "data-argument": json.dumps(argument)}
    return _button(label, data, key, "button", False)


def go(label: Children, *, key: str = "", disabled: bool = False, **view: str | None) -> Children:
    """A button that changes the view; ``page=`` leads to another page."""
    return _button(label, {"data-view": json.dumps(view)}, key, "button", disabled)


def link(label: Children, **view: str | None) -> Children:
    """As `go`, but it looks like a link."""
    return _button(label, {"data-view": json.dumps(view)}, "", "link", False)


def _button(label: Children, data: dict[str, Any], key: str, look: str, disabled: bool) -> Children:
    shown = {"ArrowLeft": "←", "ArrowRight": "→", "ArrowUp": "↑", "ArrowDown": "↓"}.get(key, key)
    children = [label, html.Kbd(shown.upper())] if key else label
    keys: dict[str, Any] = {"data-key": key, "aria-keyshortcuts": key} if key else {}
    return html.Button(children, className=look, disabled=disabled, **data, **keys)


def control_id(key: str, value: Any, steps: Sequence[str] = ()) -> dict[str, str]:
    """The id that binds a component's ``value`` to a key of the view.

    With ``steps``, the value is a place among them. The id carries the first value, so that the
    browser can tell a control that appears from one that the user has changed.
    """
    setup = json.dumps([value, steps, secrets.token_hex(4)])
    return {"control": key, "setup": setup.encode().hex()}


def field_id(name: str) -> dict[str, str]:
    """The id that passes a component's ``value`` to actions, as ``press.fields[name]``."""
    return {"field": name}


def kept(subject: object) -> dict[str, Any]:
    """A field's properties that keep what the user entered about ``subject`` through redraws."""
    return {"persistence": digest(subject), "persistence_type": "memory"}


def submitting(field: Children, submit: Children) -> Children:
    """A field beside the button that Enter in it presses."""
    return html.Div([field, submit], className="row submitting")


def choices(options: Options) -> list[dict[str, str]]:
    """Options as Mantine's inputs take them."""
    labels = options if isinstance(options, Mapping) else {value: value for value in options}
    return [{"value": value, "label": label} for value, label in labels.items()]


def list_width(options: Options, least: int) -> int:
    """The pixels that a drop-down list needs to show its longest option."""
    longest = max((len(option["label"]) for option in choices(options)), default=0)
    return max(least, min(7 * longest + 50, _WIDEST_LIST))


def select(
    key: str,
    label: str,
    options: Options,
    value: str,
    *,
    width: int = 190,
    optional: bool = False,
    placeholder: str = "",
) -> Children:
    """A drop-down list for a key of the view. It grows beyond ``width`` to show long names."""
    return dmc.Select(
        id=control_id(key, value or None),
        label=label,
        data=choices(options),
        value=value or None,
        searchable=len(options) > 12,
        allowDeselect=False,
        clearable=optional,
        placeholder=placeholder,
        size="xs",
        w=list_width(options, width),
        comboboxProps={"width": "max-content", "position": "bottom-start"},
    )


def picker(view: View, key: str, label: str, options: Options, width: int = 190) -> Children:
    """A `select` that starts at its first option."""
    return select(key, label, options, view.choice(key, list(options)), width=width)


def optional_picker(
    view: View, key: str, label: str, options: Options, empty: str = "", width: int = 190
) -> Children:
    """A `select` that may be left ``empty``. Without options there is none."""
    value = view.choice(key, list(options), "")
    control = select(key, label, options, value, width=width, optional=True, placeholder=empty)
    return control if options else None


def axis_pickers(cohort: Cohort, view: View, width: int) -> list[Children]:
    """The markers of an event plot."""
    return [
        optional_picker(view, key, label, cohort.markers, "Automatic", width)
        for key, label in (("x", "Across"), ("y", "Up"))
    ]


def multi_select(
    key: str, label: str, options: Options, values: Sequence[str], **more: Any
) -> Children:
    """A list from which several are chosen. The view holds them joined by commas."""
    look = {"label": label, "size": "xs", "miw": 170, **more}
    chosen = list(values)
    return dmc.MultiSelect(id=control_id(key, chosen), data=choices(options), value=chosen, **look)


def segmented(view: View, key: str, label: str, options: Options) -> Children:
    """A few options side by side, for a key of the view."""
    value = view.choice(key, list(options))
    control = dmc.SegmentedControl(
        id=control_id(key, value), data=choices(options), value=value, size="xs", **named(label)
    )
    return html.Div([html.Span(label, className="label"), control], className="labelled")


def slider(
    key: str, label: str, steps: Sequence[float], value: float, *, width: int = 260
) -> Children:
    """A slider over ``steps`` that changes a key of the view while it is dragged."""
    texts = [repr(float(step)).removesuffix(".0") for step in steps]
    place = min(range(len(steps)), key=lambda index: abs(steps[index] - value))
    control = dmc.Slider(
        id=control_id(key, place, texts),
        min=0,
        max=len(steps) - 1,
        value=place,
        updatemode="drag",
        label=None,
        thumbLabel=label,
        w=width,
        my=7,
    )
    data = data_attributes(shows=key)
    title = html.Span([f"{label} ", html.Output(f"{value:g}", **data)], className="label")
    return html.Div([title, control], className="labelled")


def sigma_slider(cohort: Cohort) -> Children:
    """The bandwidth, which every page follows."""
    sigma = current_sigma(cohort)
    return slider("sigma", "Bandwidth σ", sorted({*sigma_grid(cohort), sigma}), sigma)


def without_picker(cohort: Cohort, view: View) -> Children:
    """Markers to leave out for a while, on every page, beside those that the study leaves out."""
    markers = Cohort.of(cohort.data.snapshot).markers if view.get("without") else cohort.markers
    left_out = [marker for marker in markers if marker not in cohort.markers]
    most = len(markers) - 1
    control = multi_select("without", "Leave out markers", markers, left_out, maxValues=most)
    saved = cohort.data.snapshot.settings.exclude_markers
    back = button(f"Put back {listing(saved, 3)}", "take-markers-in")
    label = html.Span("Left out of the study", className="label")
    return row(control, html.Div([label, back], className="labelled")) if saved else control


def sample_picker(samples: Sequence[str], current: str, *, label: str = "Sample") -> Children:
    """A list of samples, between buttons for the previous and the next (the arrow keys)."""
    names = json.dumps(list(samples))
    steps = [
        _button(text, {"data-step": step, "data-samples": names}, key, "button", False)
        for text, step, key in (("Previous", -1, "ArrowLeft"), ("Next", 1, "ArrowRight"))
    ]
    picker = select("sample", label, samples, current, width=110, placeholder="Choose one")
    return row(picker, *steps)


def gate_picker(
    cohort: Cohort, gates: Iterable[str], current: str, label: str = "Gate"
) -> Children:
    names = {gate: cohort.index.short[gate] for gate in gates}
    return select("gate", label, names, current, width=220)


def note_list(notes: Iterable[Note]) -> Children:
    """A line for each kind of note, after a label of its gravity. The rest is folded away."""

    def said(note: Note) -> list[Children]:
        return [html.B(f"{note.topic}: ") if note.topic else "", on_screen(note.text)]

    items = []
    for kind in by_kind(notes):
        rest = [html.P(text) for text in kind.first.folded]
        rest += [html.P([*said(note), " ", " ".join(note.folded)]) for note in kind.others]
        title = html.Summary(kind.more if kind.others else "Details")
        folded = [html.Details([title, *rest], className="folded")] if rest else []
        text = html.Div([*said(kind.first), *folded])
        items.append(html.Li([badge(*_LEVELS[kind.first.level]), text]))
    return html.Ul(items, className="notes")


def grid(
    table: pd.DataFrame,
    *,
    formats: Mapping[str, str] | None = None,
    views: Sequence[Mapping[str, str | None]] | None = None,
    column_views: Mapping[str, Mapping[str, str]] | None = None,
    most_rows: int = 12,
) -> Children:
    """A sortable table.

    ``formats`` maps columns to d3 number formats, such as ``.1%``. A click on a cell, or Enter,
    changes the view by its row's entry in ``views`` and its column's in ``column_views``.
    """
    columns = []
    for place, (name, values) in enumerate(table.items()):
        column: dict[str, Any] = {"field": f"c{place}", "headerName": str(name)}
        column["context"] = (column_views or {}).get(str(name), {})
        if values.dtype.kind in "iuf":
            form = (formats or {}).get(str(name), ",d" if values.dtype.kind in "iu" else ",.4~r")
            text = f"params.value == null ? '' : d3.format('{form}')(params.value)"
            width = max(84, 7 * max(map(len, str(name).split()), default=0) + 36)
            column |= {"type": "rightAligned", "valueFormatter": {"function": text}}
            column |= {"minWidth": min(width, 240)}
        else:
            longest = max(map(len, map(str, [*values, *str(name).split()])), default=0)
            column |= {"minWidth": min(7 * longest + 36, 340), "tooltipField": f"c{place}"}
            column |= {"flex": max(longest // 14, 1), "cellDataType": "text"}
            if place and 7 * longest + 36 > 340:  # A sentence takes several lines.
                column |= {"minWidth": 170, "wrapText": True, "autoHeight": True}
        pinned = {"pinned": True, "width": column["minWidth"], "flex": 0}
        columns.append({**column, **(pinned if place == 0 and table.shape[1] > 8 else {})})
    plain = table.astype(object).where(table.notna(), None)
    rows = plain.set_axis([column["field"] for column in columns], axis=1).to_dict("records")
    for record, view in zip(rows, views or (), strict=False):
        record["view"] = view
    options = {
        "rowHeight": 30,
        "headerHeight": 34,
        "animateRows": False,
        "enableBrowserTooltips": True,
    }
    fits = len(table) <= most_rows
    shown = dag.AgGrid(
        rowData=rows,
        columnDefs=columns,
        defaultColDef={"flex": 1, "wrapHeaderText": True, "autoHeaderHeight": True},
        dashGridOptions={**options, "domLayout": "autoHeight" if fits else "normal"},
        eventListeners={name: ["followCell(params)"] for name in ("cellClicked", "cellKeyDown")},
        style={"height": None if fits else 30 * most_rows + 56},
        className="grid selectable" if views else "grid",
    )
    # A grid keeps its first number formats, so other columns get a new one.
    return html.Div(shown, key=digest(columns))


def csv_download(cohort: Cohort, name: str, table: pd.DataFrame) -> Download:
    """A table as a file that Excel opens with its accents intact."""
    return Download(f"{download_name(cohort, name)}.csv", "\ufeff" + csv_text(table))


def csv_action(name: str, table: Callable[[Cohort], pd.DataFrame]) -> Action:
    """Downloads a table that does not depend on the view."""
    return Action(lambda cohort, _: Outcome(download=csv_download(cohort, name, table(cohort))))


def download_name(cohort: Cohort, shows: str) -> str:
    """A file's name without its extension: the study, and what the file shows."""
    words = [cohort.data.folder.name, shows, "simulated" * cohort.data.simulated]
    return re.sub(r"[^\w.+-]+", "-", " ".join(words)).strip("-.")[:_MOST_NAME_LETTERS]


def named(label: str) -> dict[str, Any]:
    """What a screen reader calls an input that has no label of its own."""
    return {"aria-label": label}
