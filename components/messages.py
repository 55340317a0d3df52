"""What a tile shows in place of its content."""

import traceback

from dash import html

from ..core.cohort import WorkspaceChoice
from ..core.errors import CannotAnswer, InputError
from .page import Children
from .widgets import button, link
from .wording import on_screen

WAITING = [
    html.Span(className="spinner"),
    "Being computed. This fills in by itself.",
    html.Div([html.Progress(max="1"), html.Span()], className="job-step"),
]


def explained(error: Exception) -> str:
    """Why something was not done. A failure that is gatescope's own is also logged."""
    if isinstance(error, CannotAnswer | InputError):
        return on_screen(error)
    traceback.print_exception(error)
    return (
        f"gatescope failed here ({type(error).__name__}: {error}). Your files and decisions are "
        "untouched. The window that gatescope was started from has the details to report."
    )


def retry(text: str, label: str = "Try again") -> Children:
    return [html.P(text), button(label, "resume")]


def unfinished(stage: str, stop: Children) -> Children:
    """Above a tile that is drawn without one of its results; ``stop`` if that is not coming."""
    what = f"Still to come: {stage[0].lower()}{stage[1:]}. " if stage else "More is to come. "
    return [what, *(stop or [])]


def so_far(done: int, samples: int, stop: Children) -> Children:
    return [f"{done:,} of {samples:,} samples so far. ", *(stop or [])]


def no_study(error: InputError) -> Children:
    return [html.P(on_screen(error)), link("Open another folder", page="setup", study=None)]


def refusal(error: InputError) -> Children:
    if isinstance(error, WorkspaceChoice):
        rivals = (button(name, "choose-workspace", argument=name) for name in error.rivals)
        return [
            html.H3("Which workspace should be used?"),
            html.P("These gate the same samples. You can change your choice later, in Set-up."),
            html.Div(list(rivals), className="row"),
        ]
    return [html.P(on_screen(error)), link("Open Set-up", page="setup")]
