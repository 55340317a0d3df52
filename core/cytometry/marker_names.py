"""The marker in a channel's label: ``CD45RA`` in ``CD45RA PE-Cy7`` and in ``143Nd_CD45RA``."""

import re
import unicodedata
from functools import lru_cache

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
_TANDEM = rf"{_DYE}(?:{_GAP}(?:{_DYE}|H7|TR|Dazzle))*"
_ELEMENTS = "Rh|Pd|Ag|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Pb|Bi"
_MASS = r"(?:1\d\d|20\d)"
# Case matters here: Cd114 is cadmium, and CD114 a marker.
_METAL = (
    rf"(?:(?:{_ELEMENTS}|Cd)(?={_MASS}D[id])|{_ELEMENTS}|Cd(?=10[68]|11[0-46])){_MASS}(?:D[id])?"
    rf"|{_MASS}(?:{_ELEMENTS}|Cd)(?:D[id])?|Y89(?:D[id])?|89Y(?:D[id])?"
)
_FILTER = r"\d{3}/\d{2}(?:@\d{3}(?:/[A-Z])?)?"
_TAG = re.compile(rf"(?<![^\W_])(?:(?i:{_TANDEM})|{_METAL}|{_FILTER})(?![^\W_])")
# What detectors are called: FL1 Log, B530-A, YG3, L1 740LP, Red Fluorescence Width.
_DETECTOR_WORD = re.compile(
    r"(?:FL|UV?|YG|[BGLVRY]|[BVRY]L|AF)?(?:\d{1,2}|[3-8]\d\d)?(?:[LBS]P)?[AHW]?|H?(?:Lin|Log)"
    r"|INT|PEAK|Area|Height|Width|Fluorescence|Violet|Blue?|Green|GRN|Yellow|YEL|Orange|Red|NIR",
    re.IGNORECASE,
)
_VIABILITY = re.compile(
    r"(?:fixable|live|dead|ld|viab(?:ility|le)?|dye|stain|zombie|ghost|fv[sd]|aqua|nir|nearir"
    r"|violet|yellow|blue|green|(?:far)?red|uv|\d{3})+"
)
_GREEK = {"α": "a", "β": "b", "γ": "g", "δ": "d", "ε": "e", "ζ": "z", "κ": "k", "λ": "l"}
_SPELLED = {"alpha": "a", "beta": "b", "gamma": "g", "delta": "d", "kappa": "k", "lambda": "l"}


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
