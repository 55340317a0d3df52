"""After an edit, a pass works only on the gates whose events have changed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Bools
from ...store.cache import Entry

_KEPT = 4  # results of one sample: enough for an undo, and for the proposals that are being tried


@dataclass(frozen=True)
class Reuse:
    """The way to the last result of a pass over a sample's events, whatever its gates were.

    Attributes
    ----------
    fingerprints
        Of the events behind each row of the result.
    latest
        Names the last results, the newest first. Its key is that of the results, less the gates.
    """

    fingerprints: tuple[str, ...]
    latest: Entry

    def earlier(self, entry: Entry) -> tuple[Bools, dict[str, Any]]:
        """Which rows the last result beside ``entry`` has too, and its arrays cut to those rows."""
        name = next(iter(self._names()), None)
        result = (Entry(entry.path.with_name(name)).load() if name else None) or {}
        rows = {fingerprint: row for row, fingerprint in enumerate(result.get("fingerprints", ()))}
        kept = [rows[fingerprint] for fingerprint in self.fingerprints if fingerprint in rows]
        arrays = {
            key: value[kept] for key, value in result.items() if isinstance(value, np.ndarray)
        }
        return np.array([fingerprint in rows for fingerprint in self.fingerprints]), arrays

    def save(
        self, entry: Entry, known: Bools, earlier: Mapping[str, Any], new: Mapping[str, Any]
    ) -> None:
        """Save a result whose arrays are ``new`` for the rows that are not ``known``.

        The oldest results of other gates are deleted, so that edits do not fill the disk.
        """
        places = np.argsort(np.argsort(~known, kind="stable"))
        joined = {key: np.concatenate([old, new[key]])[places] for key, old in earlier.items()}
        entry.save({**new, **joined, "fingerprints": self.fingerprints})
        names = list(dict.fromkeys([entry.path.name, *self._names()]))
        self.latest.save({"names": names[:_KEPT]})
        for name in names[_KEPT:]:
            with suppress(OSError):
                entry.path.with_name(name).unlink()

    def _names(self) -> list[str]:
        return (self.latest.load() or {}).get("names", [])
