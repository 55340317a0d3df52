"""A copy of a sample's file with one more channel, which numbers each event's population."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..arrays import Ints
from ..cohort import Sample, blocks
from ..cytometry.channels import Channel
from ..cytometry.names import unique_names
from ..formats.fcs import write_fcs
from ..formats.fcs.data import FcsData
from ..formats.fcs.extend import write_extended
from ..store.atomic import atomic_write

POPULATION_CHANNEL = "Population"


def removal_keywords(sample: Sample) -> dict[str, str]:
    """The keyword that lists the rows that a copy lacks, if it lacks any."""
    rows = ",".join(f"{first}-{last}" for first, last in sample.mask)
    return {"GATESCOPE_REMOVED_EVENTS": rows} if rows else {}


def write_with_populations(
    path: Path, sample: Sample, codes: Ints, names: Mapping[int, str]
) -> Channel:
    """Write the copy, without the removed stretches, and return its new channel.

    ``codes`` has one for each row of the file, and ``names`` says what each code means.
    """
    source, kept = sample.source, sample.kept(0, sample.source.n_events)
    name = unique_names([*(channel.name for channel in source.channels), POPULATION_CHANNEL])[-1]
    channel = Channel(name, name, 2 ** (max(names, default=0) + 1).bit_length())
    keywords = {f"GATESCOPE_POPULATION_{code}": text for code, text in names.items()}
    keywords |= removal_keywords(sample)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, FcsData) and not source.packed:
        with atomic_write(path) as stream:
            write_extended(stream, source, channel, codes, keywords, kept)
    else:
        chunks = (
            np.column_stack([source.read(start, stop), codes[start:stop]])[kept[start:stop]]
            for start, stop in blocks(0, source.n_events)
        )
        described = {**source.keywords, **keywords}
        write_fcs(path, [*source.channels, channel], chunks, int(kept.sum()), described)
    return channel
