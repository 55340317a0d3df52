"""Learners that see several references at once: a small network, and logistic regression.

One reference has few events of a rare type, and cannot show what varies between patients. Both
learners give every column of `Reference.table`: each gate's own chance, and the labels', which add
up to 1. They are fitted here because scikit-learn's take twenty times as long, and cannot leave out
the gates that a reference lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from ..arrays import Bools, Floats, Ints
from .alignment import Alignment
from .mixture import RANGE
from .parameters import Parameters, Training
from .reference import UNGATED, Reference

_BATCH, _MOMENTUM, _WARM_UP = 256, 0.9, 0.05
_REFRESH, _DAMPING = 20, 0.01
"""A layer's gradient is divided by the second moments of its inputs, which are measured again after
this many steps, and raised by this share. That takes about a quarter of the steps of Adam."""
_LEAST_LOGIT = -30
"""Smaller chances would soon be denormal numbers, which are slow."""


@dataclass(frozen=True)
class Pool:
    """What was learnt from some references together.

    Attributes
    ----------
    centre, spread
        Of each marker.
    network, linear
        Each layer's weights, outputs × inputs. A layer's last input is the constant 1.
    knows
        The columns of which some of the references have valid events.
    """

    centre: Floats
    spread: Floats
    network: tuple[Floats, ...]
    linear: tuple[Floats, ...]
    knows: Bools
    n_gates: int

    def chances(self, events: Floats, *, linear: bool) -> Floats:
        """Events × columns, from events × markers; 0 in the columns that it does not know."""
        layers = self.linear if linear else self.network
        return (self._forward(layers, self._inputs(events))[-1] * self.knows[:, None]).T

    def _inputs(self, events: Floats) -> Floats:
        inputs = np.ones((events.shape[1] + 1, len(events)), np.float32)
        inputs[:-1] = ((events.clip(*RANGE) - self.centre) / self.spread).T
        return inputs

    def _forward(self, layers: Sequence[Floats], inputs: Floats) -> list[Floats]:
        """Each layer's inputs, and last the chances; one column an event."""
        found = [inputs]
        for layer in layers[:-1]:
            units = layer @ found[-1]
            np.maximum(units, 0, out=units)[-1] = 1
            found.append(units)
        logits = layers[-1] @ found[-1]
        gates, labels = logits[: self.n_gates], logits[self.n_gates :]
        gates[:] = 0.5 + 0.5 * np.tanh(0.5 * gates)
        labels[~self.knows[self.n_gates :]] = -np.inf
        np.exp(np.maximum(labels - labels.max(axis=0), _LEAST_LOGIT), out=labels)
        labels /= labels.sum(axis=0)
        return [*found, logits]

    def _train(
        self, layers: Sequence[Floats], examples: "_Examples", rows: Ints, training: Training
    ) -> None:
        """Descend the cross-entropy of the events in ``rows``, one batch after another."""
        inputs, gates = self._inputs(examples.events).T.copy(), self.n_gates
        momenta = [np.zeros_like(layer) for layer in layers]
        moments: list[Floats] = [np.zeros((layer.shape[1],) * 2, np.float32) for layer in layers]
        for step, batch in enumerate(rows.reshape(-1, _BATCH)[: training.steps]):
            *units, errors = self._forward(layers, inputs[batch].T)
            strata = examples.strata[batch]
            wanted = examples.allowed[:, strata]
            wanted[gates:] *= errors[gates:]
            wanted[gates:] /= wanted[gates:].sum(axis=0)
            errors -= wanted
            errors[:gates] *= examples.valid[:, strata]
            if step % _REFRESH == 0:
                moments = [old / 2 + new @ new.T for old, new in zip(moments, units, strict=True)]
                inverses = [_damped_inverse(moment) for moment in moments]
            done = (step + 0.5) / training.steps
            rate = training.rate * min(done / _WARM_UP, 1 - done)
            for depth in reversed(range(len(layers))):
                layer, momentum = layers[depth], momenta[depth]
                momentum *= _MOMENTUM
                momentum += errors @ units[depth].T
                if depth:
                    errors = layer.T @ errors
                    errors *= units[depth] > 0
                    errors[-1] = 0
                move = momentum @ inverses[depth]
                layer -= move * (rate / (float(np.vdot(move, move)) / move.size + 1e-30) ** 0.5)
            first, least = layers[0][:, :-1], rate * training.sparsity
            first -= first.clip(-least, least)


@dataclass(frozen=True)
class _Examples:
    """The references' events, and all their strata in one row.

    Attributes
    ----------
    allowed, valid
        Columns × strata: the gates that hold a stratum and the labels that it may have, and the
        gates that may be learnt from it.
    """

    events: Floats
    strata: Ints
    allowed: Floats
    valid: Floats


def fit_pool(references: Sequence[Reference], parameters: Parameters) -> Pool:
    """Learn from the references' thinned events."""
    gates, samples = len(references[0].drawn), [one.sample() for one in references]
    sizes = [len(one.table) for one in references]
    allowed = np.vstack([one.table for one in references])
    valid = np.repeat([one.knows for one in references], sizes, axis=0)
    # The cells of a population that a reference does not know lie among its ungated ones.
    allowed[:, gates:] |= allowed[:, UNGATED, None] & ~valid[:, gates:]
    starts = np.cumsum([0, *sizes[:-1]])
    examples = _Examples(
        events=np.vstack([one.events for one in samples]),
        strata=np.concatenate([s.strata + first for s, first in zip(samples, starts, strict=True)]),
        allowed=allowed.T.astype(np.float32),
        valid=valid[:, :gates].T.astype(np.float32),
    )
    # Not by the samples' names, which a frozen study lacks.
    rng = np.random.default_rng([parameters.seed, *(int(one.sizes.sum()) for one in references)])
    some, (markers, columns) = (
        examples.events.clip(*RANGE),
        (samples[0].events.shape[1], len(valid.T)),
    )
    pool = Pool(
        centre=some.mean(axis=0),
        spread=some.std(axis=0).clip(min=parameters.least_width),
        network=_untrained([markers + 1, *parameters.network.hidden, columns], rng),
        linear=_untrained([markers + 1, columns], rng),
        knows=np.asarray(valid.any(axis=0)),
        n_gates=gates,
    )
    rows = _draw([one.weights for one in samples], parameters, rng)
    pool._train(pool.network, examples, rows, parameters.network)
    pool._train(pool.linear, examples, rows, parameters.linear)
    return pool


@dataclass(frozen=True)
class Pooled:
    """Pools, and the nearest references, towards which a sample's drift is undone for them."""

    pools: tuple[Pool, ...]
    nearest: tuple[Alignment, ...]
    parameters: Parameters

    @property
    def knows(self) -> Bools:
        return np.any([pool.knows for pool in self.pools], axis=0)

    def predict(self, events: Floats, terms: Floats, wanted: Bools) -> list[Floats]:
        """Events × columns by the ``wanted`` of the pooled `PREDICTORS`."""
        count = np.sum([pool.knows for pool in self.pools], axis=0, dtype=np.float32).clip(min=1)
        undone = self._undone(events, terms) if wanted[1:].any() else events
        return [
            sum(pool.chances(points, linear=linear) for pool in self.pools) / count
            for points, linear in compress(
                [(events, False), (undone, False), (undone, True)], wanted
            )
        ]

    def _undone(self, events: Floats, terms: Floats) -> Floats:
        nearest = self.nearest[: self.parameters.voters_a_gate]
        says = [1 / (one.distance**2 + self.parameters.same_distance**2) for one in nearest]
        return np.average([one.undone(events, terms) for one in nearest], axis=0, weights=says)


def _draw(weights: Sequence[Floats], parameters: Parameters, rng: np.random.Generator) -> Ints:
    """Rows to train on, in random order. References weigh alike, unless they have few events."""
    parts = [own**parameters.weight_power for own in weights]
    most, count = parameters.events_at_large, parameters.network.steps * _BATCH
    ends = np.concatenate([own / own.sum() * min(len(own), most) for own in parts]).cumsum()
    return rng.permutation(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))


def _untrained(widths: Sequence[int], rng: np.random.Generator) -> tuple[Floats, ...]:
    layers = [rng.normal(0, size**-0.5, (units, size)) for size, units in pairwise(widths)]
    layers[-1][:] = 0
    return tuple(layer.astype(np.float32) for layer in layers)


def _damped_inverse(moments: Floats) -> Floats:
    damping = _DAMPING * moments.diagonal().mean() * np.eye(len(moments), dtype=np.float32)
    return np.linalg.inv(moments + damping)
