"""Choosing a device, and what happens when one is missing, small or broken."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.spatial import KDTree

from gatescope.core.embedding import backends, gpus
from gatescope.core.embedding.backends import (
    Backend,
    CpuEngine,
    choose_backend,
    describe_device,
    stratum_sums,
    torch_engines,
)
from gatescope.core.embedding.features import draw_directions
from gatescope.core.embedding.nearest import nearest
from gatescope.core.embedding.sweep import bandwidth_grid, sweep_sums
from gatescope.core.errors import InputError
from support.embedding import clusters, exact_sums, relative_errors

EVENTS, STRATA = clusters([3000, 300], 5)
DIRECTIONS = draw_directions(5, 200)


def error(backend):
    found = stratum_sums(EVENTS, STRATA, 2, DIRECTIONS, 0.25, backend)
    return relative_errors(found, exact_sums(EVENTS, STRATA, 2, DIRECTIONS, 0.25)).max()


@pytest.fixture
def nvidia_smi(monkeypatch):
    """Makes nvidia-smi seem installed, and give this answer."""

    def install(listing, status=0):
        def run(command, **options):
            answer = subprocess.CompletedProcess(command, status, listing)
            if options["check"]:
                answer.check_returncode()
            return answer

        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(gpus, "which", lambda name: name)
        monkeypatch.setattr(gpus, "run", run)
        gpus._gpu_names.cache_clear()

    yield install
    gpus._gpu_names.cache_clear()


@pytest.fixture
def watch():
    """A context in which a function is shown each matrix product's size before it is computed."""
    torch = pytest.importorskip("torch")

    class Watch(torch.overrides.TorchFunctionMode):
        def __init__(self, observer):
            super().__init__()
            self.observer = observer

        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("matmul", "__matmul__", "addmm"):
                self.observer(args[-2].shape[0] * args[-1].shape[-1])
            return function(*args, **(kwargs or {}))

    return Watch


def test_without_a_gpu_torch_is_never_imported(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = (
        "import sys; from gatescope.core.embedding.backends import *;"
        "describe_device(); choose_backend(); assert 'numba' not in sys.modules;"
        "embed([[1.0, 2.0]], sigma=1); assert not {'torch', 'pykeops'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("visible", "name"), [(None, "T4"), ("1,0", "A10"), ("GPU-5f", "T4"), ("", None), ("-1", None)]
)
def test_the_visible_gpu(nvidia_smi, monkeypatch, visible, name):
    nvidia_smi("T4\nA10\n")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus.visible_gpu() == name


def test_cuda_without_a_gpu_is_refused(nvidia_smi):
    nvidia_smi("No devices were found\n", status=6)
    assert choose_backend("auto").notes == ()
    assert describe_device("auto").startswith("CPU")
    with pytest.raises(InputError, match="no NVIDIA GPU"):
        choose_backend("cuda")


def test_a_gpu_without_the_extra_gets_a_hint(nvidia_smi, monkeypatch):
    nvidia_smi("T4\n")
    monkeypatch.setattr(gpus, "find_spec", lambda name: None)
    backend = choose_backend("auto")
    assert not backend.on_gpu
    for text in backend.notes[0], describe_device("auto"):
        assert "T4" in text and "[gpu]" in text
    assert "T4" not in describe_device("cpu")
    with pytest.raises(InputError, match="needs torch"):
        choose_backend("cuda")


def test_a_torch_without_cuda_is_not_taken_for_a_gpu(nvidia_smi):
    built_with_cuda = pytest.importorskip("torch").version.cuda is not None
    nvidia_smi("T4\n")
    assert describe_device("auto").startswith("GPU") == built_with_cuda
    assert ("lacks CUDA" in describe_device("auto")) != built_with_cuda


def test_auto_takes_the_gpu_engines_in_order(nvidia_smi, monkeypatch):
    pytest.importorskip("torch")
    nvidia_smi("T4\n")
    monkeypatch.setattr(backends, "missing_software", lambda: None)
    monkeypatch.setattr(backends, "torch_engines", lambda device: torch_engines("cpu"))
    backend = choose_backend("auto")
    assert error(backend) < 1e-5
    assert (backend.name, backend.notes) == (torch_engines("cpu")[0].name, ())
    assert describe_device("auto") == "GPU (T4)"
    assert choose_backend("cpu").name == "numba"


def test_a_broken_cuda_falls_back_with_a_note(nvidia_smi, monkeypatch):
    def broken(name):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nPlease update it.")

    monkeypatch.setattr(pytest.importorskip("torch").cuda, "get_device_name", broken)
    monkeypatch.setattr(backends, "missing_software", lambda: None)
    nvidia_smi("T4\n")
    backend = choose_backend("cuda")
    assert error(backend) < 1e-5
    assert backend.name == "numba"
    assert "too old. Used instead: CPU" in backend.notes[0]


def test_a_broken_keops_falls_back_to_torch(torch_device, monkeypatch):
    monkeypatch.setattr(backends, "find_spec", lambda name: True)
    backend = Backend([*torch_engines(torch_device), CpuEngine()])
    monkeypatch.setitem(sys.modules, "pykeops.config", None)
    assert error(backend) < 1e-5
    assert backend.name == "torch"
    assert len(backend.notes) == 1 and "KeOps failed" in backend.notes[0]


def test_an_engine_that_computes_wrongly_is_not_used():
    class TenBits(CpuEngine):
        name = description = "TF32"

        def sums(self, strata, directions, sigmas):
            return super().sums(strata, directions.astype(np.float16).astype(float), sigmas)

    backend = Backend([TenBits(), CpuEngine()])
    assert error(backend) < 1e-5
    assert "test problem was off" in backend.notes[0]


def test_running_out_of_memory_shrinks_the_chunk(torch_device, watch):
    import torch

    def allocate(elements):
        refused.append(elements > 40_000)
        if refused[-1]:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    sigmas, landmarks = bandwidth_grid(0.8), EVENTS[:100]
    swept = sweep_sums(EVENTS, STRATA, 2, DIRECTIONS, sigmas)
    checks = [
        lambda b: error(b) < 1e-5,
        lambda b: np.allclose(
            sweep_sums(EVENTS, STRATA, 2, DIRECTIONS, sigmas, b), swept, atol=0.3
        ),
        lambda b: (nearest(EVENTS, landmarks, b)[:100] == np.arange(100)).all(),
    ]
    for check in checks:
        refused, backend = [], Backend(torch_engines(torch_device)[-1:])
        with watch(allocate):
            assert check(backend)
        assert any(refused)


def test_a_device_with_no_memory_left_falls_back(torch_device, watch):
    import torch

    def allocate(elements):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    backend = Backend([torch_engines(torch_device)[-1], CpuEngine()])
    with watch(allocate):
        assert error(backend) < 1e-5
    assert "out of memory" in backend.notes[0]


def test_the_callers_reduced_precision_stays_out_of_the_phases(torch_device, watch, request):
    import torch

    settings, seen = torch.backends.cuda.matmul, []
    modern = hasattr(torch.backends, "fp32_precision")
    switch, tf32 = ("fp32_precision", "tf32") if modern else ("allow_tf32", True)
    request.addfinalizer(partial(setattr, settings, switch, getattr(settings, switch)))
    setattr(settings, switch, tf32)
    backend = Backend(torch_engines(torch_device)[-1:])
    with torch.autocast(torch_device), watch(lambda _: seen.append(getattr(settings, switch))):
        assert error(backend) < 1e-5
    assert seen and tf32 not in seen
    assert getattr(settings, switch) == tf32


@pytest.mark.parametrize("offset", [0, 1000])
def test_nearest_landmarks_are_those_of_a_kd_tree(backend, offset):
    events = EVENTS.astype(np.float64) + offset
    landmarks = events[::7] + 0.01
    distances, _ = KDTree(landmarks).query(events)
    found = landmarks[nearest(events, landmarks, backend)]
    np.testing.assert_allclose(np.linalg.norm(events - found, axis=1), distances, atol=1e-5)
    assert len(nearest(events[:0], landmarks, backend)) == 0


@pytest.mark.gpu
def test_auto_really_uses_the_gpu():
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    events, strata = clusters([900_000, 100_000, 50], 5)
    arguments = (events, strata, 3, draw_directions(5), bandwidth_grid(0.8))
    backend = choose_backend("auto")
    assert relative_errors(sweep_sums(*arguments, backend), sweep_sums(*arguments)).max() < 5e-3
    assert backend.on_gpu
