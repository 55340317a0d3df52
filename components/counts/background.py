"""The choice of an unstimulated background, which the Overview and Compare share."""

from ...core.cohort import Cohort
from ...core.counts import Background, likely_backgrounds
from ..page import Children, View
from ..widgets import optional_picker


def chosen_background(cohort: Cohort, view: View) -> Background | None:
    tubes = view.choice("background", likely_backgrounds(cohort), "")
    match = view.choice("match", [*cohort.sheet, "none"], "")
    return Background(tubes, (match,) if match else ()) if tubes else None


def background_pickers(cohort: Cohort, view: View) -> list[Children]:
    """There are none unless the sheet has a value that may mean unstimulated."""
    columns = {str(name): str(name) for name in cohort.sheet} | {"none": "Nothing: their mean"}
    match = optional_picker(view, "match", "Of the same", columns, "Automatic", 120)
    return [
        optional_picker(
            view, "background", "Subtract background", likely_backgrounds(cohort), "None", 150
        ),
        match if chosen_background(cohort, view) else None,
    ]
