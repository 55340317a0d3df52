"""Estimate the proportions of populations in a sample from the gates of others."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .bounds import bernstein_bound, contamination_bound, hoeffding_bound, hull_gap
from .lookalikes import InseparableWarning
from .methods import parse_method
from .protocols import absolute_error, compare_methods, dirichlet_shift, relative_error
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

if TYPE_CHECKING:
    from .auto import Auto
    from .classifiers import ClassifyAndCount
    from .dfm import BBSE, PACC, RFFM, FourierClassifier, MeanDFM
    from .kernels import KMM, Energy
    from .quapy_adapter import QuaPy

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


def __getattr__(name: str) -> Any:
    # The estimators import scikit-learn, for which no page should wait.
    modules = ("auto", "classifiers", "dfm", "kernels", "quapy_adapter") if name in __all__ else ()
    for module in modules:
        if found := getattr(import_module(f".{module}", __name__), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
