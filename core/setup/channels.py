"""The marker × sample table: which channel of each sample was taken for which marker."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from ..cohort import Snapshot
from ..cytometry.channels import Channel
from ..cytometry.markers import marker_key
from ..cytometry.panel import Panel

Match = Literal["matched", "assumed", "skipped"]


@dataclass(frozen=True)
class Layout:
    """Samples whose channels carry the same names, in whatever order."""

    panel: Panel
    samples: list[str]
    markers: Mapping[str, Channel]
    skipped: tuple[Channel, ...]

    def find(self, marker: str) -> tuple[Channel, Match] | None:
        """The channel that stands for a row of the table, and how it came to."""
        return self._rows.get(marker_key(marker))

    @cached_property
    def _rows(self) -> dict[str, tuple[Channel, Match]]:
        rows: dict[str, tuple[Channel, Match]] = {}
        for name, channel in self.markers.items():
            verbatim = name == (channel.label or channel.name)
            rows[marker_key(name)] = channel, "matched" if verbatim else "assumed"
        for channel in self.skipped:
            rows.setdefault(marker_key(channel.name), (channel, "skipped"))
        return rows


def layouts(snapshot: Snapshot) -> list[Layout]:
    """The panel in use comes first, and within each panel the commonest layout."""
    selection = snapshot.selection
    found: dict[object, Layout] = {}
    for panel in selection.panels:
        for sample in panel.samples:
            channels, columns = selection.of_all_panels[sample].channels, panel.columns
            markers = {marker: channels[column] for marker, column in columns[sample].items()}
            skipped = tuple(one for one in channels if one.name and one not in markers.values())
            key = panel.name, frozenset((channel.name, channel.label) for channel in channels)
            found.setdefault(key, Layout(panel, [], markers, skipped)).samples.append(sample)
    return sorted(found.values(), key=lambda one: (one.panel != selection.panel, -len(one.samples)))


def marker_rows(found: list[Layout]) -> list[str]:
    """Every marker once, those of the panel in use first; then the skipped channels."""
    names = [
        *found[0].panel.default_markers,
        *found[0].panel.markers,
        *(marker for layout in found for marker in layout.markers),
        *(channel.name for layout in found for channel in layout.skipped),
    ]
    rows: dict[str, str] = {}
    for name in names:
        rows.setdefault(marker_key(name), name)
    return list(rows.values())


def matches_table(snapshot: Snapshot) -> pd.DataFrame:
    """One row for each sample and marker."""
    found, rows = layouts(snapshot), []
    markers = marker_rows(found)
    for layout in found:
        own = [
            (marker, hit[0].name, hit[0].label, hit[1])
            if (hit := layout.find(marker))
            else (marker, "", "", "missing")
            for marker in markers
        ]
        rows += [(sample, layout.panel.name, *cell) for sample in layout.samples for cell in own]
    return pd.DataFrame(rows, columns=["sample", "panel", "marker", "channel", "label", "match"])
