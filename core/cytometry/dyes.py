"""A spectral cytometer's raw detectors, and the dyes that take their place once it is unmixed."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .channels import Channel
from .compensation import Compensation, find_channel
from .markers import FLUOROCHROME, is_viability, marker_key, names_dye, sample_markers, stain
from .spectra import ALIKE, similarity

AUTOFLUORESCENCE = "Autofluorescence"
# Cytek's V7-A, BD's V7 (515)-A, Sony's 405CH7-A and CH7-A; BD's and Agilent's V515-A.
_DETECTOR = re.compile(
    r"(?:(?P<laser>UV?|YG|IR|[VBYR]|X?\d{3} ?CH|CH)\d{1,2}(?: ?\(\d{3}\)|\.\.\d{3}\.)?"
    r"|(?P<colour>UV|YG|[VBYR])[3-8]\d\d)(?:[-_. ](?P<pulse>[AHW]))?",
    re.IGNORECASE,
)
# Behind one laser. A conventional cytometer has at most 10, and the smallest spectral one 14.
_LEAST_DETECTORS = 12
# What controls' names call dyes besides. In a channel's name these could mean something else.
_OTHER_DYES = (
    r"P[BO]|Pac ?[BO]|[EC]?[GYRCB]FP|mCherry|tdTomato|CFSE|CTV|DAPI|7.?AAD|PI|Hoechst(?: ?\d+)?"
    r"|(?:Zombie|Ghost(?: ?Dye)?|Via ?Dye)[-_ ]?(?:Aqua|NIR|UV|Violet|Yellow|Green|Red)?(?: ?\d+)?"
    r"|FV[SD] ?\d+"
)
_DYE = re.compile(rf"(?<![^\W_])(?:{FLUOROCHROME}|{_OTHER_DYES})(?:-A)?(?![^\W_])", re.IGNORECASE)
_OF_THE_TUBE = re.compile(
    r"(?<![^\W_])(?:reference[-_ ]?(?:groups?|controls?)|(?:single[-_ ]?)?stain(?:ed|s)?"
    r"|single[-_ ]?colou?rs?|compensation|comps?|controls?|ctrl|(?:ultra)?(?:comp ?)?e?beads?"
    r"|cells?|pbmcs?|(?:tube|well)(?:[-_ ]?\d+)?|raw|(?-i:[A-H](?:0\d|1[0-2]))|0\d\d)(?![^\W_])",
    re.IGNORECASE,
)
_GLOW = re.compile(r"af\d?a?|auto ?fl\w*|unstained\w*")
_WORD = re.compile(r"[^\W_]+")
_MARKS = " _-:;,./|*"
_HIDDEN = Channel("")


def are_spectral(names: Sequence[str]) -> bool:
    """Whether these names include those of a spectral cytometer's detectors."""
    found = [match for match in map(_DETECTOR.fullmatch, names) if match]
    lasers = Counter(((m["laser"] or m["colour"]).upper(), m["pulse"]) for m in found)
    return max(lasers.values(), default=0) >= _LEAST_DETECTORS


@lru_cache(maxsize=256)
def spectral_detectors(channels: tuple[Channel, ...]) -> tuple[str, ...]:
    """The raw detectors of a spectral cytometer, as areas or else as heights; none of any other."""
    found = [(one, match) for one in channels if (match := _DETECTOR.fullmatch(one.name))]
    for pulse in "AH":
        own = [(one, match) for one, match in found if (match["pulse"] or "").upper() == pulse]
        # Beside numbered detectors, V450-A is a dye. With a stain, it is used conventionally.
        numbered = [one.name for one, match in own if match["laser"]]
        if are_spectral(numbered):
            return tuple(numbered)
        if are_spectral([one.name for one, _ in own if not stain(one.label)]):
            return tuple(one.name for one, _ in own)
    return ()


@lru_cache(maxsize=256)
def awaits_unmixing(channels: tuple[Channel, ...], matrix: Compensation | None) -> bool:
    """Whether a sample holds raw spectra, and neither its matrix nor its file gives its dyes."""
    if not spectral_detectors(channels) or (matrix and matrix.unmixes):
        return False
    dyes = [c for c in channels if not _DETECTOR.fullmatch(c.name) and names_dye(c.name)]
    labelled = [c for c in channels if matrix and _DETECTOR.fullmatch(c.name) and stain(c.label)]
    return len(dyes) + len(labelled) < 2


@lru_cache(maxsize=256)
def unmixed_channels(
    channels: tuple[Channel, ...], matrix: Compensation, *, alone: bool
) -> tuple[Channel, ...]:
    """What each column holds once it is unmixed. One that holds nothing of use has no name.

    If the dyes stand ``alone``, the channels that the instrument has unmixed give way too.
    """
    names, result = [channel.name for channel in channels], list(channels)
    used = {names[at] for one in matrix.detectors if (at := find_channel(one, names)) is not None}
    stems = {re.sub("-[AH]$", "", name) for name in used}
    for marker in sample_markers(channels, {}):
        name = names[marker.column]
        light = marker.role in ("stain", "detector") or names_dye(name)
        if re.sub("-[AHWT]$", "", name) in stems or (alone and light and marker.role != "scatter"):
            result[marker.column] = _HIDDEN
    markers = dye_markers(matrix.outputs)
    for dye, place, label in zip(matrix.outputs, matrix.places, markers, strict=True):
        if (at := find_channel(place, names)) is not None:
            if dye == place:  # FlowJo calls a dye after its detector, whose label is its stain.
                label = stain(channels[at].label) or channels[at].name
            glow = is_autofluorescence(label)
            result[at] = Channel(dye, label, channels[at].range, "auxiliary" if glow else "stain")
    return tuple(result)


def dye_markers(dyes: Sequence[str]) -> list[str]:
    """The marker in each dye's name: ``CD4`` in ``CD4 BUV395``.

    Where it names none, or the same one as another, as beads' controls may, it is the fluorochrome.
    """
    markers = [_tidied(_DYE.sub(" ", dye)) for dye in dyes]
    repeats = Counter(map(marker_key, markers))
    return [
        marker if marker and repeats[marker_key(marker)] == 1 else fluorochrome(dye) or dye
        for dye, marker in zip(dyes, markers, strict=True)
    ]


def same_dye(name: str, old: Compensation | None, new: Compensation) -> str | None:
    """The output of ``new`` for an axis that was drawn as ``name``, perhaps under ``old``."""
    if (own := find_channel(name, new.outputs)) is not None:
        return new.outputs[own]
    if old and (row := find_channel(name, old.outputs)) is not None:
        theirs = dict(zip(old.detectors, old.matrix[row], strict=True))
        spectrum = [theirs.get(detector, 0.0) for detector in new.detectors]
        if not (old.unmixes and any(spectrum)):
            return None
        alike = similarity(np.array([spectrum, *new.matrix]))[0, 1:]
        return new.outputs[alike.argmax()] if alike.max() >= ALIKE else None
    keys = map(marker_key, dye_markers(new.outputs))
    return dict(zip(keys, new.outputs, strict=True)).get(marker_key(dye_markers([name])[0]))


def fluorochrome(name: str) -> str:
    """The last fluorochrome in the name of a dye or of its tube, or ``""``."""
    return re.sub("-A$", "", ["", *_DYE.findall(name)][-1])


def is_autofluorescence(dye: str) -> bool:
    return _GLOW.fullmatch(marker_key(dye)) is not None


def may_be_single_stain(name: str) -> bool:
    """Whether a tube's name has a fluorochrome in it, or speaks of dead cells."""
    words = [word for word in _WORD.findall(name) if re.match("(?i)dead|viab|live|ld$", word)]
    return bool(fluorochrome(name)) or any(map(is_viability, words))


def dye_names(stained: Sequence[str], unstained: Sequence[str]) -> list[str]:
    """What single stains' names say of their dyes: ``CD4 BUV395`` of ``A1_CD4 BUV395 (Cells)``.

    Left out are the words for kinds of tube, those with which all the names begin, and the one
    with which an unstained tube's begins, which is their carrier.
    """
    files = [name.rpartition("/")[2] for name in (*stained, *unstained)]
    names = [_tidied(_OF_THE_TUBE.sub(" ", file)) for file in files]
    names, carriers = names[: len(stained)], set(map(_first_word, names[len(stained) :]))
    while True:
        firsts = list(map(_first_word, names))
        common = len(names) > 1 and len(set(firsts)) == 1
        shorter = [
            _tidied(name.partition(first)[2])
            if first and (common or first in carriers) and not _DYE.match(name)
            else name
            for name, first in zip(names, firsts, strict=True)
        ]
        if shorter == names:
            return [name or file for name, file in zip(names, files, strict=False)]
        names = shorter


def _first_word(name: str) -> str:
    return next(iter(_WORD.findall(name)), "")


def _tidied(text: str) -> str:
    text = re.sub(r"\(\W*\)|\[\W*\]|(?<!\S)[-_]+|[-_]+(?!\S)", " ", text)
    return " ".join(text.split()).strip(_MARKS)
