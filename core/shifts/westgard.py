"""The limits of a control chart, and the runs that break Westgard's rules.

The rules are those of Westgard et al., *A multi-rule Shewhart chart for quality control in clinical
chemistry* (Clinical Chemistry, 1981), for one control in each run.
"""

import numpy as np

from ..arrays import Bools, Floats

WARNING = "1-2s"
RULES = {
    WARNING: "beyond 2 SD",
    "1-3s": "beyond 3 SD",
    "2-2s": "the second in a row beyond 2 SD on one side",
    "R-4s": "beyond 2 SD, and the run before it was so on the other side",
    "4-1s": "the fourth in a row beyond 1 SD on one side",
    "10x": "the tenth in a row on one side of the mean",
}
"""What each rule says of a run. All but the first reject it."""
_LEVEL = 0.02  # the chance that a baseline of sound runs loses one
_RUNS_AN_OUTLIER = 5


def broken_rules(z: Floats) -> list[list[str]]:
    """The rules that each run breaks, given the runs' distances from the mean, in SD and in order.

    A rule counts at the run that completes it, so a later run changes nothing before it.

    >>> broken_rules(np.array([0.3, 2.5, 2.1, -3.5]))
    [[], ['1-2s'], ['1-2s', '2-2s'], ['1-2s', '1-3s', 'R-4s']]
    """

    def in_a_row(at: int, runs: int, beyond: float) -> bool:
        last = z[max(at + 1 - runs, 0) : at + 1]
        return len(last) == runs and bool((last > beyond).all() or (last < -beyond).all())

    def broken(at: int) -> list[str]:
        swing = at > 0 and min(z[at - 1 : at + 1]) < -2 and max(z[at - 1 : at + 1]) > 2
        found = [in_a_row(at, 1, 2), in_a_row(at, 1, 3), in_a_row(at, 2, 2), swing]
        found += [in_a_row(at, 4, 1), in_a_row(at, 10, 0)]
        return [rule for rule, is_broken in zip(RULES, found, strict=True) if is_broken]

    return list(map(broken, range(len(z))))


def sound_runs(values: Floats) -> Bools:
    """The runs of a baseline that are no outliers, which would widen their own limits.

    This is Rosner's generalised extreme Studentised deviate (Technometrics, 1983), by which two bad
    runs do not hide each other. At most a fifth of the runs go.
    """
    from scipy.special import stdtrit

    kept = np.ones(len(values), bool)
    sound = kept.copy()
    for n in range(len(values), len(values) - len(values) // _RUNS_AN_OUTLIER, -1):
        gaps = np.where(kept, np.abs(values - values[kept].mean()), -1)
        t = stdtrit(n - 2, 1 - _LEVEL / (2 * n))
        limit = (n - 1) * t / np.sqrt((n - 2 + t**2) * n) * values[kept].std(ddof=1)
        kept[gaps.argmax()] = False
        if gaps.max() > limit and np.ptp(values[kept]) > 0:
            sound = kept.copy()
    return sound
