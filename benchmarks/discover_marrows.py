"""Simulated bone marrow on a mass cytometer: lineages that branch, with rare types and ion counts.

Each type differs from the one that it matures from on a few markers, and some cells are on the way
between the two. The gates leave those out, and the outer cells of every type.
"""

from dataclasses import dataclass

import numpy as np

from gatescope.core.arrays import Floats, Ints

COFACTOR, BACKGROUND, ON_THE_WAY, GATED, UNGATED_TYPES = 5, 0.6, 0.2, 0.8, 4


@dataclass(frozen=True)
class Marrow:
    """``levels`` are types × markers, as arcsinh; a type matures from its place in ``parents``."""

    levels: Floats
    widths: Floats
    parents: Ints
    shares: Floats

    @classmethod
    def draw(cls, markers: int, types: int, seed: int) -> "Marrow":
        """A recipe with so many gated types, whose shares span a factor of 500."""
        rng, count = np.random.default_rng([seed, markers, types]), types + UNGATED_TYPES
        parents = np.array([rng.integers(max(place, 1)) for place in range(count)])
        levels = np.zeros((count, markers))
        levels[0] = rng.uniform(1.5, 4.5, markers) * (rng.random(markers) < 0.25)
        for place in range(1, count):
            old = levels[parents[place]]
            levels[place] = (old + rng.normal(0, 0.3, markers) * (old > 0)).clip(min=0)
            changes = rng.integers(3, 4 + markers // 5) if place < 6 else rng.integers(1, 4)
            for marker in rng.permutation(markers)[:changes]:
                fallen = old[marker] * rng.choice([0, 0, 0.4])
                levels[place, marker] = fallen if old[marker] > 2 else rng.uniform(2.5, 5)
        shares = rng.permutation(np.geomspace(1, 1 / 500, count))
        widths = rng.uniform(0.25, 0.6, markers) * rng.uniform(0.7, 1.4, levels.shape)
        order = rng.permutation(count)
        return cls(levels[order], widths[order], np.argsort(order)[parents[order]], shares)

    def sample(self, size: int, seed: int) -> tuple[Floats, Ints]:
        """One patient's ion counts, and each event's gate or -1."""
        rng, (count, markers) = np.random.default_rng([seed, size]), self.levels.shape
        shares = self.shares * np.exp(0.5 * rng.normal(size=count))
        types = rng.choice(count, size, p=shares / shares.sum())
        # No more cells are on the way to a type than its parent could give.
        chance = ON_THE_WAY * np.minimum(1, 3 * shares[self.parents] / shares)
        young = ((rng.random(size) < chance[types]) * rng.random(size))[:, None]
        noise, common = rng.standard_normal((size, markers), "f4"), rng.normal(size=(size, 1))
        level = (1 - young) * self.levels[types] + young * self.levels[self.parents[types]]
        level += (self.widths[types] * noise + 0.2 * common) * level.clip(max=1)
        gain = np.exp(0.15 * rng.normal(size=markers))
        signal = COFACTOR * np.sinh(level.clip(min=0)) * gain
        stray = BACKGROUND * rng.gamma(0.5, 2, signal.shape) + 0.01 * np.roll(signal, 1, axis=1)
        outer = np.square(noise).mean(axis=1)
        gated = (young[:, 0] < 0.25) & (outer < np.quantile(outer, GATED))
        gated &= types < count - UNGATED_TYPES
        return rng.poisson(signal + stray).astype("f4"), np.where(gated, types, -1)
