"""``gatescope.toml``: what the user chose, and the cohort's scaling."""

import difflib
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ...errors import InputError
from .atomic import locked, write_text
from .store import Store

FORMAT = 1
# A sample's embeddings take 132 bytes for each gate and feature: 13 MB a gate at the limit.
MOST_FEATURES = 100_000
# Markers span 0 to 1. Below the range float32 phases fail; above it all gates look the same.
SIGMA_RANGE = (1e-3, 1e6)


class NotUtf8(InputError):
    """A settings file in another encoding, which only its author can name."""


@dataclass(frozen=True)
class Scaling:
    """How one marker is brought to the span 0 to 1.

    It serves while the marker is on ``channel`` and the transform ``asked`` for is the same.
    ``low`` and ``high`` are transformed values; ``spread`` is the scaled standard deviation.
    """

    marker: str
    channel: str
    asked: str
    transform: str
    low: float
    high: float
    spread: float


@dataclass(frozen=True)
class ChosenMatrix:
    """A spillover matrix that takes the place of the imported ones, with a row for each dye."""

    source: str
    detectors: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Settings:
    """The settings of a run. ``origins`` names the file or option that each came from."""

    workspace: tuple[str, ...] = ()
    group: str = ""
    panel: str = ""
    exclude_samples: tuple[str, ...] = ()
    include_samples: tuple[str, ...] = ()
    trusted_samples: tuple[str, ...] = ()
    event_tables: bool = False
    gate_files: bool = False
    markers: tuple[str, ...] = ()
    exclude_markers: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    transform: str = "auto"
    transforms: Mapping[str, str] = field(default_factory=dict)
    populations: tuple[str, ...] = ()
    parent: str = ""
    parents: Mapping[str, str] = field(default_factory=dict)
    matches: Mapping[str, str] = field(default_factory=dict)
    sigma: float | None = None
    features: int = 1000
    seed: int = 0
    compensation: ChosenMatrix | None = None
    scaling: tuple[Scaling, ...] = ()
    origins: Mapping[str, str] = field(default_factory=dict, repr=False)

    def origin(self, name: str) -> str:
        """What to blame for a bad value of the setting ``name``."""
        return self.origins.get(name, name)

    def is_option(self, name: str) -> bool:
        return self.origin(name).startswith("--")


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
    if "markers" in given:
        given.setdefault("exclude_markers", ())
    return _with(settings, given, "--{flag}")


def save_settings(store: Store, changes: Mapping[str, Any]) -> None:
    """Change some settings, and keep the file's other settings and its comments."""
    update_settings(store, lambda _: changes)


def update_settings(store: Store, change: Callable[[Settings], Mapping[str, Any]]) -> None:
    """Save the changes that ``change`` makes to the settings as they stand under the lock."""
    path = store.settings_files[-1]
    with locked(store.folder / "settings.lock"):
        changes = change(load_settings(store, {}))
        checked = _with(Settings(), changes, "{name}")
        document = _read(path)
        document.setdefault("format", FORMAT)
        for name in changes:
            for key in [key for key in document if _canonical(key) == name != key]:
                del document[key]
            document[name] = as_toml(getattr(checked, name))
        write_text(path, tomlkit.dumps(document))


def as_toml(value: Any) -> Any:
    """A setting's value as the file holds it."""
    if value is None:
        return "auto"
    if isinstance(value, ChosenMatrix):
        table = tomlkit.inline_table()
        rows = tomlkit.array().multiline(True)
        rows.extend(map(list, value.matrix))
        table.update(source=value.source, detectors=list(value.detectors), matrix=rows)
        return table
    if not isinstance(value, tuple):
        return value
    array = tomlkit.array()
    for item in value:
        if isinstance(item, Scaling):
            array.multiline(True).append(tomlkit.inline_table())
            array[-1].update(asdict(item))
        else:
            array.append(item)
    return array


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
        origins[name] = origin.replace("{name}", key).replace("{flag}", name.replace("_", "-"))
        if name not in _READERS:
            close = difflib.get_close_matches(name, _READERS, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use one of {', '.join(_READERS)}."
            raise InputError(origins[name], "there is no such setting", remedy)
        reader, expected = _READERS[name]
        try:
            changes[name] = reader(value)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            shown = repr(value) if len(repr(value)) < 80 else "the value"
            raise InputError(origins[name], f"{shown} is not valid", f"Give {expected}.") from error
    return replace(settings, **changes, origins=origins)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _text(value: Any) -> str:
    _require(isinstance(value, str | Path))
    return str(value).strip()


def _names(value: Any) -> tuple[str, ...]:
    items = [value] if isinstance(value, str | Path) else value
    _require(not isinstance(items, Mapping))
    return tuple(name for name in map(_text, items) if name)


def _table(value: Any) -> dict[str, str]:
    table = {_text(key): _text(item) for key, item in value.items()}
    # A line added at the end of the file falls into its last table, where it would do nothing.
    _require(not set(table) & set(_READERS))
    return table


def _flag(value: Any) -> bool:
    _require(isinstance(value, bool))
    return value


def _whole(value: Any) -> int:
    _require(not isinstance(value, bool) and float(value).is_integer() and int(value) >= 0)
    return int(value)


def _features(value: Any) -> int:
    _require(2 <= _whole(value) <= MOST_FEATURES and _whole(value) % 2 == 0)
    return _whole(value)


def _sigma(value: Any) -> float | None:
    if value in (None, "auto"):
        return None
    _require(not isinstance(value, bool) and SIGMA_RANGE[0] <= float(value) <= SIGMA_RANGE[1])
    return float(value)


def _scaling(value: Any) -> tuple[Scaling, ...]:
    entries = tuple(item if isinstance(item, Scaling) else Scaling(**item) for item in value)
    _require(all(0 < e.high - e.low < math.inf and 0 <= e.spread < math.inf for e in entries))
    return entries


def _compensation(value: Any) -> ChosenMatrix | None:
    if value in (None, "auto"):
        return None
    given = value if isinstance(value, ChosenMatrix) else ChosenMatrix(**value)
    detectors, rows = _names(given.detectors), tuple(tuple(map(float, r)) for r in given.matrix)
    _require(len(rows) > 0 and all(len(row) == len(rows) == len(detectors) for row in rows))
    return ChosenMatrix(_text(given.source), detectors, rows)


_NAMES = (_names, 'a list of names in quotes, such as ["A", "B"]')
_TEXT = (_text, "a name in quotes")
_FLAG = (_flag, "true or false")
_TABLE = (_table, 'lines of the form "name" = "value", and put other settings above the table')
_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "workspace": _NAMES,
    "group": _TEXT,
    "panel": _TEXT,
    "exclude_samples": _NAMES,
    "include_samples": _NAMES,
    "trusted_samples": _NAMES,
    "event_tables": _FLAG,
    "gate_files": _FLAG,
    "markers": _NAMES,
    "exclude_markers": _NAMES,
    "aliases": _TABLE,
    "transform": (_text, '"auto", "none", "logicle" or "asinh:COFACTOR"'),
    "transforms": _TABLE,
    "populations": _NAMES,
    "parent": _TEXT,
    "parents": _TABLE,
    "matches": _TABLE,
    "sigma": (_sigma, 'a number from 0.001 to 1000000, such as 0.25, or "auto"'),
    "features": (_features, f"an even number from 2 to {MOST_FEATURES}, such as 1000"),
    "seed": (_whole, "a whole number, 0 or more"),
    "compensation": (_compensation, 'a source, detectors and a square matrix, or "auto"'),
    "scaling": (_scaling, "the entries as gatescope wrote them, or delete them to fit them again"),
}
