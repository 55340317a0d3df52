"""The constants of adapting. Lengths are shares of a plot's width."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """Every tuned number of adapting; docs/method/adapting.md says what they were chosen on."""

    # Density profiles.
    bandwidth: float = 0.02
    """The smoothing of a profile: about the width of a negative peak."""
    floor: float = 0.01
    """A density below this share of an even one counts as empty, so stray events pull nothing."""
    steepest: float = 30.0
    """Slopes of the log density saturate here, so that one sharp peak does not decide alone."""
    window: float = 0.1
    near_share: float = 0.3
    """Two profiles are compared within this distance of a side, or within that which holds this
    share of the events that face it."""
    strip_share: float = 0.4
    """The say of the events that face a side. The rest is that of all the parent's events."""

    # How far a side moves.
    temperature: float = 0.3
    """A shift is e times less likely for each such share by which it fits worse than the best."""
    least_mismatch: float = 0.003
    """What sampling alone leaves between the profiles of two runs of one specimen."""
    half_evidence: float = 60.0
    """With this many events, the profiles have half their say."""
    drift_reach: float = 0.07
    """The usual drift of a whole sample, for each unit of Hellinger distance from the reference."""
    side_reach: float = 0.17
    """The same for one side of a gate, beyond that drift."""
    freedom: float = 4.0
    """The degrees of freedom of both: another detector or antibody moves a gate much further."""
    slack: float = 0.01
    """People leave a gate where it is for a small shift: one of this size is made by half."""
    tail_share: float = 0.05
    """A side with less of the parent than this beyond it is a threshold on a peak's tail."""
    peak_reach: float = 0.13
    """That peak is looked for this far from where the drift would take it."""
    tail_reach: float = 0.025
    """How far such a side usually moves from its peak, as when the peak is wider."""

    # Combining references.
    voters: int = 8
    """The most references whose gates are moved on one plot."""
    distance_power: float = 2.5
    """A reference's weight falls with this power of its distance."""
    plot_share: float = 0.5
    """The part of that distance which is measured on the plot itself, not on the whole sample."""
    outlier: float = 0.08
    """A reference whose side lies this far from the median side loses half its weight."""
    habit: float = 0.04
    """How far a person's gate lies from any prediction, for each unit of distance."""


DEFAULTS = Parameters()
