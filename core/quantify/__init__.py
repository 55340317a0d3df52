"""Estimate the proportions of populations in a sample from the gates of others."""

from .auto import Auto
from .bounds import bernstein_bound, contamination_bound, hoeffding_bound, hull_gap
from .classifiers import ClassifyAndCount
from .dfm import BBSE, PACC, RFFM, FourierClassifier, MeanDFM
from .estimator import InseparableWarning
from .kernels import KMM, Energy
from .methods import parse_method
from .protocols import absolute_error, compare_methods, dirichlet_shift, relative_error
from .quapy_adapter import QuaPy
from .rows import unlike_notes
from .solver import solve
from .sources import counted_proportions, row_names
from .tables import (
    ALL_METHODS,
    USUAL_METHODS,
    evaluate_table,
    finished_samples,
    held_out_table,
    proportions_table,
    quantify_table,
    usual_hold_out,
)

__all__ = [
    "BBSE",
    "KMM",
    "PACC",
    "RFFM",
    "Auto",
    "ClassifyAndCount",
    "Energy",
    "FourierClassifier",
    "InseparableWarning",
    "MeanDFM",
    "QuaPy",
    "absolute_error",
    "bernstein_bound",
    "compare_methods",
    "contamination_bound",
    "dirichlet_shift",
    "hoeffding_bound",
    "hull_gap",
    "relative_error",
]
