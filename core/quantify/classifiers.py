"""A classifier's outputs as features, and classify and count."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..arrays import Floats, Ints
from .estimator import Quantifier, deal

FOLDS = 5
"""As in QuaPy, so that the methods compare."""


class Classifier:
    """A scikit-learn classifier, fitted; by default, logistic regression on standardised markers.

    It gives a column to each of ``classes``, even those that it has not met.
    """

    def __init__(
        self, model: Any, events: Floats, codes: Ints, weights: Floats, classes: int
    ) -> None:
        from sklearn.base import clone
        from sklearn.linear_model import LogisticRegression

        self._classes, self._met = classes, np.unique(codes)
        self._centre, self._scale = events.mean(axis=0), events.std(axis=0)
        self._scale[self._scale == 0] = 1
        self._standardise = model is None
        self._model = LogisticRegression(max_iter=1000) if model is None else clone(model)
        if len(self._met) > 1:
            # Not every classifier takes weights, so they are passed only where they matter.
            options = {"sample_weight": weights / weights.mean()} if np.ptp(weights) else {}
            # Logistic regression's products are so small that threads only wait for each other.
            with threadpool_limits(1 if model is None else None):
                self._model.fit(self._inputs(events), codes, **options)

    def outputs(self, events: Floats, *, crisp: bool) -> Floats:
        """Events × classes: probabilities, or 1 for the class that is chosen."""
        found = np.zeros((len(events), self._classes))
        if len(self._met) == 1:
            found[:, self._met] = 1
        elif crisp:
            found[np.arange(len(events)), self._model.predict(self._inputs(events))] = 1
        else:
            found[:, self._met] = self._model.predict_proba(self._inputs(events))
        return found

    def _inputs(self, events: Floats) -> Floats:
        return (events.astype(float) - self._centre) / self._scale if self._standardise else events


def held_out_outputs(
    model: Any, events: Floats, codes: Ints, weights: Floats, *, crisp: bool, seed: int
) -> Floats:
    """Each event's output from a classifier that was trained without it."""
    classes = int(codes.max()) + 1
    if classes == 1:
        return np.ones((len(codes), 1))
    hands, outputs = deal(codes, FOLDS, seed), np.empty((len(codes), classes))
    for hand in np.unique(hands):
        rest = hands != hand
        classifier = Classifier(model, events[rest], codes[rest], weights[rest], classes)
        outputs[~rest] = classifier.outputs(events[~rest], crisp=crisp)
    return outputs


@dataclass(kw_only=True, eq=False)
class ClassifyAndCount(Quantifier):
    """The baseline: the share of the events that a classifier gives to each population.

    >>> model = ClassifyAndCount().fit([[0], [1]] * 50, ["B", "T"] * 50)
    >>> model.predict([[0], [1], [1], [1]]).round(2)
    array([0.25, 0.75])
    """

    classifier: Any = None

    def _fit(self, events: Floats, codes: Ints, weights: Floats) -> None:
        self._fitted = Classifier(self.classifier, events, codes, weights, len(self.classes_))

    def _predict(self, events: Floats, weights: Floats) -> Floats:
        return weights @ self._fitted.outputs(events, crisp=True) / weights.sum()
