"""After an edit, a pass works only on the gates whose events have changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Bools
from ..storage.cache import Entry


@dataclass(frozen=True)
class Reuse:
    """The way to the last result of a pass over a sample's events, whatever its gates were.

    Attributes
    ----------
    fingerprints
        Of the events behind each row of the result.
    latest
        Holds the name of the last result. Its key is that of the results, less the gates.
    """

    fingerprints: tuple[str, ...]
    latest: Entry

    def earlier(self, entry: Entry) -> tuple[Bools, dict[str, Any]]:
        """Which rows the last result beside ``entry`` has too, and its arrays cut to those rows."""
        name = (self.latest.load() or {}).get("name")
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
        """Save a result whose arrays are ``new`` for the rows that are not ``known``."""
        places = np.argsort(np.argsort(~known, kind="stable"))
        joined = {key: np.concatenate([old, new[key]])[places] for key, old in earlier.items()}
        entry.save({**new, **joined, "fingerprints": self.fingerprints})
        self.latest.save({"name": entry.path.name})
