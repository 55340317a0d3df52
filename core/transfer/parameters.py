"""The transfer's constants. Lengths are shares of a marker's range, which is scaled to 1."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DriftPrior:
    """How far a reference's mixture may move to fit a sample.

    Attributes
    ----------
    local, own
        The usual movement of a neighbourhood of components, and of one component alone.
    evidence
        The number of events that the sample counts as. The model is never exact, so it is small.
    shape, inner
        How much of a component's covariance, and of its weight in its stratum, is refitted.
    steps
        The most steps of expectation-maximisation.
    blur
        The components start this much wider, so that they find populations that have moved far.
    """

    local: float
    own: float
    evidence: float
    shape: float
    inner: float
    steps: int
    blur: float


@dataclass(frozen=True)
class Training:
    """How a pooled learner is fitted.

    Attributes
    ----------
    hidden
        The units of each hidden layer.
    steps, rate
        The batches, and the root mean square of the largest step in a weight.
    sparsity
        The markers' weights shrink by this share of each step, so that a marker which bounds no
        gate loses its say.
    """

    hidden: tuple[int, ...]
    steps: int
    rate: float
    sparsity: float


@dataclass(frozen=True)
class Parameters:
    """Every tuned number of the transfer; docs/method/transfer.md says what each was chosen on."""

    seed: int = 0

    # The subsample of a gated sample.
    events_at_large: int = 4000
    """Events drawn evenly: enough to place the boundary of a common population."""
    events_a_gate: int = 250
    """Events kept within each gate, and for each e-fold of distance rank outside it."""
    most_strata: int = 256
    """Smaller strata are learnt with the most similar of these, which bounds time and memory."""

    # A reference's model.
    trees: int = 8
    """Several references vote, so more trees in each gain nothing."""
    components: int = 24
    """Gaussians in a mixture, shared between its strata by the square root of their size."""
    least_width: float = 0.04
    """No component is narrower: mass cytometry piles events on 0."""

    # The pooled learners.
    network: Training = Training((64, 64), steps=400, rate=0.006, sparsity=0.15)
    linear: Training = Training((), steps=150, rate=0.03, sparsity=0)
    weight_power: float = 0.25
    """An event is shown as often as this power of the events that it stands for: rare types and
    their borders then get most of the effort."""

    # Drift.
    shift: float = 0.1
    """The usual shift of a whole sample on one marker."""
    stretch: float = 0.25
    """The usual change of a marker's scale."""
    neighbourhood: float = 0.4
    """Components closer than this tend to move together."""
    whole_sample: DriftPrior = DriftPrior(0.0, 0.005, 100, 0.5, 0.2, steps=8, blur=0.1)
    """One shift and stretch of each marker, as another day or instrument gives."""
    each_population: DriftPrior = DriftPrior(0.06, 0.01, 400, 0.7, 0.5, steps=5, blur=0.0)
    """Each population also moves a little by itself, as between patients."""
    drift_events: int = 5000
    drift_clusters: int = 300
    """The events that the drift is fitted to, and the clusters in which they are summed up."""
    probe_events: int = 1000
    """Events on which the references' votes are compared."""
    probe_clusters: int = 32
    """The votes are compared cluster by cluster, so equal counts of other events do not agree."""

    # Voting.
    candidates: int = 10
    """References whose drift is fitted: those whose markers are spread most like the sample's."""
    preferred: int = 48
    preference: float = 3.0
    """In a large study the same few references serve most samples, so that few are learnt: any
    other is a candidate only if it is this many times nearer."""
    voters: int = 8
    """The nearest candidates, which vote on every event."""
    voters_a_gate: int = 3
    """Further references vote until each gate has this many: two can outvote one."""
    same_distance: float = 0.015
    """Below this distance two samples differ by sampling alone."""
    distance_power: float = 2
    """A reference's weight falls with this power of its distance."""
    local_share: float = 0.7
    """The part of that distance which is measured on the gate itself, not the whole sample."""
    half_support: float = 10
    """A gate of this many events has half the say of a large one."""
    focus: float = 0.4
    """On each event, a reference's say goes with this power of its density there."""
    outlier_gaps: float = 3.0
    """A vote this many usual gaps from the median vote loses half its weight."""
    least_gap: float = 0.003
    """Votes closer than this Hellinger distance agree, however well the others do."""
    sharpness: float = 2.0
    """The power of the averaged vote, which is less sure than it should be."""

    # Cross-validation.
    held_out: int = 16
    """References that are estimated from each other to measure the error, and pooled."""
    folds: int = 3
    """Each pool leaves out one of this many parts of them, on which it is tried."""
    trial_events: int = 4000
    """Events of each on which the error is measured: fewer would add noise of its own size."""
    near_blend: tuple[float, ...] = (1, 1, 1, 0, 1.5, 1.5, 0)
    """The weights of the `PREDICTORS`, until held-out errors say otherwise."""
    far_blend: tuple[float, ...] = (0, 1, 0, 0.5, 0.5, 1, 1)
    """The same for a sample that is unlike the references. Its populations, moved alone, may take
    each other's place, and straight borders carry furthest."""
    blend_trials: float = 0.3
    """The number of held-out samples that the defaults are worth."""
    like_distance: float = 0.5
    """A held-out sample counts little if the log of its distance differs by more than this."""
