"""Dataclasses of arrays and plain values as results, and back."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from .cache import Result

Record = TypeVar("Record")


def to_result(record: Any, prefix: str = "") -> Result:
    """Each field under its name; those of a nested dataclass under ``outer.inner``."""
    result: Result = {}
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        result |= to_result(value, f"{name}.") if is_dataclass(value) else {name: value}
    return result


def from_result(kind: type[Record], result: Result, prefix: str = "") -> Record:
    """The record that `to_result` was given. Its tuples come back as lists."""
    return kind(
        **{
            field.name: from_result(field.type, result, f"{prefix}{field.name}.")
            if isinstance(field.type, type) and is_dataclass(field.type)
            else result[prefix + field.name]
            for field in fields(kind)  # type: ignore[arg-type]
        }
    )
