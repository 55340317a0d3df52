"""What each channel measures: ``CD45RA`` in ``CD45RA PE-Cy7`` and in ``143Nd_CD45RA``."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from .channels import Channel
from .names import unique_names

_GAP = r"[-_ ./]?"
_DYES = (
    r"(?:Alexa ?(?:Fluor)?|AF|Ax|AL|eFluor|eF|Qdot|QD|BV|BUV|BB|BYG|RB|RY|SB|CF|DyLight|Vio|Fire"
    r"|Dazzle|Brilliant ?(?:Ultra ?)?(?:Violet|Blue)|Super ?Bright|Real ?(?:Blue|Yellow)"
    r"|(?:Spark|Nova(?:Fluor)?|Star ?Bright|KIRAVIA) ?(?:Blue|Violet|UV|NIR|YG|Red|Yellow)?"
    rf"|cFluor ?[A-Z]{{0,3}}|(?:violet|red)Fluor|(?:BD ?)?Horizon ?V|[VRBA]){_GAP}[3-8]\d\d",
    rf"Cy{_GAP}[357](?:{_GAP}5)?|PC[57](?:{_GAP}5)?|PerCP|R?PE|APC|FITC|ECD|RD1|Am ?Cyan|KrO",
    r"Pac(?:ific)? ?(?:Blue?|Orange|Green)|Krome ?Orange|Cascade ?(?:Blue|Yellow)",
    rf"PB{_GAP}450|KO{_GAP}525|(?:Violet|NUV|IR){_GAP}[3-8]\d\d",  # Beckman Coulter's CytoFLEX
    r"Texas ?Red|TxRed|Vio ?(?:Blue|Green|Bright)",
)
_DYE = "(?:" + "|".join(_DYES) + ")"
FLUOROCHROME = rf"{_DYE}(?:{_GAP}(?:{_DYE}|H7|TR|Dazzle))*"
_ELEMENTS = "Rh|Pd|Ag|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Pb|Bi"
_MASS = r"(?:1\d\d|20\d)"
# Case matters here: Cd114 is cadmium, and CD114 a marker.
_METAL = (
    rf"(?:(?:{_ELEMENTS}|Cd)(?={_MASS}D[id])|{_ELEMENTS}|Cd(?=10[68]|11[0-46])){_MASS}(?:D[id])?"
    rf"|{_MASS}(?:{_ELEMENTS}|Cd)(?:D[id])?|Y89(?:D[id])?|89Y(?:D[id])?"
)
_FILTER = r"\d{3}/\d{2}(?:@\d{3}(?:/[A-Z])?)?"
_TAG = re.compile(rf"(?<![^\W_])(?:(?i:{FLUOROCHROME})|{_METAL}|{_FILTER})(?![^\W_])")
# What detectors are called: FL1 Log, B530-A, YG3, L1 740LP, Red Fluorescence Width.
_DETECTOR_WORD = re.compile(
    r"(?:FL|UV?|YG|[BGLVRY]|[BVRY]L|AF)?(?:\d{1,2}|[3-8]\d\d)?(?:[LBS]P)?[AHW]?|H?(?:Lin|Log)"
    r"|\d{3}CH\d\d?|INT|PEAK|Area|Height|Width|Fluorescence"
    r"|Violet|Blue?|Green|GRN|Yellow|YEL|Orange|Red|NIR",
    re.IGNORECASE,
)
_VIABILITY = re.compile(
    r"(?:fixable|live|dead|ld|viab(?:ility|le)?|dye|stain|zombie|ghost|fv[sd]|aqua|nir|nearir"
    r"|violet|yellow|blue|green|(?:far)?red|uv|\d{3})+"
)
_GREEK = {"α": "a", "β": "b", "γ": "g", "δ": "d", "ε": "e", "ζ": "z", "κ": "k", "λ": "l"}
_SPELLED = {"alpha": "a", "beta": "b", "gamma": "g", "delta": "d", "kappa": "k", "lambda": "l"}
Role = Literal["stain", "scatter", "detector", "auxiliary"]
_SCATTER = re.compile(
    r"(?:\d{3}[ _-])?(?:(?:U?V|[BRY])[ _-]?)?(?:[FSB]SC(?:[AHW]|Perp|Par)?(?![a-z])"
    r"|[FS]S(?![a-z\d])|ForSc|OrthSc|(?:forward|side)[ _.-]?scatter|light ?loss)",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    r"(?:computed|hdr)?time(?:\d.*|[lm]sw|stamp|s|secs?|h)?|t[lm]sw|hdr(?:t|ce|se|v)"
    r"|(?:event|cell)(?:length|count|number|no|id|index)?|center|offset|residual|amplitude"
    r"|(?:pulse|trigger|triggerpulse)?width|beaddist|bcseparationdist|mahalanobisdist|doublet"
    r"|(?:file|sample|original|orig|batch|cluster)(?:number|no|num|id|index)?|index|sort(?!ilin).*"
    r"|(?:t|opt|fit|vi)sne.*|umap.*|flowsom.*|phenograph.*|tray[xy]|well[xy]?|.*bckg.*"
    r"|population\d*|eventcounter|drop(?:phase|delay|let|number|id).*|classifier.*"
    r"|(?:roi|trigger|region|gate)bits.*"
)
# The best first.
_CLOCKS = tuple(
    map(re.compile, ("time", r"(?:computed|hdr)?time(?:stamp|s|secs?)?|hdrt|time\d.*|t(?:ime)?lsw"))
)
_HIGH_WORD, _LOW_WORD = re.compile("t(?:ime)?msw"), re.compile("t(?:ime)?lsw")
_AUXILIARY = re.compile(
    r"dna\d?|(?:bc|barcode)\d*|(?:eq\d?)?beads?\d?|intercalator|iridium|empty|blank"
)
# What an imaging cytometer measures in each cell's picture: FACSDiscover, ImageStream, CytPix.
_IMAGE_FEATURE = re.compile(
    r"(?:size|area|length|height|diameter|perimeter|contrast|modulation|correlation)(?![a-z])"
    r"|(?:total|mean) intensity \(|(?:max|min)(?:imum)?[ _]?(?:intensity|pixel)|eccentricity"
    r"|diffusivity|(?:radial|(?:long|short) axis) moment|cent(?:er|re) of mass|delta com|centroid"
    r"|aspect ratio|gradient (?:rms|max)|raw (?:max|min) pixel|bkgd |saturation |circularity"
    r"|(?:major|minor)[ _]?(?:axis|diameter)|(?:area|perimeter|pseudodiameter)\w*microns",
    re.IGNORECASE,
)
_COMPENSATED = re.compile(r"^(?:FJ)?Comp[-_]|^\*(?=.)|^<(?=.+>$)|(?<=.)>$", re.IGNORECASE)
_PULSE = re.compile(r"(.+?)[-_. ](A|H|W|Area|Height|Width)", re.IGNORECASE)
# Markers whose own name ends in a letter that looks like a pulse's.
_ENDS_IN_LETTER = re.compile(r"hla|ig|granzyme|gzm|grz|glycophorin|gly|il17|mic|vegf|cyclin|factor")


@lru_cache(maxsize=4096)
def marker_key(name: str) -> str:
    """What stays the same across spellings: ``HLA-DR`` and ``hladr``, ``IFN-γ`` and ``IFNg``."""
    plain = unicodedata.normalize("NFKC", name).casefold().translate(str.maketrans(_GREEK))
    plain = re.sub("|".join(_SPELLED), lambda word: _SPELLED[word[0]], plain)
    # A mark between digits stays, or the dump channel CD3/19 would be CD319.
    words = re.sub(r"[\W_]+", " ", plain)
    key = re.sub(r"(?<!\d) | (?!\d)", "", words) or plain
    return _shortened(key) if re.match(r"cd\d", key) else key


def _shortened(key: str) -> str:
    """A list of antigens as it is abbreviated: CD14CD20 as CD14/20, CD158aCD158b as CD158a/b."""
    if number := re.match(r"cd\d+(?=[a-z])", key):
        key = re.sub(rf"(?<=\d[a-z]){number[0]}(?=[a-z])", "", key)
    return re.sub(r"(?<=[a-z])cd(?=\d)", "", re.sub(r"(?<=\d)cd(?=\d)", " ", key))


@lru_cache(maxsize=4096)
def stain(text: str) -> str:
    """The text without its fluorochrome, metal or filter; ``""`` if it names no marker."""
    text = re.sub(r"[™®]|(?<=\))D[id]$", "", text)
    rest = _TAG.sub(" ", text)
    if all(map(_DETECTOR_WORD.fullmatch, re.findall(r"[^\W_]+", rest))):
        return ""
    if rest != text:
        rest = re.sub(r"\(\W*\)|\[\W*\]", " ", rest).strip(" _-:;,./|*")
    return " ".join(rest.split())


def is_viability(name: str) -> bool:
    """Whether a stain's name only says that it marks dead cells: ``L/D``, ``Zombie NIR``."""
    return _VIABILITY.fullmatch(marker_key(name)) is not None


def names_dye(text: str) -> bool:
    """Whether the text names a fluorochrome, a metal or a filter."""
    return _TAG.search(text) is not None


@dataclass(frozen=True)
class Marker:
    """A channel, named for what it measures.

    ``role`` is ``detector`` where no stain is named, and ``auxiliary`` for what describes the
    measurement more than the cell: a second pulse shape, an uncompensated copy, a barcode, or a
    feature of its image. ``dye`` is the label of a detector that is only numbered, as ``FL6-A`` is,
    if that names nothing but a dye.
    """

    name: str
    column: int
    detector: str
    role: Role
    dye: str = ""

    @property
    def key(self) -> str:
        return marker_key(self.name)


def is_scatter(marker: str) -> bool:
    """Whether the name is that of a forward or side scatter channel."""
    return _SCATTER.match(marker) is not None


def is_bookkeeping(channel: Channel) -> bool:
    """Whether the channel is time, a counter, a pulse fit or the result of an earlier analysis."""
    names = (channel.name, channel.label)
    return any(_BOOKKEEPING.fullmatch(marker_key(name)) for name in names)


def time_column(channels: Sequence[Channel]) -> int | None:
    """The channel that says when each event was measured, if any."""
    if words := time_words(channels):
        return words[1]
    return next((c for clock in _CLOCKS if (c := _column(clock, channels)) is not None), None)


def time_words(channels: Sequence[Channel]) -> tuple[int, int] | None:
    """The columns of the high and the low word, where a clock is stored in two, as Bio-Rad's is."""
    high, low = _column(_HIGH_WORD, channels), _column(_LOW_WORD, channels)
    whole = any(marker_key(channel.name) == "time" for channel in channels)
    return None if whole or high is None or low is None else (high, low)


def _column(pattern: re.Pattern[str], channels: Sequence[Channel]) -> int | None:
    for column, channel in enumerate(channels):
        if any(pattern.fullmatch(marker_key(name)) for name in (channel.name, channel.label)):
            return column
    return None


def sample_markers(channels: Sequence[Channel], aliases: Mapping[str, str]) -> list[Marker]:
    """The sample's markers under unique names. ``aliases`` is keyed by `marker_key`."""
    return list(_markers(tuple(channels), tuple(aliases.items())))


@lru_cache(maxsize=256)  # A study's samples share a few panels.
def _markers(channels: tuple[Channel, ...], pairs: tuple[tuple[str, str], ...]) -> list[Marker]:
    aliases = dict(pairs)
    detectors = [_COMPENSATED.sub("", channel.name) for channel in channels]
    compensated = {d for d, c in zip(detectors, channels, strict=True) if d != c.name}
    identities: list[tuple[str, Role]] = [
        (c.label, c.unmixed) if c.unmixed else _identify(c.label.lstrip("*"), d)
        for c, d in zip(channels, detectors, strict=True)
    ]
    starred = {channel.name[1:] for channel in channels if channel.name.startswith("*")}
    main_pulse = _main_pulses(detectors, [role for _, role in identities])

    markers = []
    for column, (channel, detector) in enumerate(zip(channels, detectors, strict=True)):
        name, role = identities[column]
        keys = (marker_key(text) for text in (channel.label, name, channel.name, detector) if text)
        alias = next((aliases[key] for key in keys if key in aliases), None)
        # The Influx records each detector twice, the second time compensated and with a star.
        if channel.name in ("", *starred) or (alias is None and is_bookkeeping(channel)):
            continue
        if alias is not None:
            name, role = alias, "scatter" if is_scatter(alias) else "stain"
        stem, pulse = _split_pulse(detector)
        dye = ""
        if role == "detector" and names_dye(channel.label) and not names_dye(detector):
            dye = _without_pulse(channel.label, pulse) + (f"-{pulse}" if pulse else "")
        if pulse and pulse != main_pulse[stem] and not channel.unmixed:
            name = f"{name}-{pulse}" if role == "stain" else name
            role = "auxiliary"
        if channel.name in compensated:
            name, role, dye = f"{name} (uncompensated)", "auxiliary", ""
        markers.append(Marker(name, column, detector, role, dye))
    return _told_apart(markers)


def _split_pulse(name: str) -> tuple[str, str]:
    match = _PULSE.fullmatch(name)
    return (match[1], match[2][0].upper()) if match else (name, "")


def _main_pulses(detectors: Sequence[str], roles: Sequence[Role]) -> dict[str, str]:
    """The pulse shape that stands for each detector.

    It is the one that names a stain, then the one that the instrument records most, which is the
    height on older ones, and then the area.
    """
    split = [(*_split_pulse(d), role) for d, role in zip(detectors, roles, strict=True)]
    uses = Counter(pulse for _, pulse, role in split if role != "scatter")
    ranked = sorted(
        (role != "stain", 0 if role == "scatter" else -uses[pulse], pulse, stem)
        for stem, pulse, role in split
        if pulse
    )
    return {stem: pulse for *_, pulse, stem in reversed(ranked)}


def _identify(label: str, detector: str) -> tuple[str, Role]:
    stem, pulse = _split_pulse(detector)
    if is_scatter(detector):
        return f"{stem}-{pulse}" if pulse else detector, "scatter"
    if is_scatter(label):
        return label, "scatter"
    if label and marker_key(label) != marker_key(detector):
        text = _without_pulse(label, pulse)
        if not stain(stem):  # The label may repeat a detector's name: "CD3 FL1".
            text = re.sub(rf"(?<=[ _:]){re.escape(stem)}$|^{re.escape(stem)}(?=[ _:])", "", text)
        name = stain(text.strip(" _:"))
    else:
        # CD4-A is the area of CD4, but channel_A is a name of its own.
        name = stain(
            _without_pulse(detector, pulse) if detector[len(stem) :][:1] in "-." else detector
        )
    if not name:
        return detector, "detector"
    auxiliary = _AUXILIARY.fullmatch(marker_key(name)) or _IMAGE_FEATURE.match(label or detector)
    return name, "auxiliary" if auxiliary else "stain"


def _without_pulse(text: str, pulse: str) -> str:
    stem, own = _split_pulse(text)
    return (
        stem if own and own == pulse and not _ENDS_IN_LETTER.fullmatch(marker_key(stem)) else text
    )


def _told_apart(markers: list[Marker]) -> list[Marker]:
    """Two channels with one stain each take their detector's name as well."""
    repeats = Counter(marker.key for marker in markers)
    names = [f"{m.name} ({m.detector})" if repeats[m.key] > 1 else m.name for m in markers]
    keys = [marker_key(name) for name in names]
    suffixes = [new.removeprefix(key) for key, new in zip(keys, unique_names(keys), strict=True)]
    return [
        replace(marker, name=name + suffix)
        for marker, name, suffix in zip(markers, names, suffixes, strict=True)
    ]
