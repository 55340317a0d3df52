"""QuaPy's quantifiers behind the same interface."""

import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..errors import CannotAnswer, InputError
from ..extras import install_command
from .estimator import Quantifier

ALIASES = {"mlls": "emq", "kdey": "kdeyml", "bbse": "bbsehard", "hdx": "dmx"}
# QuaPy cross-validates in five folds, and needs every class in each.
FEWEST_EVENTS = 10


def quapy_class(name: str) -> Any:
    """The quantifier that QuaPy has under this name, in any letter case."""
    source = f"`method=quapy:{name}`"
    if find_spec("quapy") is None:
        remedy = f"Install it: {install_command('quapy')}"
        raise InputError(source, "QuaPy is not installed", remedy)
    with warnings.catch_warnings(action="ignore"):
        from quapy.method import aggregative, base, non_aggregative

    known = {
        title: member
        for module in (aggregative, non_aggregative)
        for title, member in vars(module).items()
        if inspect.isclass(member)
        and issubclass(member, base.BaseQuantifier)
        and not inspect.isabstract(member)
        and not title.startswith(("OneVsAll", "Aggregative"))
    }
    wanted = ALIASES.get(name.lower(), name.lower())
    for title, member in known.items():
        if title.lower() == wanted:
            return member
    names = ", ".join(sorted({member.__name__ for member in known.values()}))
    raise InputError(source, "QuaPy has no such quantifier", f"Choose from {names}.")


@dataclass(eq=False)
class QuaPy(Quantifier):
    """A quantifier of QuaPy, by name, on logistic regression where it needs a classifier.

    One that knows only two classes, such as HDy, is run for each population against the rest.

    >>> model = QuaPy("CC").fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """

    name: str
    seed: int = 0

    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None:
        kind = quapy_class(self.name)
        from quapy.method.base import BinaryQuantifier
        from sklearn.linear_model import LogisticRegression

        # QuaPy takes no weights, so events are repeated or dropped to match them.
        rng, rows = np.random.default_rng(self.seed), []
        for code, share in enumerate(np.bincount(codes, weights) / weights.sum()):
            members = np.flatnonzero(codes == code)
            size = max(round(share * len(codes)), FEWEST_EVENTS)
            rows.append(members[_in_proportion(weights[members], size, rng)])
        order = rng.permutation(np.concatenate(rows))
        events, codes = events[order].astype(np.float64), codes[order]
        classifies = "classifier" in inspect.signature(kind).parameters
        self._binary = issubclass(kind, BinaryQuantifier) and len(self.classes_) > 2
        problems = [codes == k for k in range(len(self.classes_))] if self._binary else [codes]
        self._models = []
        for labels in problems if len(self.classes_) > 1 else []:
            with self._guard():
                model = kind(LogisticRegression(max_iter=1000)) if classifies else kind()
                model.fit(events, labels.astype(int))
            self._models.append(model)

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        if not self._models:
            return np.ones(1)
        rows = _in_proportion(weights, len(weights), np.random.default_rng(self.seed))
        with self._guard():
            found = np.array([model.predict(events[rows].astype(float)) for model in self._models])
        shares = (found[:, 1] if self._binary else found[0]).clip(min=0)
        if not shares.sum() > 0:
            raise CannotAnswer(f"QuaPy's {self.name} found no proportions. Try another method.")
        return shares / shares.sum()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """QuaPy's chatter is silenced, and its failures become messages."""
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
                yield
        except Exception as error:  # Each quantifier has needs and exceptions of its own.
            cause = f"QuaPy could not run it: {error}"
            raise InputError(f"`method=quapy:{self.name}`", cause, "Try another.") from error


def _in_proportion(weights: Floats, size: int, rng: np.random.Generator) -> Ints:
    """``size`` rows, each as often as its weight asks, to within one."""
    ends = weights.cumsum()
    marks = (np.arange(size) + rng.uniform(0.01, 0.99)) * ends[-1] / size
    return np.searchsorted(ends, marks)
