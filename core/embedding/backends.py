"""Where embeddings are computed: the choice of device, and falling back when one fails."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from ..errors import InputError
from ..threads import thread_count
from .binning import bands, robust_centre
from .features import draw_directions, feature_map, translate
from .gpus import missing_software, visible_gpu
from .strata import Strata

Result = TypeVar("Result")

DEVICES = ("auto", "cpu", "cuda")
_EVENTS_PER_CHUNK = 2**21
# In radians. Beyond it, float32 phases are off by more than a hundredth.
_LARGEST_PHASE = 1e5


class Engine(Protocol):
    """One way to do the work on events."""

    name: str
    description: str
    on_gpu: bool

    def sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        """Σφ of each stratum at each bandwidth: strata × sigmas × D."""

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The index of each event's nearest landmark."""


class CpuEngine:
    """The fused numba kernels."""

    name = "numba"
    on_gpu = False

    def __init__(self) -> None:
        threads = thread_count()
        self.description = f"CPU, {threads} thread{'s' if threads > 1 else ''}"

    def sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        from .cpu import cpu_sums

        return cpu_sums(strata, directions, sigmas)

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        from sklearn.metrics import pairwise_distances_argmin

        return pairwise_distances_argmin(events, landmarks.astype(events.dtype))


class Backend:
    """Engines in order of preference. One that fails gives way to the next, and leaves a note.

    ``name``, ``description`` and ``on_gpu`` tell of the engine in use, so read them and ``notes``
    after the work.
    """

    def __init__(self, engines: Sequence[Engine], notes: Sequence[str] = ()) -> None:
        self._engines = list(engines)
        self._checked: set[tuple[str, int]] = set()
        self.notes = tuple(notes)

    @property
    def name(self) -> str:
        return self._engines[0].name

    @property
    def description(self) -> str:
        return self._engines[0].description

    @property
    def on_gpu(self) -> bool:
        return self._engines[0].on_gpu

    def sums(self, strata: Strata, directions: Floats, sigmas: Floats) -> Floats:
        """Σφ of each stratum at each bandwidth: strata × sigmas × D."""
        if strata.events.shape[1] != directions.shape[1] or not directions.size:
            raise ValueError(
                f"Events of shape {strata.events.shape} do not fit directions {directions.shape}."
            )
        if not (len(sigmas) and np.all(np.isfinite(sigmas) & (sigmas > 0))):
            raise InputError("sigma", "a bandwidth must be a positive number", "Try 0.25.")
        if strata.typical_size() > _LARGEST_PHASE * sigmas.min():
            raise InputError(
                "sigma",
                f"the bandwidth {sigmas.min():g} is far too small for these values",
                "Give one near the distance between events, such as 0.25 for scaled markers.",
            )

        def work(engine: Engine) -> Floats:
            self._check(engine, directions.shape[1])
            groups = list(bands(sigmas))
            if len(groups) == 1:
                return engine.sums(strata, directions, sigmas)
            sums = np.empty((len(strata), len(sigmas), 2 * len(directions)))
            for group in groups:
                sums[:, group] = engine.sums(strata, directions, sigmas[group])
            return sums

        sums = self.attempt(work)
        if not np.isfinite(sums.sum()):
            raise InputError(
                "events", "some values are NaN, infinite or too large", "Leave those events out."
            )
        return sums

    def attempt(self, work: Callable[[Engine], Result]) -> Result:
        """``work`` on the first engine that can do it."""
        while len(self._engines) > 1:
            engine, *rest = self._engines
            try:
                return work(engine)
            except Exception as error:  # Drivers and compilers fail in every way there is.
                self._engines = rest
                self.notes += (_failure(engine.description, error, rest[0].description),)
        return work(self._engines[0])

    def _check(self, engine: Engine, markers: int) -> None:
        """Before an engine that can be replaced is trusted, it must match the definition."""
        if len(self._engines) == 1 or (engine.name, markers) in self._checked:
            return
        events = np.random.default_rng(0).random((512, markers), dtype=np.float32)
        directions, sigma = draw_directions(markers, 256), 0.25
        strata = Strata.of(events, np.arange(len(events)) // 64, 8)
        found = engine.sums(strata, directions, np.array([sigma]))[:, 0] / 64
        right = feature_map(events, directions, sigma).reshape(8, 64, -1).mean(axis=1)
        error = np.abs(found - right).max()
        if not error < 1e-5:
            raise ArithmeticError(f"its answer to a test problem was off by {error:.1g}")
        self._checked.add((engine.name, markers))


def choose_backend(device: str = "auto") -> Backend:
    """The back end for ``auto`` (a GPU if there is one), ``cpu`` or ``cuda``."""
    gpu, cpu = _wanted_gpu(device), CpuEngine()
    if gpu is None:
        return Backend([cpu])
    if remedy := missing_software():
        return Backend([cpu], [f"This computer has a GPU ({gpu}) that is not in use. {remedy}"])
    try:
        return Backend([*torch_engines("cuda"), cpu])
    except Exception as error:  # A broken installation fails in every way there is.
        return Backend([cpu], [_failure(f"The GPU ({gpu})", error, cpu.description)])


def torch_engines(device: str) -> list[Engine]:
    """KeOps, if it is installed, and then plain torch, on the torch device of this name."""
    from .keops_engine import KeOpsEngine
    from .torch_device import Device
    from .torch_engine import TorchEngine

    shared = Device(device)
    kinds = [KeOpsEngine, TorchEngine] if find_spec("pykeops") else [TorchEngine]
    return [kind(shared) for kind in kinds]


def describe_device(device: str = "auto") -> str:
    """What `choose_backend` will try first, in a few words, without loading any GPU library."""
    gpu, cpu = _wanted_gpu(device), CpuEngine().description
    if gpu is None:
        return cpu
    if remedy := missing_software():
        return f"{cpu}. The GPU ({gpu}) is not in use. {remedy}"
    return f"GPU ({gpu})"


def stratum_sums(
    events: Floats,
    strata: Ints,
    n_strata: int,
    directions: Floats,
    sigma: float,
    backend: Backend | None = None,
) -> Floats:
    """Σφ over each stratum's events (n_strata × D, float64), on the CPU unless a back end is given.

    Events of stratum −1 are skipped. Phases are float32, so events must be scaled to about 0 to 1.
    """
    grouped = Strata.of(events, strata, n_strata)
    return (backend or choose_backend("cpu")).sums(grouped, directions, np.array([sigma]))[:, 0]


def embed(
    events: ArrayLike, *, sigma: float, features: int = 1000, seed: int = 0, device: str = "auto"
) -> Floats:
    """The mean of the events' random Fourier features.

    The distance between two such means approximates the MMD of exp(−‖x − y‖²/2σ²).

    Parameters
    ----------
    events
        Events × markers.
    sigma
        The bandwidth σ, in the events' units.
    features
        D, the length of the result.
    seed
        Only embeddings with the same seed, bandwidth and features can be compared.
    device
        ``auto``, ``cpu`` or ``cuda``.
    """
    table = np.asarray(events)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "fiu":
        raise InputError(
            "events",
            f"an array of {table.dtype} and shape {table.shape} cannot be embedded",
            "Give numbers, with one row an event and one column a marker.",
        )
    directions = draw_directions(table.shape[1], features, seed)
    backend = choose_backend(device)
    # Phases about the events' own centre keep their precision however far that is from zero.
    centre = np.nan_to_num(robust_centre(table).astype(np.result_type(table, np.float32)))
    total = np.zeros(features)
    for start in range(0, len(table), _EVENTS_PER_CHUNK):
        chunk = table[start : start + _EVENTS_PER_CHUNK] - centre
        total += stratum_sums(chunk, np.zeros(len(chunk), np.int16), 1, directions, sigma, backend)[
            0
        ]
    return translate(total / len(table), centre, directions, sigma)


def _wanted_gpu(device: str) -> str | None:
    if device not in DEVICES:
        raise InputError("--device", f"{device!r} is not a device", "Use auto, cpu or cuda.")
    gpu = None if device == "cpu" else visible_gpu()
    if device == "cuda" and gpu is None:
        raise InputError(
            "--device cuda",
            "no NVIDIA GPU is visible",
            "Check that nvidia-smi lists one and CUDA_VISIBLE_DEVICES allows it, "
            "or use --device cpu.",
        )
    if device == "cuda" and (remedy := missing_software()):
        raise InputError("--device cuda", f"using the GPU ({gpu}) needs torch with CUDA", remedy)
    return gpu


def _failure(what: str, error: Exception, instead: str) -> str:
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
    return f"{what} failed: {reason}. Used instead: {instead}."
