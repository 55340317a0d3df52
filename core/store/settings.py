"""``gatescope.toml``: what the user chose, and the cohort's scaling."""

import difflib
import getpass
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..errors import InputError
from ..notes import listing
from .atomic import locked, write_text
from .location import Store

FORMAT = 1
# A sample's embeddings take 132 bytes for each gate and feature: 13 MB a gate at the limit.
MOST_FEATURES = 100_000
# Markers span 0 to 1. Below the range float32 phases fail; above it all gates look the same.
SIGMA_RANGE = (1e-3, 1e6)
FROM_REFERENCE = "the reference study"


class NotUtf8(InputError):
    """A settings file in another encoding, which only its author can name."""


@dataclass(frozen=True)
class Scaling:
    """How one marker is brought to the span 0 to 1.

    It serves while the marker is on ``channel``, and the transform ``asked`` for and the chosen
    ``matrix`` are the same. That is a fingerprint, which is empty for the imported matrices.
    ``low`` and ``high`` are transformed values; ``spread`` is the scaled standard deviation.
    """

    marker: str
    channel: str
    asked: str
    transform: str
    low: float
    high: float
    spread: float
    matrix: str = ""

    def __post_init__(self) -> None:
        if not (0 < self.high - self.low < math.inf and 0 <= self.spread < math.inf):
            raise ValueError(f"the scaling of {self.marker} spans nothing")


@dataclass(frozen=True)
class ChosenMatrix:
    """A matrix that takes the place of the imported ones, with a row for each dye.

    It is square, unless ``dyes`` names its rows, which are then spectra. It is for the panel with
    the markers ``panel``, or without them for the one in use; and there for the samples of
    ``group``, if it names one.
    """

    source: str
    detectors: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    dyes: tuple[str, ...] = ()
    non_negative: bool = False
    panel: tuple[str, ...] = ()
    group: str = ""

    def __post_init__(self) -> None:
        rows, widths = len(self.dyes or self.detectors), set(map(len, self.matrix))
        if len(self.matrix) != rows or widths != {len(self.detectors)}:
            raise ValueError("the matrix lacks a row for each dye, or a column for each detector")


def _give(what: str) -> msgspec.Meta:
    """What a refusal asks for in place of a bad value."""
    return msgspec.Meta(description=what)


_Names = Annotated[tuple[str, ...], _give('a list of names in quotes, such as ["A", "B"]')]
_Name = Annotated[str, _give("a name in quotes")]
_Flag = Annotated[bool, _give("true or false")]
_Table = Annotated[
    Mapping[str, str],
    _give('lines of the form "name" = "value", and put other settings above the table'),
]
_Transform = Annotated[str, _give('"auto", "none", "logicle" or "asinh:COFACTOR"')]
_Sigma = Annotated[
    Annotated[float, msgspec.Meta(ge=SIGMA_RANGE[0], le=SIGMA_RANGE[1])] | None,
    _give('a number from 0.001 to 1000000, such as 0.25, or "auto"'),
]
_Features = Annotated[
    int,
    msgspec.Meta(ge=2, le=MOST_FEATURES, multiple_of=2),
    _give(f"an even number from 2 to {MOST_FEATURES}, such as 1000"),
]
_Seed = Annotated[int, msgspec.Meta(ge=0), _give("a whole number, 0 or more")]
_Matrix = Annotated[
    ChosenMatrix | tuple[ChosenMatrix, ...] | None,
    _give('a source, detectors and a matrix that is square or has its dyes named, or "auto"'),
]
_Scalings = Annotated[
    tuple[Scaling, ...],
    _give("the entries as gatescope wrote them, or delete them to fit them again"),
]


@dataclass(frozen=True)
class Settings:
    """The settings of a run. ``origins`` names the file or option that each came from."""

    workspace: _Names = ()
    event_tables: _Flag = False
    gate_files: _Flag = False
    group: _Name = ""
    panel: _Name = ""
    exclude_samples: _Names = ()
    include_samples: _Names = ()
    trusted_samples: _Names = ()
    reference_study: _Name = ""
    markers: _Names = ()
    exclude_markers: _Names = ()
    state_markers: _Names = ()
    type_markers: _Names = ()
    aliases: _Table = field(default_factory=dict)
    transform: _Transform = "auto"
    transforms: _Table = field(default_factory=dict)
    populations: _Names = ()
    parent: _Name = ""
    parents: _Table = field(default_factory=dict)
    matches: _Table = field(default_factory=dict)
    sigma: _Sigma = None
    features: _Features = 1000
    seed: _Seed = 0
    author: _Name = ""
    compensation: _Matrix = None
    scaling: _Scalings = ()
    origins: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def user(self) -> str:
        """Whom the history names for a step that is made now."""
        with suppress(OSError, KeyError):  # A container's user may have no name.
            return self.author or getpass.getuser()
        return ""

    @property
    def matrices(self) -> tuple[ChosenMatrix, ...]:
        """The chosen matrices, the latest last."""
        chosen = self.compensation
        return (chosen,) if isinstance(chosen, ChosenMatrix) else chosen or ()

    def origin(self, name: str) -> str:
        """What to blame for a bad value of the setting ``name``."""
        return self.origins.get(name, name)

    def is_option(self, name: str) -> bool:
        return self.origin(name).startswith("`")

    def is_inherited(self, name: str) -> bool:
        return self.origin(name).startswith(FROM_REFERENCE)


TITLES = {
    "workspace": "Workspace",
    "event_tables": "Event tables as samples",
    "gate_files": "One file a gate",
    "group": "Group",
    "panel": "Panel",
    "exclude_samples": "Samples left out",
    "include_samples": "Samples taken in",
    "trusted_samples": "Trusted samples",
    "reference_study": "Reference study",
    "markers": "Markers",
    "exclude_markers": "Markers left out",
    "state_markers": "State markers",
    "type_markers": "Type markers",
    "aliases": "Aliases",
    "transform": "Transform",
    "transforms": "Transforms of single markers",
    "populations": "Populations",
    "parent": "Parent gate",
    "parents": "Parents of labels",
    "matches": "Matches between trees",
    "sigma": "Bandwidth",
    "features": "Features",
    "seed": "Seed",
    "author": "Author",
    "compensation": "Matrix",
    "scaling": "Scaling",
}
NAMING_SAMPLES = ("exclude_samples", "include_samples", "trusted_samples")


def load_settings(store: Store, options: Mapping[str, Any]) -> Settings:
    """The settings files, overridden by the ``options`` of this run."""
    settings = Settings()
    for path in store.settings_files:
        values = _read(path).unwrap()
        values.pop("format", None)
        settings = _with(settings, values, f"{path}, setting {{name}}")
    given = {name: value for name, value in options.items() if value is not None}
    if "transform" in given:
        given.setdefault("transforms", {})
    if str(given.get("reference_study", "")).casefold() not in ("", "none"):
        # A settings file names it from the study's folder, and an option from the current one.
        given["reference_study"] = Path(given["reference_study"]).expanduser().absolute()
    if "markers" in given:
        given.setdefault("exclude_markers", ())
    if given.keys() & {"state_markers", "type_markers"}:
        given = {"state_markers": (), "type_markers": ()} | given
    return _with(settings, given, "`{name}`")


def update_settings(store: Store, change: Callable[[Settings], Mapping[str, Any]]) -> None:
    """Write what ``change`` makes of the settings as they stand under the lock.

    The file's other settings and its comments are kept. A person's change goes through
    `history.save_settings`, which makes it a step.
    """
    path = store.settings_files[-1]
    with locked(store.folder / "settings.lock"):
        changes = change(load_settings(store, {}))
        document = _read(path)
        document.setdefault("format", FORMAT)
        for name, value in changes.items():
            for key in [key for key in document if _canonical(key) == name != key]:
                del document[key]
            document[name] = as_toml(checked(name, value))
        if changes:
            write_text(path, tomlkit.dumps(document))


def checked(name: str, value: Any, source: str = "") -> Any:
    """A setting's value, from what a file, an option or a form gives. A bad one is refused."""
    kind, given = Settings.__annotations__[name], value
    try:
        value = _stripped(msgspec.to_builtins(value, enc_hook=_builtin))
        if kind == _Names and isinstance(value, str):
            value = _stripped([value])
        if kind in (_Sigma, _Matrix) and value == "auto":
            return None
        value = msgspec.convert(value, kind, strict=False)
        # A line added at the end of the file falls into its last table, where it would do nothing.
        if kind != _Table or not value.keys() & TITLES.keys():
            return value
    except (TypeError, msgspec.ValidationError):
        pass
    shown = repr(given) if len(repr(given)) < 80 else "the value"
    remedy = f"Give {kind.__metadata__[-1].description}."
    raise InputError(source or TITLES[name], f"{shown} is not valid", remedy)


def shown(value: Any) -> str:
    """A setting's value in a few words."""
    if isinstance(value, ChosenMatrix):
        return f"from {value.source}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = tuple(f"{key} → {item}" for key, item in value.items())
    if value in (None, "", ()):
        return "the default"
    if isinstance(value, tuple) and isinstance(value[0], ChosenMatrix):
        return f"from {listing(one.source for one in value)}, each for its panel"
    if isinstance(value, tuple) and isinstance(value[0], Scaling):
        return f"fitted for {listing(dict.fromkeys(scaling.marker for scaling in value))}"
    return listing(value, 12) if isinstance(value, tuple) else str(value)


def as_toml(value: Any, *, inline: bool = False) -> Any:
    """A setting's value as the file holds it: a line for each marker's scaling or matrix row."""
    if value is None:
        return "auto"
    if isinstance(value, Scaling | ChosenMatrix) or (inline and isinstance(value, Mapping)):
        table = tomlkit.inline_table()
        items = value if isinstance(value, Mapping) else vars(value)
        if isinstance(value, ChosenMatrix):
            items = {key: item for key, item in items.items() if item or key == "source"}
        table.update({key: as_toml(item) for key, item in items.items()})
        return table
    if isinstance(value, tuple):
        array = tomlkit.array()
        array.multiline(any(isinstance(item, Scaling | ChosenMatrix | tuple) for item in value))
        array.extend(map(as_toml, value))
        return array
    return value


def settings_text(path: Path) -> str:
    """A settings file's text. TOML is UTF-8, so anything else raises `NotUtf8`."""
    refusal = NotUtf8(
        path,
        "is not UTF-8 text, which a TOML file must be",
        "Open it in a text editor and save it with the encoding UTF-8. It was left untouched.",
    )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise refusal from error
    if "\0" in text:  # No TOML holds one, and the repair must not take such lines for typos.
        raise refusal
    # Text pasted from a web page or an e-mail brings no-break spaces between its words.
    return re.sub(r"""("[^"\n]*"|'[^'\n]*')|\xa0""", lambda found: found[1] or " ", text)


def _read(path: Path) -> tomlkit.TOMLDocument:
    try:
        document = tomlkit.parse(settings_text(path))
    except FileNotFoundError:
        return tomlkit.document()
    except (OSError, TOMLKitError) as error:
        raise InputError(
            path,
            f"the settings cannot be read ({error})",
            'Correct that line: text goes in straight quotes, as in transform = "asinh:5", and '
            "numbers take a decimal point.",
        ) from error
    found = document.get("format", FORMAT)
    if not isinstance(found, int) or found > FORMAT:
        raise InputError(
            path,
            f"has format {found}, and this gatescope reads format {FORMAT}",
            "Upgrade gatescope. The file was left untouched.",
        )
    return document


def _canonical(key: str) -> str:
    name = key.strip().lower().replace("-", "_")
    return {"bandwidth": "sigma", "workspaces": "workspace"}.get(name, name)


def _with(settings: Settings, values: Mapping[str, Any], origin: str) -> Settings:
    changes, origins = {}, dict(settings.origins)
    for key, value in values.items():
        name = _canonical(key)
        origins[name] = origin.replace("{name}", key)
        if name not in TITLES:
            close = difflib.get_close_matches(name, TITLES, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(TITLES)}."
            raise InputError(origins[name], "there is no such setting", remedy)
        changes[name] = checked(name, value, origins[name])
    return replace(settings, **changes, origins=origins)


def _builtin(value: Any) -> Any:
    """What Python's callers pass besides: paths, numpy's numbers, a data frame's column."""
    if isinstance(value, Path):
        return str(value)
    return value.item() if isinstance(value, np.generic) else list(value)


def _stripped(value: Any) -> Any:
    if isinstance(value, dict):
        return {_stripped(key): _stripped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item for item in map(_stripped, value) if item != ""]
    return value.strip() if isinstance(value, str) else value
