"""The report on groups of samples that differ."""

from collections.abc import Iterator

from ...core.cohort import Cohort
from ...core.notes import counted
from ...core.shifts import found_shifts, shift_notes
from ..page import View
from ..report_parts import Facts, Group, Part, Table, Text, finding, picture
from .page import medians_chart


def shifts(cohort: Cohort) -> Iterator[Part]:
    yield from map(Text, shift_notes(cohort))
    if not (found := found_shifts(cohort)):
        yield finding("No group differs beyond chance. With few samples, only a stark shift shows.")
        return
    markers = dict.fromkeys(one["marker"] for shift in found for one in shift["markers"])
    verb = "differs" if len(found) == 1 else "differ"
    yield finding(f"{counted(len(found), 'group')} of samples {verb}, on {', '.join(markers)}.")
    for number, shift in enumerate(found, start=1):
        about = {
            "Samples": ", ".join(shift["samples"]),
            "Goes with": shift["explanation"] or "no column of the sheet, date or instrument",
            "p": f"{shift['p_value']:.2g}",
        }
        titles = ["Marker", "Moved by, of its range", "Share of the shift", "Populations"]
        rows = [
            (
                one["marker"],
                f"{one['effect']:+z.0%}",
                f"{one['share']:.0%}",
                ", ".join(cohort.index.short.get(gate, gate) for gate in one["populations"]),
            )
            for one in shift["markers"]
        ]
        chart = medians_chart(cohort, View(shift=str(number)))
        parts: list[Part] = [Facts(about), Table(titles, rows, titles[1:3]), picture(chart)]
        yield Group(f"Group {number}", parts, whole=True)
