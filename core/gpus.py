"""Whether this machine has a GPU and can use it, found out without importing torch."""

import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from subprocess import SubprocessError, run

from .errors import InputError
from .extras import install_command

DEVICES = ("auto", "cpu", "cuda", "mps")
# nvidia-smi takes a few seconds to wake a driver, and hangs on a broken one.
_LISTING_SECONDS = 20
# Two cores embed this many at all bandwidths in five seconds, and torch takes seconds to start.
FEWEST_GPU_EVENTS = 20_000_000


@dataclass(frozen=True)
class Gpu:
    """A GPU: its name, torch's name for its ``kind``, and what to install before it can be used."""

    name: str
    kind: str
    remedy: str | None


def device_for(device: str, events: int) -> str:
    """The device for work on so many events: ``auto`` keeps small work on the CPU."""
    return "cpu" if device == "auto" and events < FEWEST_GPU_EVENTS else device


def wanted_gpu(device: str) -> Gpu | None:
    """The GPU that one of `DEVICES` asks for. One that is named but cannot be used is refused."""
    if device not in DEVICES:
        raise InputError("`device`", f"{device!r} is not a device", "Use auto, cpu, cuda or mps.")
    name = visible_gpu() if device in ("auto", "cuda") else None
    gpu = None if name is None else Gpu(name, "cuda", missing_software())
    if gpu is None and device in ("auto", "mps"):
        gpu = _apple_gpu()
    if device in ("auto", "cpu"):
        # Every recent Mac has a GPU, so its owner is not asked to install anything for it.
        return None if gpu and gpu.kind == "mps" and gpu.remedy else gpu
    if gpu is None and device == "mps":
        raise InputError("`device=mps`", "this is no Mac with Apple silicon", "Use `device=cpu`.")
    if gpu is None:
        raise InputError(
            "`device=cuda`",
            "no NVIDIA GPU is visible",
            "Check that nvidia-smi lists one and CUDA_VISIBLE_DEVICES allows it, "
            "or use `device=cpu`.",
        )
    if gpu.remedy:
        raise InputError(f"`device={device}`", f"the GPU ({gpu.name}) needs torch", gpu.remedy)
    return gpu


def visible_gpu() -> str | None:
    """The name of an NVIDIA GPU that this process may use."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0].strip()
    program = which("nvidia-smi")
    if program is None or not first or first.startswith("-"):
        return None
    names = _gpu_names(program)
    if not names:
        return None
    # Under a batch system the listing may hold only the job's own GPUs, under other numbers.
    return names[int(first) if first.isdigit() and int(first) < len(names) else 0]


def missing_software() -> str | None:
    """What to install before an NVIDIA GPU can be used, if anything."""
    torch = find_spec("torch")
    if torch is None or torch.origin is None:
        if platform.system() == "Windows":  # There, pip's own torch has no CUDA.
            return "Install a CUDA build of torch from pytorch.org."
        return f"Install torch and KeOps: {install_command('torch', 'pykeops')}"
    build = Path(torch.origin).with_name("version.py")
    if build.exists() and re.search(r"^cuda\b.*= None", build.read_text(encoding="utf-8"), re.M):
        return "The installed torch lacks CUDA: replace it with a CUDA build from pytorch.org."
    return None


def _apple_gpu() -> Gpu | None:
    if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return None
    remedy = None if find_spec("torch") else f"Install it: {install_command('torch')}"
    return Gpu("Apple", "mps", remedy)


@cache
def _gpu_names(program: str) -> tuple[str, ...]:
    try:
        listing = run(
            [program, "--query-gpu=name", "--format=csv,noheader"],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_LISTING_SECONDS,
            check=True,
        )
    except (OSError, SubprocessError):
        return ()
    return tuple(line.strip() for line in listing.stdout.splitlines() if line.strip())
