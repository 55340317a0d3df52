"""What the other samples of a cohort make of each sample's gates."""

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Ints
from .disagreement import Disagreement, disputed_events, tally
from .hierarchy import Hierarchy
from .portraits import Portrait
from .reasons import Account, Dispute
from .regating import choose_peers, regate
from .samples import GatedSample


@dataclass(frozen=True)
class Opinion:
    """The outcome of gating one sample again: for each gate, its voters and both accounts."""

    disagreement: Disagreement
    voters: tuple[tuple[int, ...], ...]
    excess: tuple[Account, ...]
    loss: tuple[Account, ...]
    defining: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class GatedCohort:
    """The gated samples: a portrait of each, and a way to get its thinned events when needed.

    ``opinions`` remembers work between checks that differ in a few references. Its keys start
    with the positions of the sample and its peers.
    """

    portraits: Sequence[Portrait]
    events: Callable[[int], GatedSample]
    hierarchy: Hierarchy
    markers: Sequence[str]
    opinions: MutableMapping[tuple[tuple[int, ...], bytes], Opinion]

    def dispute(self, sample: int, peers: Sequence[int], usable: Bools) -> Dispute:
        """Gate a sample again by the ``usable`` gates (peers x gates) of these peers."""
        events, own = self.events(sample), self.portraits[sample]
        regating = regate(events, own, [self.portraits[p] for p in peers], usable, self.hierarchy)
        disputed = disputed_events(events, own.quantiles, regating, self.hierarchy)
        return Dispute(events, own, regating, disputed, self.hierarchy, self.markers)

    def opinion(self, sample: int, others: Ints, usable: Bools) -> Opinion:
        """What the most alike of ``others`` make of a sample."""
        peers = choose_peers(others, usable)
        key = ((sample, *peers.tolist()), usable[peers].tobytes())
        if key not in self.opinions:
            dispute = self.dispute(sample, peers.tolist(), usable[peers])
            gates = range(usable.shape[1])
            self.opinions[key] = Opinion(
                disagreement=tally(dispute.sample, dispute.own.quantiles, dispute.disputed),
                voters=tuple(
                    tuple(peers[np.argsort(-say, kind="stable")[: np.count_nonzero(say)]].tolist())
                    for say in dispute.regating.weights.T
                ),
                excess=tuple(map(dispute.excess, gates)),
                loss=tuple(map(dispute.loss, gates)),
                defining=tuple(map(dispute.defining_markers, gates)),
            )
        return self.opinions[key]
