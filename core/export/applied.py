"""FCS files of samples whose chosen matrix no FCS keyword can hold, so that it is applied."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Sample, blocks
from ..cytometry.channels import Channel
from ..formats.fcs import write_fcs
from ..formats.fcs.keywords import APPLIED_KEY, SPILLOVER_KEYS

_OF_A_COLUMN = re.compile(r"(FLOWCORE_)?\$?P\d+[A-Z].*")


def is_applied_on_export(sample: Sample) -> bool:
    """Whether the user chose spectra, or a matrix that keeps counts of ions from going negative."""
    matrix = sample.compensation
    return bool(sample.chosen_matrix and matrix and (matrix.unmixes or matrix.non_negative))


def write_applied(
    path: Path,
    sample: Sample,
    keywords: Mapping[str, str],
    added: Mapping[Channel, Ints] | None = None,
) -> None:
    """Write the sample's corrected events, with dyes in place of raw detectors.

    The removed stretches are left out. ``added`` channels have a value for each row of the file.
    """
    source, added = sample.source, added or {}
    columns = [column for column, channel in enumerate(sample.channels) if channel.name]

    def chunk(start: int, stop: int) -> Floats:
        events = sample.corrected(source.read(start, stop))[:, columns]
        whole = np.column_stack([events, *(values[start:stop] for values in added.values())])
        return whole[sample.kept(start, stop)]

    own = {
        key: value
        for key, value in source.keywords.items()
        if key not in SPILLOVER_KEYS and not (sample.unmixed and _OF_A_COLUMN.fullmatch(key))
    }
    channels = [*(_written(sample.channels[column]) for column in columns), *added]
    chunks = (chunk(*rows) for rows in blocks(0, source.n_events))
    n_events = int(sample.kept(0, source.n_events).sum())
    write_fcs(
        path, channels, chunks, n_events, {**own, **keywords, APPLIED_KEY: sample.matrix_source}
    )


def _written(channel: Channel) -> Channel:
    """FCS allows no comma in a name, and autofluorescence is known as SpectroFlo calls it."""
    if channel.unmixed == "auxiliary":
        return Channel("AF-A", "", channel.range)
    return Channel(channel.name.replace(",", " "), channel.label, channel.range)
