"""Gates' shapes as the decisions hold them.

An axis can carry a compensation matrix or a table of thousands of values, and many gates share it.
So it is attached once, and a shape names it. The names of the classes below and of their fields are
part of the stored format.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..cytometry import transforms
from ..cytometry.compensation import Compensation
from ..cytometry.shapes import Axis, Ellipsoid, Listed, Member, Polygon, Ratio, Shape, parts
from ..errors import InputError
from .cache import file_state
from .decisions import DecisionFile

_TRANSFORMS: list[Any] = [kind for kind in vars(transforms).values() if is_dataclass(kind)]
_CLASSES: dict[str, Any] = {
    kind.__name__: kind for kind in (*get_args(Shape), Axis, Ratio, Compensation, *_TRANSFORMS)
}


def shape_record(shape: Shape, file: DecisionFile) -> dict[str, Any]:
    """A shape as JSON. Its axes are attached to ``file``."""

    def attach(axis: Axis) -> Any:
        content = json.dumps(_fields(axis, attach)).encode()
        return {"axis": file.attach(content, "axes", ".json")}

    return _plain(shape, attach)


def read_shape(record: Any, file: DecisionFile) -> Shape:
    """The shape that `shape_record` gave."""
    try:
        shape = _built(record, file.folder)
        if not isinstance(shape, Shape):
            raise TypeError("it is no shape")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            file.folder,
            f"the shape of an edited gate cannot be read ({error})",
            "Restore this folder from a backup, or edit the gate again.",
        ) from error
    return shape


def shape_signature(shape: Shape | None) -> str:
    """A short text that changes when a shape is moved, but not with the scales that it is shown on.

    Decisions hold it, so it must stay the same from one version to the next.
    """
    if shape is None:
        return ""
    words = [type(shape).__name__]
    for part in parts(shape):
        if isinstance(part, Member | Listed):
            words.append("/".join(part.path) if isinstance(part, Member) else part.key)
            continue
        if isinstance(part, Ellipsoid):
            points = np.array([part.centre, *(part.centre + np.array(part.covariance))])
        else:
            points = np.array(part.vertices if isinstance(part, Polygon) else [part.low, part.high])
        for axis, places in zip(part.axes, points.T, strict=True):
            finite = np.isfinite(places)
            values = np.where(finite, axis.transform.invert(np.where(finite, places, 0.0)), places)
            words += [axis.channel, *(f"{round(value, 6) + 0:.5g}" for value in values.tolist())]
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:16]


def _plain(value: Any, attach: Callable[[Axis], Any]) -> Any:
    if isinstance(value, Axis):
        return attach(value)
    if is_dataclass(value):
        return _fields(value, attach)
    if isinstance(value, tuple | list | np.ndarray):
        return [_plain(item, attach) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _fields(value: Any, attach: Callable[[Axis], Any]) -> dict[str, Any]:
    own = {field.name: _plain(getattr(value, field.name), attach) for field in fields(value)}
    return {"type": type(value).__name__, **own}


def _built(record: Any, folder: Path) -> Any:
    if isinstance(record, list):
        return tuple(_built(item, folder) for item in record)
    if not isinstance(record, dict):
        return record
    if "type" not in record:
        path = folder / "axes" / f"{record['axis']}.json"
        return _axis(path, file_state(path))
    own = {name: _built(item, folder) for name, item in record.items() if name != "type"}
    return _CLASSES[record["type"]](**own)


@lru_cache(maxsize=4096)
def _axis(path: Path, state: object) -> Axis:
    return _built(json.loads(path.read_bytes()), path.parent.parent)
