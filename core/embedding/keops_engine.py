"""Sums of features and of exact kernels in KeOps, which stores neither phases nor distances."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import torch

from .torch_engine import TorchEngine

# KeOps gives each sum one thread, so the events are dealt into many short sums.
_EVENTS_PER_SUM = 256


class KeOpsEngine(TorchEngine):
    """The torch engine, with its direct sums done by KeOps."""

    name = "KeOps"

    def _direct_rows(self, frequencies: int) -> int:
        # A short sum takes eight values a frequency, and an event at most 128 markers.
        sums = max(1, self.device.elements // (8 * frequencies))
        return min(sums * _EVENTS_PER_SUM, max(self.device.elements // 128, _EVENTS_PER_SUM))

    def _sincos_sums(self, block: torch.Tensor, frequencies: torch.Tensor) -> torch.Tensor:
        padding = -len(block) % _EVENTS_PER_SUM
        padded = torch.nn.functional.pad(block, (0, 0, 0, padding))
        with self._keops() as lazy:
            events = lazy(padded.reshape(-1, 1, _EVENTS_PER_SUM, block.shape[1]))
            cycles = events | lazy((frequencies / math.tau)[None, :, None, :])
            # The GPU's fast sine and cosine are accurate only within half a cycle.
            phases = (cycles - cycles.round()) * math.tau
            sums = phases.cos().concat(phases.sin()).sum(dim=2).double().sum(dim=0).T
        sums[0] -= padding
        return sums

    def _kernel_sums(
        self, rows: torch.Tensor, columns: torch.Tensor, weights: torch.Tensor, *, gaussian: bool
    ) -> torch.Tensor:
        with self._keops() as lazy:
            squares = lazy(rows.contiguous()[:, None]).sqdist(lazy(columns.contiguous()[None]))
            kernel = (-squares / 2).exp() if gaussian else -squares.sqrt()
            return (kernel @ weights[:, None])[:, 0]

    @contextmanager
    def _keops(self) -> Iterator[Any]:
        """KeOps' ``LazyTensor``, kept off standard output, which is for data."""
        os.environ.setdefault("KEOPS_VERBOSE", "0")
        os.environ.setdefault("PYKEOPS_VERBOSE", "0")
        with redirect_stdout(sys.stderr):
            import pykeops.config
            from pykeops.torch import LazyTensor

            # Without the toolkit KeOps would hand the GPU's memory to CPU code, and crash.
            if self.on_gpu and not pykeops.config.gpu_available:
                raise RuntimeError("KeOps found no CUDA toolkit")
            yield LazyTensor
