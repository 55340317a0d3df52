"""The library's messages, for somebody who has a page in front of them and no command line."""

from ..core.errors import worded
from ..core.store.settings import TITLES

_CONTROLS = TITLES | {
    "adjust": "Adjust for",
    "against": "Reference group",
    "anchors": "Anchors",
    "background": "Subtract background",
    "baseline": "Baseline until",
    "anew": "Grow the tree again",
    "clusters": "Populations",
    "control": "Control",
    "controls": "Single stains from another folder",
    "date": "Date",
    "hide": "Test by hiding",
    "hold_out": "Test by hiding",
    "keep": "Biology to keep",
    "levels": "Groups",
    "marker": "Marker",
    "match": "Of the same",
    "measure": "Show",
    "method": "Method",
    "pair": "Pair by",
    "patient": "Patient",
    "percentile": "Percentile",
    "population": "Gate",
    "reference": "Labels",
    "references": "It was drawn on",
    "sample": "Sample",
    "samples": "Samples",
    "template": "Take the gates from",
    "template_group": "Group",
    "trust": "Trusted samples",
    "within": "Compare within",
}
_AT_THE_START = ("device", "scheduler", "store", "strict")


def on_screen(message: object) -> str:
    """An error or a note, with the control of each setting that it names."""

    def word(name: str, value: str) -> str | None:
        if name in _AT_THE_START:  # These have no control: the dashboard is started with them.
            return f"{flag(name)} {value}".strip()
        if name == "by":  # Compare and Normalise each have their own label for it.
            return "The chosen column"
        return f"“{_CONTROLS[name]}{f': {value}' * bool(value)}”" if name in _CONTROLS else None

    return worded(message, word)


def flag(setting: str) -> str:
    """The option that gives a setting when the dashboard is started."""
    return f"--{setting.replace('_', '-')}"
