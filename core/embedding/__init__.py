"""Sets of events as the means of their random Fourier features."""

from .backends import embed
from .criteria import delta_min, lambda_min
from .distances import gate_distances

__all__ = ["delta_min", "embed", "gate_distances", "lambda_min"]
