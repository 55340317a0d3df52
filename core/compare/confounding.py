"""Whether the groups of a comparison were run in batches of their own."""

import numpy as np
from scipy import special, stats

from ..arrays import Floats
from ..columns import Column
from .design import Design
from .model import Model

# A batch that tells half of how the groups were assigned has the power to pass for them.
_CONFOUNDED_SHARE = 0.5
# A weaker association counts where it is beyond chance.
_NOTICEABLE_SHARE, _LEVEL = 0.15, 0.01


def is_confounded(design: Design, batch: Column) -> bool:
    """Whether the batch goes with the groups, beyond what the design pairs by and adjusts for.

    A batch that the covariates account for cannot. Dates are tried as batches and as a drift.
    """
    values = np.array(batch.values)
    levels = np.unique(values[(design.units >= 0) & (values != "")])
    tables = [np.where(values[:, None] != "", values[:, None] == levels, np.nan)]
    if (days := batch.days()) is not None:
        ranks = stats.rankdata(days, nan_policy="omit")
        tables.append(ranks[:, None] / len(days))
    return len(levels) > 1 and any(_explains(design, design.average(table)) for table in tables)


def _explains(design: Design, batches: Floats) -> bool:
    model = Model.of(design, np.isfinite(batches.sum(axis=1)))
    if model is None:
        return False
    axes, sizes, _ = np.linalg.svd(model.adjusted(batches[model.rows]), full_matrices=False)
    axes, tested = axes[:, sizes > 1e-8], model.adjusted(model.tested)
    used, left = axes.shape[1], model.df + tested.shape[1] - axes.shape[1]
    if not used or 3 * left < used:  # Nearly every sample is then a batch of its own.
        return False
    contrasts = tested @ np.linalg.solve(tested.T @ tested, model.contrasts()[1].T)
    share = (np.square(axes.T @ contrasts).sum(axis=0) / np.square(contrasts).sum(axis=0)).max()
    beyond_chance = 1 - (1 - share) * (used + left) / left
    p_value = special.betaincc(used / 2, left / 2, min(share, 1)) * contrasts.shape[1]
    clear = beyond_chance >= _NOTICEABLE_SHARE and p_value < _LEVEL
    return bool(clear or (beyond_chance >= _CONFOUNDED_SHARE and (share > 0.99 or p_value < 0.05)))
