"""Sums of features in KeOps, which compiles them into one kernel that stores no phases."""

import math
import os

import torch

from .torch_engine import TorchEngine

# KeOps gives each sum one thread, so the events are dealt into many short sums.
_EVENTS_PER_SUM = 256


class KeOpsEngine(TorchEngine):
    """The torch engine, with its direct sums done by KeOps."""

    name = "KeOps"

    def _direct_rows(self, frequencies: int) -> int:
        sums = max(1, self.device.elements // (8 * frequencies))
        return min(sums * _EVENTS_PER_SUM, max(self.device.elements // 128, _EVENTS_PER_SUM))

    def _sincos_sums(self, block: torch.Tensor, frequencies: torch.Tensor) -> torch.Tensor:
        # KeOps reports on standard output, which is for data.
        os.environ.setdefault("KEOPS_VERBOSE", "0")
        os.environ.setdefault("PYKEOPS_VERBOSE", "0")
        import pykeops.config
        from pykeops.torch import LazyTensor

        if self.on_gpu and not pykeops.config.gpu_available:
            raise RuntimeError("KeOps found no CUDA toolkit")
        padding = -len(block) % _EVENTS_PER_SUM
        padded = torch.nn.functional.pad(block, (0, 0, 0, padding))
        events = LazyTensor(padded.reshape(-1, 1, _EVENTS_PER_SUM, block.shape[1]))
        cycles = events | LazyTensor((frequencies / math.tau)[None, :, None, :])
        # The GPU's fast sine and cosine are accurate only within half a cycle.
        phases = (cycles - cycles.round()) * math.tau
        sums = phases.cos().concat(phases.sin()).sum(dim=2).double().sum(dim=0).T
        sums[0] -= padding
        return sums
