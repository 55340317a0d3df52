"""After an edit, a pass works only on the gates whose events have changed."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools
from ...store.cache import Entry, Result

_KEPT = 4  # results of one sample: enough for an undo, and for the proposals that are being tried


@dataclass(frozen=True)
class Reuse:
    """The way to the last result of a pass over a sample's events, whatever its gates were.

    Attributes
    ----------
    fingerprints
        Of the events behind each row of the result.
    entry
        The place of the result that is being made.
    latest
        Names the last results, the newest first. Its key is that of the results, less the gates.
    """

    fingerprints: tuple[str, ...]
    entry: Entry
    latest: Entry

    def earlier(self) -> tuple[Bools, Result]:
        """Which rows the last result has too, and its arrays cut to those rows."""
        name = next(iter(self._names()), None)
        result = (self._beside(name).load() if name else None) or {}
        rows = {fingerprint: row for row, fingerprint in enumerate(result.get("fingerprints", ()))}
        kept = [rows[fingerprint] for fingerprint in self.fingerprints if fingerprint in rows]
        arrays = {
            key: value[kept] for key, value in result.items() if isinstance(value, np.ndarray)
        }
        return np.array([fingerprint in rows for fingerprint in self.fingerprints]), arrays

    def joined(self, known: Bools, earlier: Result, new: Result) -> Result:
        """The result whose arrays are ``new`` for the rows that are not ``known``.

        The oldest results of other gates are deleted, so that edits do not fill the disk.
        """
        names = list(dict.fromkeys([self.entry.path.name, *self._names()]))
        self.latest.save(names[:_KEPT])
        for name in names[_KEPT:]:
            self._beside(name).remove()
        places = np.argsort(np.argsort(~known, kind="stable"))
        arrays = {key: np.concatenate([old, new[key]])[places] for key, old in earlier.items()}
        return {**new, **arrays, "fingerprints": self.fingerprints}

    def _beside(self, name: str) -> Entry:
        return Entry(self.entry.path.with_name(name))

    def _names(self) -> list[str]:
        return self.latest.load() or []
