"""Telling control tubes from specimens.

"Control" alone is not enough: it usually names a healthy donor or an unstimulated culture.
"""

import re
from collections.abc import Iterable, Mapping

from .marker_names import names_dye

_UNSTAINED, _BEADS = "an unstained control", "a bead control"
_KINDS = {
    _UNSTAINED: r"un ?stain(ed)?|no ?stain|non ?stained|unlabell?ed",
    "a single-stain control": (
        r"single ?(stain(ed|s)?|colou?rs?)|stained controls?|compensation|comps?( controls?)?"
        r"|reference (group|controls?)"
    ),
    "a fluorescence-minus-one control": r"fmo\w*|\w*fmos?|fluorescence minus one",
    "an isotype control": r"isotypes?",
    _BEADS: r"(comp|ultracomp|e)? ?beads?|cs ?t",
    "a blank": r"blank",
}
_PATTERNS = {kind: re.compile(rf"\b({words})\b") for kind, words in _KINDS.items()}
# Cells that were stimulated, sorted or counted with beads, or normalised to them, are specimens.
_SPECIMEN = re.compile(
    r"\b(cd ?3 (cd )?28|dyna|counting|macs|no|without|with|minus|plus) beads?\b"
    r"|\bbeads? (norm|remov|stim|sort|enrich|deplet|free|activ)\w*"
)
_COMP = re.compile(r"(?i)(?<![a-z])comp(?![a-z])")
_CONTROL_AFTER_COMP = re.compile(
    r"(?i)CD ?\d|FL ?\d|controls?|ctrl|beads?|cells?|neg|pos|live|viab"
)
_ROLE_TITLES = re.compile(
    r"(sample ?|tube ?|control ?)?(type|role|kind)|tube|group|stain(ing)?|control"
)
_SAID_SPECIMEN = re.compile(r"sample|specimen|patient|full(y)? ?stain(ed)?")
_FLAG_TITLES = re.compile(r"(is )?control tube")


def control_reason(
    name: str, groups: Iterable[str] = (), sheet_row: Mapping[str, str] | None = None
) -> str | None:
    """Why the sample is taken for a control tube, or None for a specimen.

    The sample sheet has the last word: ``yes`` or ``no`` in a column ``control tube``, or a kind
    of tube in a column such as ``type``. Then come the workspace's groups, and the name.

    Parameters
    ----------
    name
        The sample's name, perhaps after its folders and ``/``.
    groups
        The workspace's groups that it belongs to.
    sheet_row
        Its row of the sample sheet, by column.
    """
    row = {_words(title): value for title, value in (sheet_row or {}).items()}
    for title, value in row.items():
        if _FLAG_TITLES.fullmatch(title) and value:
            if _words(value) in ("no", "n", "false", "0"):
                return None
            return "The sample sheet marks it as a control tube."
    for title, value in row.items():
        if _ROLE_TITLES.fullmatch(title) and (kind := _kind(value)):
            return f"The sample sheet says that it is {kind} ({title}: {value})."
        if _ROLE_TITLES.fullmatch(title) and _SAID_SPECIMEN.fullmatch(_words(value)):
            return None
    for group in groups:
        if kind := _kind(group):
            return f"Its group in the workspace, {group}, suggests {kind}."
    *folders, file = name.split("/")
    if kind := _kind(_without_processing(file)):
        return f"Its name suggests {kind}."
    if file.endswith("(Cells)"):
        return "It is named as SpectroFlo names its single-stain controls."
    if folders and (kind := _kind(_without_processing(folders[-1]))):
        return f"Its folder's name suggests {kind}."
    return None


def is_unstained(name: str, sheet_row: Mapping[str, str] | None = None) -> bool:
    """Whether the sample sheet or the name says that the tube is unstained."""
    return _UNSTAINED in (control_reason(name, (), sheet_row) or "")


def is_single_stain(
    name: str, groups: Iterable[str] = (), sheet_row: Mapping[str, str] | None = None
) -> bool:
    """Whether the tube is among the compensation controls. Beads are, if they name a dye."""
    reason = control_reason(name, groups, sheet_row) or ""
    return "single-stain" in reason or (_BEADS in reason and names_dye(name))


def _without_processing(name: str) -> str:
    """Without a ``comp`` that says what was done to a specimen, as in ``P1_Comp_Trans``.

    In a control's name, ``comp`` comes before a dye or a marker, or starts a name of numbers.
    """
    found = _COMP.search(name)
    if found is None:
        return name
    before, after = name[: found.start()], name[found.end() :].strip(" _-")
    numbered = not before and re.fullmatch(r"(?i)(tube)?[\W\d_]*", after)
    control = numbered or names_dye(after) or _CONTROL_AFTER_COMP.match(after)
    return name if control else f"{before} {after}"


def _kind(text: str) -> str | None:
    words = _SPECIMEN.sub("", _words(text))
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(words)), None)


def _words(text: str) -> str:
    """``CD4FMO_01`` as ``cd 4 fmo 01``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).casefold()
