"""From the files of a spectral cytometer's reference controls to a row for each dye."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..cohort import Sample
from ..cytometry.dyes import (
    AUTOFLUORESCENCE,
    dye_markers,
    dye_names,
    fluorochrome,
    spectral_detectors,
)
from ..cytometry.markers import marker_key
from ..cytometry.names import unique_names
from ..cytometry.spectra import (
    ALIKE,
    Spectrum,
    autofluorescence,
    dye_spectrum,
    has_one_dye,
    remoteness,
    similarity,
)
from ..cytometry.spillover import OTHER_KIND, Tube
from ..notes import listing
from .controls import UNSTAINED, Measured, read_tube, read_tubes, scatter_channels

_BEADS, _CELLS = "beads", "cells"
_CARRIERS = {_BEADS: "bead", _CELLS: "cell|pbmc"}


def measure_spectra(controls: Sequence[tuple[Sample, str]], specimen: Sample) -> Measured:
    """The dyes' spectra and the autofluorescence, and how they were made.

    Each of the ``controls`` comes with its `control_reason`.
    """
    detectors, scatter = spectral_detectors(specimen.source.channels), scatter_channels(specimen)
    tubes, unstained, unused = read_tubes(controls, detectors, scatter)
    for name in [
        n for n, tube in tubes.items() if not (fluorochrome(n) or has_one_dye(tube.light))
    ]:
        unused[name] = "it seems to carry several dyes; if it has one, put that in its name"
        del tubes[name]
    negatives = {name: _negative(name, tube, unstained) for name, tube in tubes.items()}
    spectra = {}
    for name, tube in tubes.items():
        if spectrum := dye_spectrum(tube, unstained.get(negatives[name])):
            spectra[name] = spectrum
        else:
            unused[name] = "too few of its events are bright"
    dyes = dict(zip(spectra, dye_names(list(spectra), list(unstained)), strict=True))
    for name, clearer in _repeated(spectra, dyes).items():
        unused[name] = f"{clearer} has the same dye, and shows it more clearly"
        own = fluorochrome(dyes[name])
        markers = {marker_key(dye_markers([dyes[n]])[0]) for n in (name, clearer)} - {
            marker_key(own)
        }
        if len(markers) > 1:  # Either may be the one in the samples.
            dyes[clearer] = own
        elif marker_key(dyes[clearer]) == marker_key(own):
            dyes[clearer] = dyes[name]
    kept = [name for name in spectra if name not in unused]
    dyes = dict(zip(kept, unique_names(dyes[name] for name in kept), strict=True))
    rows = {dye: spectra[name].light for name, dye in dyes.items()}
    used = {n: f"{dye}, less {negatives[n] or 'its own dim events'}" for n, dye in dyes.items()}
    used |= {negatives[name]: UNSTAINED for name in dyes if negatives[name]}
    notes = []
    if alone := [name for name in dyes if not negatives[name]]:
        notes.append(
            f"No unstained tube has the carrier of {listing(alone)}, so the control's own dim "
            "events are its negatives. An unstained tube gives a surer spectrum."
        )
    cells = {name: tube for name, tube in unstained.items() if _carrier(name) != _BEADS}
    source = _negative(_CELLS, read_tube(specimen, detectors, scatter), cells)
    if source and (glow := autofluorescence(cells[source])) is not None:
        rows[AUTOFLUORESCENCE], used[source] = glow, "the autofluorescence"
    else:
        why = f"{source} hardly glows" if source else "no unstained tube has the samples' cells"
        notes.append(f"Autofluorescence is not taken out: {why}.")
    unused |= {n: "no control or sample has its carrier" for n in unstained if n not in used}
    matrix = pd.DataFrame(list(rows.values()), list(rows), list(detectors))
    return Measured(matrix if dyes else None, used, unused, notes)


def _carrier(name: str) -> str:
    """Beads or cells, if the file's name says so, or else its folder's."""
    for part in name.split("/")[::-1]:
        for carrier, words in _CARRIERS.items():
            if re.search(words, part, re.IGNORECASE):
                return carrier
    return ""


def _negative(name: str, tube: Tube, unstained: Mapping[str, Tube]) -> str:
    """The unstained tube of a tube's carrier, or ``""``: by their names, then by their scatter."""
    own, fitting = _carrier(name), []
    for other, events in unstained.items():
        theirs, far = _carrier(other), remoteness(tube, events)
        if own == theirs if own and theirs else far <= OTHER_KIND:
            fitting.append((far > OTHER_KIND, round(far), -_shared_words(name, other), far, other))
    return min(fitting)[-1] if fitting else ""


def _shared_words(one: str, other: str) -> int:
    ours, theirs = (set(re.findall(r"[^\W_]+", name.casefold())) for name in (one, other))
    return len(ours & theirs)


def _repeated(spectra: Mapping[str, Spectrum], dyes: Mapping[str, str]) -> dict[str, str]:
    """For each control whose dye a clearer one has too, as on beads and on cells, that one."""
    names = sorted(spectra, key=lambda name: -spectra[name].separation)
    if not names:
        return {}
    alike = similarity(np.array([spectra[name].light for name in names])) >= ALIKE
    keys = [marker_key(fluorochrome(dyes[name]) or dyes[name]) for name in names]
    repeated = {}
    for at, name in enumerate(names):
        named = bool(fluorochrome(dyes[name]))
        same = (k for k in range(at) if keys[k] == keys[at] and (alike[k, at] or named))
        if (first := next(same, None)) is not None:
            repeated[name] = names[first]
    return repeated
