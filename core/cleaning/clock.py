"""A run's time channel, which may tick coarsely, wrap around, stand still or be out of order."""

import numpy as np

from ..arrays import Floats, Ints

_JITTER = 0.01
"""A step back by less than this share of the clock's span is the electronics' jitter."""
_MOST_RESTARTS = 0.01
"""A clock that steps back at more than this share of the events is not wrapping around."""


class Clock:
    """Reads the times of consecutive blocks of events, and makes them run forwards.

    Parameters
    ----------
    examples
        Times from all over the run, for the clock's span.
    """

    def __init__(self, examples: Floats) -> None:
        known = examples[np.isfinite(examples)]
        self._jitter = _JITTER * float(np.ptp(known)) if len(known) else 0.0
        self._stored = self._now = float(known[0]) if len(known) else 0.0
        self.events = self.restarts = self.ticks = 0

    def advance(self, stored: Floats) -> Floats:
        """The next events' times. Where the clock starts again, they carry on from before."""
        times = np.concatenate([[self._stored], stored], dtype=np.float64)
        if not (known := np.isfinite(times)).all():
            times = times[np.maximum.accumulate(np.where(known, np.arange(len(times)), 0))]
        steps = np.diff(times)
        restarts = steps < -self._jitter
        steps[restarts] = 0
        forwards = self._now + np.cumsum(steps)
        self._stored, self._now = times[-1], forwards[-1]
        self.events += len(stored)
        self.restarts += int(restarts.sum())
        self.ticks += int(np.count_nonzero(steps))
        return forwards

    @property
    def in_order(self) -> bool:
        """Whether the events so far are in the order of acquisition."""
        return self.restarts <= max(_MOST_RESTARTS * self.events, 1)


def first_ticks(times: Floats, size: int) -> Ints:
    """For each window of ``size`` events in which the clock moves, the first event after that."""
    moved = np.flatnonzero(np.diff(times) > 0) + 1
    return moved[np.diff(moved // size, prepend=-1) > 0]
