"""Using a torch device well: full precision, bounded memory, and transfers behind the work."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from ..arrays import Floats

Label = TypeVar("Label")
Result = TypeVar("Result")

_FEWEST_ELEMENTS = 2**14
_BLOCKS_IN_FLIGHT = 3
# The precision is a setting of the whole process, and the memory budget is for one caller.
_ONE_AT_A_TIME = threading.Lock()


class Device:
    """A torch device, and how many ``elements`` an intermediate matrix on it may have."""

    def __init__(self, name: str, *, elements: int | None = None) -> None:
        self.torch = torch.device(name)
        self.on_gpu = self.torch.type == "cuda"
        self.description = f"GPU ({torch.cuda.get_device_name(name)})" if self.on_gpu else "CPU"
        self.elements = elements or (2**25 if self.on_gpu else 2**18)
        # torch.cpu has streams and events that do nothing, so both devices run the same code.
        self._module: Any = torch.cuda if self.on_gpu else torch.cpu

    def tensor(self, values: Floats, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.tensor(values, dtype=dtype, device=self.torch)

    def run(self, work: Callable[[], Result]) -> Result:
        """``work`` in full precision; when memory runs out, again with half the elements."""
        with _ONE_AT_A_TIME, _without_tf32(), torch.autocast(self.torch.type, enabled=False):
            while True:
                try:
                    return work()
                except torch.cuda.OutOfMemoryError:
                    if self.elements <= _FEWEST_ELEMENTS:
                        raise
                # Only here has the traceback let go of the failed attempt's tensors.
                self.elements //= 2
                torch.cuda.empty_cache()

    def upload(
        self, blocks: Iterable[tuple[Label, Floats]]
    ) -> Iterator[tuple[Label, torch.Tensor]]:
        """Each block on the device, prepared and copied while earlier ones are worked on."""
        copying, working = self._module.Stream(), self._module.current_stream()
        in_flight: deque[Any] = deque()
        for label, block in blocks:
            host = torch.from_numpy(block)
            with self._module.stream(copying):
                host = host.pin_memory() if self.on_gpu else host
                tensor = host.to(self.torch, non_blocking=True)
            working.wait_stream(copying)
            if self.on_gpu:
                tensor.record_stream(working)
            yield label, tensor
            in_flight.append(self._module.Event())
            in_flight[-1].record(working)
            if len(in_flight) >= _BLOCKS_IN_FLIGHT:
                in_flight.popleft().synchronize()


@contextmanager
def _without_tf32() -> Iterator[None]:
    """TF32 keeps ten bits, which would put errors of a hundredth of a radian into the phases."""
    settings = torch.backends.cuda.matmul
    # torch 2.9 replaced one switch with another, and refuses a mixture of the two.
    modern = hasattr(torch.backends, "fp32_precision")
    name, full = ("fp32_precision", "ieee") if modern else ("allow_tf32", False)
    before = getattr(settings, name)
    setattr(settings, name, full)
    try:
        yield
    finally:
        setattr(settings, name, before)
