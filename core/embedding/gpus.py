"""Whether this machine has an NVIDIA GPU and can use it, found out without importing torch."""

import os
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from subprocess import SubprocessError, run


def visible_gpu() -> str | None:
    """The name of a GPU that this process may use."""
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
    """What to install before a GPU can be used, if anything."""
    torch = find_spec("torch")
    if torch is None or torch.origin is None:
        return 'Install the GPU extra: pip install "gatescope[gpu]".'
    build = Path(torch.origin).with_name("version.py")
    if build.exists() and re.search(r"^cuda\b.*= None", build.read_text(encoding="utf-8"), re.M):
        return "The installed torch lacks CUDA: replace it with a CUDA build from pytorch.org."
    return None


@cache
def _gpu_names(program: str) -> tuple[str, ...]:
    try:
        listing = run(
            [program, "--query-gpu=name", "--format=csv,noheader"],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=20,
            check=True,
        )
    except (OSError, SubprocessError):
        return ()
    return tuple(line.strip() for line in listing.stdout.splitlines() if line.strip())
