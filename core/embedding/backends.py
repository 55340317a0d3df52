"""The work on events, on the chosen device, and falling back when one fails."""

import math
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from ..errors import InputError
from ..gpus import device_for, wanted_gpu
from ..threads import thread_count
from .engine import Engine, check_energy, check_gaussian, check_nearest, check_sums, check_sweep
from .exact_kernel import blocked_sums
from .features import draw_directions, translate
from .strata import DIRECT_PASSES, Strata, bands, robust_centre

if TYPE_CHECKING:
    from .torch_device import Device

Result = TypeVar("Result")
Check = Callable[[Engine, int], None]

# Bounds the copy that centring makes: 340 MB with 40 markers.
_EVENTS_PER_CHUNK = 2**21
# In radians. Beyond it, float32 phases are off by more than a hundredth.
_LARGEST_PHASE = 1e5
# Of a driver's error message, as much as fits in a note.
_REASON_CHARACTERS = 200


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

    def kernel_sums(
        self, events: Floats, others: Floats, weights: Floats, sigma: float | None
    ) -> Floats:
        return blocked_sums(events, others, weights, sigma)


class Backend:
    """Engines in order of preference. One that fails gives way to the next, and leaves a note.

    ``name``, ``description`` and ``on_gpu`` tell of the engine in use, so read them and ``notes``
    after the work.
    """

    def __init__(self, engines: Sequence[Engine], notes: Sequence[str] = ()) -> None:
        self._engines = list(engines)
        self._checked: set[tuple[str, Check, int]] = set()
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
            cause = f"the bandwidth {sigmas.min():g} is far too small for these values"
            remedy = "Give one near the distance between events, such as 0.25 for scaled markers."
            raise InputError("sigma", cause, remedy)

        def work(engine: Engine) -> Floats:
            if len(groups := list(bands(sigmas))) == 1:
                return engine.sums(strata, directions, sigmas)
            sums = np.empty((len(strata), len(sigmas), 2 * len(directions)))
            for group in groups:
                sums[:, group] = engine.sums(strata, directions, sigmas[group])
            return sums

        check = check_sweep if len(sigmas) > DIRECT_PASSES else check_sums
        sums = self._attempt(work, check, directions.shape[1])
        if not np.isfinite(sums.sum()):
            cause = "some values are NaN, infinite or too large"
            raise InputError("events", cause, "Leave those events out.")
        return sums

    def nearest(self, events: Floats, landmarks: Floats) -> Ints:
        """The index of each event's nearest landmark."""
        return self._attempt(
            lambda engine: engine.nearest(events, landmarks), check_nearest, events.shape[1]
        )

    def kernel_sums(
        self, events: Floats, others: Floats, weights: Floats, sigma: float | None
    ) -> Floats:
        """For each event, Σ weight × k(event, other): a Gaussian, or −‖x − y‖ without a σ."""
        return self._attempt(
            lambda engine: engine.kernel_sums(events, others, weights, sigma),
            check_energy if sigma is None else check_gaussian,
            events.shape[1],
        )

    def on_torch(self, work: Callable[["Device"], Result], on_cpu: Callable[[], Result]) -> Result:
        """``work``, which checks itself, on the torch device; else ``on_cpu``."""

        def run(engine: Engine) -> Result:
            device: Device | None = getattr(engine, "device", None)
            return on_cpu() if device is None else device.run(lambda: work(device))

        return self._attempt(run, lambda *_: None, 0)

    def _attempt(self, work: Callable[[Engine], Result], check: Check, markers: int) -> Result:
        """``work`` on the first engine that passes ``check`` and can do it; else on the last."""
        while len(self._engines) > 1:
            engine, *rest = self._engines
            try:
                if (engine.name, check, markers) not in self._checked:
                    check(engine, markers)
                    self._checked.add((engine.name, check, markers))
                return work(engine)
            except Exception as error:  # Drivers and compilers fail in every way there is.
                self._engines = rest
                self.notes += (_failure(engine.description, error, rest[0].description),)
        return work(self._engines[0])


def choose_backend(device: str = "auto") -> Backend:
    """The back end for ``auto`` (a GPU if there is one), ``cpu``, ``cuda`` or ``mps``."""
    gpu, cpu = wanted_gpu(device), CpuEngine()
    if gpu is None:
        return Backend([cpu])
    if gpu.remedy:
        note = f"This computer has a GPU ({gpu.name}) that is not in use. {gpu.remedy}"
        return Backend([cpu], [note])
    try:
        return Backend([*torch_engines(gpu.kind), cpu])
    except Exception as error:  # A broken installation fails in every way there is.
        return Backend([cpu], [_failure(f"The GPU ({gpu.name})", error, cpu.description)])


def torch_engines(device: str) -> list[Engine]:
    """KeOps, where it is installed and knows the torch device of this name; then plain torch."""
    from .keops_engine import KeOpsEngine
    from .torch_device import Device
    from .torch_engine import TorchEngine

    shared = Device(device)
    with_keops = device != "mps" and find_spec("pykeops")
    return [kind(shared) for kind in ([KeOpsEngine, TorchEngine] if with_keops else [TorchEngine])]


def describe_device(device: str = "auto") -> str:
    """What `choose_backend` will try first, in a few words, without loading any GPU library."""
    gpu, cpu = wanted_gpu(device), CpuEngine().description
    if gpu is None:
        return cpu
    if gpu.remedy:
        return f"{cpu}. The GPU ({gpu.name}) is not in use. {gpu.remedy}"
    return f"GPU ({gpu.name})"


def device_key(device: str) -> str:
    """Changes with the GPU that ``device`` asks for here, and with the software to use it.

    Results are the same on every device, but the notes on computing them hold for this key only.
    """
    return repr(wanted_gpu(device))


def stratum_sums(
    events: Floats,
    strata: Ints,
    n_strata: int,
    directions: Floats,
    sigma: float,
    backend: Backend | None = None,
) -> Floats:
    """The sum of the features φ over each stratum's events.

    Parameters
    ----------
    events
        Events × markers, scaled to about 0 to 1, since phases are float32.
    strata
        Each event's stratum, below ``n_strata``. Events of stratum −1 are skipped.
    directions
        D/2 × markers, from `draw_directions`.
    sigma
        The bandwidth σ.
    backend
        By default the CPU.

    Returns
    -------
    ``n_strata`` × D, in float64.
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
        ``auto``, ``cpu``, ``cuda``, or ``mps`` for Apple's GPU.

    Returns
    -------
    D values: the mean cosines, then the mean sines.

    References
    ----------
    Dussap, *A unified framework for label shift quantification* (thesis, 2024), section 3.4.1.

    Examples
    --------
    >>> embed([[0.0, 0.0]], sigma=0.25, features=2).tolist()  # cos 0 and sin 0
    [1.0, 0.0]
    """
    table = np.asarray(events)
    if table.ndim != 2 or not table.size or table.dtype.kind not in "fiu":
        cause = f"an array of {table.dtype} and shape {table.shape} cannot be embedded"
        remedy = "Give numbers, with one row an event and one column a marker."
        raise InputError("events", cause, remedy)
    directions = draw_directions(table.shape[1], features, seed)
    backend = choose_backend(device_for(device, len(table)))
    # Phases about the events' own centre keep their precision however far that is from zero.
    centre = np.nan_to_num(robust_centre(table).astype(np.result_type(table, np.float32)))
    total = np.zeros(features)
    for start in range(0, len(table), _EVENTS_PER_CHUNK):
        chunk = table[start : start + _EVENTS_PER_CHUNK] - centre
        whole = np.zeros(len(chunk), np.int16)
        total += stratum_sums(chunk, whole, 1, directions, sigma, backend)[0]
    return translate(total / len(table), centre, directions, sigma)


def _failure(what: str, error: Exception, instead: str) -> str:
    reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:_REASON_CHARACTERS]
    return f"{what} failed: {reason.rstrip('.')}. Used instead: {instead}."


# The bandwidth of the thesis, which the lattice holds.
_ANCHOR = 0.25
# Steps of 12%, which is finer than the criterion's peak is sharp.
_STEPS_PER_OCTAVE = 6
# Steps below and above the typical distance: from a sixteenth of it to two and a half times.
_BELOW, _ABOVE = 24, 8


def bandwidth_grid(typical_distance: float) -> Floats:
    """33 ascending bandwidths for events that typically lie this far apart.

    They come from one geometric lattice, so the grids of similar studies share their values.
    """
    if not (math.isfinite(typical_distance) and typical_distance > 0):
        typical_distance = 1.0  # Events that coincide have no scale: use that of the markers.
    middle = round(math.log2(typical_distance / _ANCHOR) * _STEPS_PER_OCTAVE)
    steps = range(middle - _BELOW, middle + _ABOVE + 1)
    return np.array([float(f"{_ANCHOR * 2 ** (step / _STEPS_PER_OCTAVE):.3g}") for step in steps])


def sweep_sums(
    events: Floats,
    strata: Ints,
    n_strata: int,
    directions: Floats,
    sigmas: ArrayLike,
    backend: Backend | None = None,
) -> Floats:
    """Σφ over each stratum's events at each bandwidth.

    Large strata go through histograms, whose relative error is below 0.4% at the smallest bandwidth
    and falls with the square of the bandwidth. Small strata and far outliers are embedded directly.

    Parameters
    ----------
    events, strata, n_strata, directions, backend
        As in `stratum_sums`.
    sigmas
        The bandwidths, such as those of `bandwidth_grid`.

    Returns
    -------
    ``n_strata`` × sigmas × D, in float64.
    """
    grouped = Strata.of(events, strata, n_strata)
    grid = np.asarray(sigmas, dtype=np.float64)
    return (backend or choose_backend("cpu")).sums(grouped, directions, grid)


def nearest(events: Floats, landmarks: Floats, backend: Backend) -> Ints:
    """The index of the landmark nearest to each event, by comparing with them all.

    That suits a GPU (``backend.on_gpu``); if it fails, the CPU finishes the work.
    """
    if not len(events):
        return np.zeros(0, dtype=np.int64)
    return backend.nearest(events, landmarks)
