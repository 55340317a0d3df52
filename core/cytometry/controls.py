"""Telling control tubes from specimens.

"Control" alone is not enough: it usually names a healthy donor or an unstimulated culture.
"""

import re
from collections.abc import Iterable, Mapping

from .channels import Channel
from .markers import marker_key, names_dye, stain

STAINING = "FMO", "isotype", "unstained"
"""The tubes that show where a marker's negative events end, the most telling first."""
_FMO = "a fluorescence-minus-one control"
_UNSTAINED, _SINGLE_STAIN = "an unstained control", "a single-stain control"
_ISOTYPE, _BEADS, _BLANK = "an isotype control", "a bead control", "a blank"
_KINDS = {
    _UNSTAINED: r"un ?stain(ed)?|no ?stain|non ?stained|unlabell?ed",
    _SINGLE_STAIN: (
        r"single ?(stain(ed|s)?|colou?rs?)|stained controls?|compensation|comps?( controls?)?"
        r"|reference (group|controls?)"
    ),
    _FMO: r"fmo\w*|\w*fmos?|fluorescence minus one",
    _ISOTYPE: r"isotypes?",
    _BEADS: r"(comp|ultracomp|e)? ?beads?|cs ?t",
    _BLANK: r"blank",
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
_TREATMENT_TITLES = re.compile(
    r"\b(treat\w*|trt|arm|stim\w*|condition|drug|therapy|antibody|m ?ab|deplet\w*|inject\w*|agent"
    r"|regimen|intervention|blockade|behandlung|traitement|tratamiento)\b"
)
_GROUP_TITLES = re.compile(r"\b(group|cohort)\b")
# Among compensation controls only: elsewhere a negative sample is a specimen.
_NEGATIVE = re.compile(
    r"\b(neg(ative)?|unst|us|auto ?fluo\w*|(cells|beads) only|blank beads|no ab)\b"
)
_CALIBRATION = re.compile(r"\b(cs ?t|rainbow|peaks?|calib\w*|qc|set ?up|count\w*|eq)\b")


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
    marked = None
    for title, value in row.items():
        if _FLAG_TITLES.fullmatch(title) and value:
            if _words(value) in ("no", "n", "false", "0"):
                return None
            marked = "The sample sheet marks it as a control tube."
    for title, value in row.items():
        if _ROLE_TITLES.fullmatch(title) and (kind := _kind(value)):
            return f"The sample sheet says that it is {kind} ({title}: {value})."
        if _ROLE_TITLES.fullmatch(title) and _SAID_SPECIMEN.fullmatch(_words(value)):
            return marked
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
    return marked


def may_be_treatment(reason: str, sheet_row: Mapping[str, str]) -> bool:
    """Whether only a word that also names treatments, as "isotype" does, makes it a control."""
    said = {title: value for title, value in sheet_row.items() if _words(title) != "group"}
    ambiguous = any(kind in reason for kind in (_ISOTYPE, _BEADS, _BLANK))
    return ambiguous and control_reason("", (), said) is None


def treatment_arms(reasons: Mapping[str, str], sheet: Mapping[str, Mapping[str, str]]) -> set[str]:
    """The supposed control tubes to which the sample sheet gives a treatment of their own.

    Mice that were given an isotype antibody are an arm of the study. A tube that was stained with
    one has the treatment of the specimen that it was taken from.

    Parameters
    ----------
    reasons
        `control_reason` of each supposed control tube.
    sheet
        Every sample's row, by column.
    """
    doubtful = [name for name, reason in reasons.items() if may_be_treatment(reason, sheet[name])]
    arms = set()
    for title in sheet[doubtful[0]] if doubtful else ():
        others = {_words(row[title]) for name, row in sheet.items() if name not in reasons} - {""}
        if not others or any(map(_SAID_SPECIMEN.fullmatch, others)):
            continue
        for name in doubtful:
            value = _words(sheet[name][title])
            grouped = _GROUP_TITLES.search(_words(title)) or value in ("isotype", "isotype control")
            treated = _TREATMENT_TITLES.search(_words(title)) or (
                grouped and _ISOTYPE in reasons[name]
            )
            if treated and value not in ("", "na", "n a", *others) and not names_dye(name):
                arms.add(name)
    return arms


def is_unstained(name: str, reason: str) -> bool:
    """Whether a control tube is unstained. ``reason`` is its `control_reason`, if it has one."""
    words = _words(name.rpartition("/")[2])
    negative = _NEGATIVE.search(words) and not re.search(r"\bpos", words) and not names_dye(name)
    return _UNSTAINED in reason or bool(negative and not no_single_stain(name, reason))


def no_single_stain(name: str, reason: str) -> str | None:
    """Why a control tube says nothing of spillover, or None if its events may."""
    if _BEADS in reason and _CALIBRATION.search(_words(name.rpartition("/")[2])):
        return "its name suggests beads for calibrating or counting"
    kind = next((kind for kind in _KINDS if kind in reason), _SINGLE_STAIN)
    return None if kind in (_UNSTAINED, _SINGLE_STAIN, _BEADS) else f"it is {kind}"


def staining_kind(reason: str) -> str | None:
    """Which of `STAINING` a tube is, by its `control_reason`."""
    kinds = zip(STAINING, (_FMO, _ISOTYPE, _UNSTAINED), strict=True)
    return next((kind for kind, words in kinds if words in reason), None)


def is_placeholder(label: str) -> bool:
    """Whether a channel's label says that its antibody was left out, or replaced by an isotype."""
    return bool(re.search(r"fmo|^iso|isotype|^[mr]?igg\d|unstain|^(none|neg)$", marker_key(label)))


def markers_named(text: str, channels: Mapping[str, Channel]) -> list[str]:
    """The markers that a tube's name holds, as themselves or as their dyes or detectors.

    Of several, those next to the word FMO or isotype count, as in ``CD4 T cells FMO CD25``.
    """
    words = _words(re.sub("(?i)fmo|isotype", " fmo ", text).lower()).split()
    markers: dict[str, set[str]] = {}
    for marker, channel in channels.items():
        dye = channel.label.replace(stain(channel.label), "")
        for name in (marker, re.sub(r"-[AH]$", "", channel.name), dye):
            markers.setdefault(marker_key(name), set()).add(marker)
    found, start = [], 0
    while start < len(words):
        ends = range(len(words), start, -1)
        end = next((n for n in ends if marker_key(" ".join(words[start:n])) in markers), 0)
        if end and len(own := markers[marker_key(" ".join(words[start:end]))]) == 1:
            found.append((min(own), "fmo" in words[max(start - 1, 0) : end + 1]))
        start = end or start + 1
    nearest = [marker for marker, is_next in found if is_next]
    return list(dict.fromkeys(nearest or [marker for marker, _ in found]))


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
