"""Using a torch device well: full precision, bounded memory, and transfers behind the work."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch

from ..arrays import Floats

Label = TypeVar("Label")
Result = TypeVar("Result")

# Values in an intermediate matrix: 128 MB keeps a GPU busy, and 1 MB stays in a CPU's cache.
_GPU_ELEMENTS, _CPU_ELEMENTS = 2**25, 2**18
# A device that cannot hold a matrix this small has no memory left at all.
_FEWEST_ELEMENTS = 2**14
# One block is worked on, one copied and one prepared.
_BLOCKS_IN_FLIGHT = 3
# The precision is a setting of the whole process, and the memory budget is for one caller.
_ONE_AT_A_TIME = threading.Lock()


class Device:
    """A torch device, and how many ``elements`` an intermediate matrix on it may have."""

    def __init__(self, name: str, *, elements: int | None = None) -> None:
        self.torch = torch.device(name)
        self.on_gpu, self._cuda = self.torch.type != "cpu", self.torch.type == "cuda"
        self.description = _describe(self.torch)
        self.elements = elements or (_GPU_ELEMENTS if self.on_gpu else _CPU_ELEMENTS)
        # torch.cpu has streams and events that do nothing, so all devices run the same code.
        self._module: Any = torch.cuda if self._cuda else torch.cpu

    def tensor(self, values: Floats) -> torch.Tensor:
        """The values on the device, in float32."""
        return torch.tensor(values, dtype=torch.float32).to(self.torch)

    def float64(self, values: torch.Tensor) -> torch.Tensor:
        """The values in float64: on the device, or on the host for Apple's GPU, which has none."""
        if self.torch.type == "mps":
            return values.cpu().double()
        return values.to(self.torch, non_blocking=self._cuda).double()

    def run(self, work: Callable[[], Result]) -> Result:
        """``work`` in full precision; when memory runs out, again with half the elements."""
        with _ONE_AT_A_TIME, _without_tf32(), _without_autocast(self.torch.type):
            while True:
                try:
                    return work()
                except RuntimeError as error:
                    # Apple's GPU has no exception of its own for this.
                    if "out of memory" not in str(error) or self.elements <= _FEWEST_ELEMENTS:
                        raise
                # Only here has the traceback let go of the failed attempt's tensors.
                self.elements //= 2
                if self.on_gpu:
                    getattr(torch, self.torch.type).empty_cache()

    def upload(
        self, blocks: Iterable[tuple[Label, Floats]]
    ) -> Iterator[tuple[Label, torch.Tensor]]:
        """Each block on the device, prepared and copied while earlier ones are worked on."""
        copying, working = self._module.Stream(), self._module.current_stream()
        in_flight: deque[Any] = deque()
        for label, block in blocks:
            host = torch.from_numpy(block)
            with self._module.stream(copying):
                host = host.pin_memory() if self._cuda else host
                tensor = host.to(self.torch, non_blocking=self._cuda)
            working.wait_stream(copying)
            if self._cuda:
                tensor.record_stream(working)
            yield label, tensor
            in_flight.append(self._module.Event())
            in_flight[-1].record(working)
            if len(in_flight) >= _BLOCKS_IN_FLIGHT:
                in_flight.popleft().synchronize()


def _describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"GPU ({torch.cuda.get_device_name(device)})"
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise RuntimeError("torch cannot reach it on this version of macOS")
    return "GPU (Apple)" if device.type == "mps" else "CPU"


def _without_autocast(kind: str) -> AbstractContextManager[Any]:
    known = torch.amp.is_autocast_available(kind)
    return torch.autocast(kind, enabled=False) if known else nullcontext()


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
