"""Choosing a device, and what happens when one is missing, small or broken."""

import builtins
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gatescope.core import Study, gpus
from gatescope.core.embedding import backends, engine
from gatescope.core.embedding.backends import (
    Backend,
    CpuEngine,
    bandwidth_grid,
    choose_backend,
    describe_device,
    nearest,
    stratum_sums,
    sweep_sums,
    torch_engines,
)
from gatescope.core.embedding.features import draw_directions
from gatescope.core.errors import InputError
from gatescope.core.quantify.kernels import KMM, Energy
from gatescope.core.simulate.demo import write_demo
from support.embedding import clusters, exact_sums, relative_errors

EVENTS, STRATA = clusters([3000, 300], 5)
DIRECTIONS = draw_directions(5, 200)
CHECKS = [engine.check_sweep, engine.check_nearest, engine.check_gaussian, engine.check_energy]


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
        monkeypatch.setattr(gpus.platform, "system", lambda: "Linux")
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
        "describe_device(); choose_backend();"
        "assert 'gatescope.core.embedding.cpu' not in sys.modules;"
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
        assert "T4" in text and "pip install torch pykeops" in text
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
    monkeypatch.setattr(gpus, "missing_software", lambda: None)
    monkeypatch.setattr(backends, "torch_engines", lambda device: torch_engines("cpu"))
    backend = choose_backend("auto")
    assert error(backend) < 1e-5
    assert (backend.name, backend.notes) == (torch_engines("cpu")[0].name, ())
    assert describe_device("auto") == "GPU (T4)"
    assert choose_backend("cpu").name == "numba"


def test_auto_keeps_small_work_on_the_cpu(nvidia_smi, monkeypatch, tmp_path):
    def asked_for(device, store):
        asked.clear()
        study = Study.open(tmp_path / "study", store=tmp_path / store, device=device)
        study.bandwidth()
        study.tree(study.samples[0])
        return set(asked)

    asked = []
    nvidia_smi("T4\n")
    monkeypatch.setattr(gpus, "missing_software", lambda: None)
    monkeypatch.setattr(backends, "torch_engines", lambda device: asked.append(device) or [])
    write_demo(tmp_path / "study", samples=3, events=500, faults=False)
    backends.embed(EVENTS, sigma=0.25)
    assert not asked
    assert asked_for("auto", "small") == set() and asked_for("cuda", "named") == {"cuda"}
    monkeypatch.setattr(gpus, "FEWEST_GPU_EVENTS", 2000)  # more than any one sample has
    assert asked_for("auto", "large") == {"cuda"}


def test_a_broken_cuda_falls_back_with_a_note(nvidia_smi, monkeypatch):
    def broken(name):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nPlease update it.")

    monkeypatch.setattr(pytest.importorskip("torch").cuda, "get_device_name", broken)
    monkeypatch.setattr(gpus, "missing_software", lambda: None)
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


def test_a_wrong_sweep_or_search_is_caught_although_direct_sums_are_right():
    class Faulty(CpuEngine):
        name = description = "Faulty"

        def sums(self, strata, directions, sigmas):
            return super().sums(strata, directions, sigmas) * (1 if len(sigmas) == 1 else 0.98)

        def nearest(self, events, landmarks):
            return super().nearest(events[:, 1:], landmarks[:, 1:])

    arguments = (EVENTS, STRATA, 2, DIRECTIONS, bandwidth_grid(0.8))
    backend = Backend([Faulty(), CpuEngine()])
    assert error(backend) < 1e-5 and backend.name == "Faulty"
    np.testing.assert_array_equal(sweep_sums(*arguments, backend), sweep_sums(*arguments))
    assert "bandwidth sweep" in backend.notes[0]
    backend = Backend([Faulty(), CpuEngine()])
    assert (nearest(EVENTS, EVENTS[:99], backend) == KDTree(EVENTS[:99]).query(EVENTS)[1]).all()
    assert "nearest-neighbour search" in backend.notes[0]


@pytest.mark.parametrize("markers", [1, 5, 60])
def test_a_sound_engine_passes_every_check(torch_device, markers):
    for check in CHECKS:
        check(torch_engines(torch_device)[-1], markers)


@pytest.mark.parametrize("sigma", [None, 0.3])
def test_exact_kernel_sums_are_those_of_the_definition(backend, sigma):
    events, others = EVENTS[:300].astype(float), EVENTS[-200:].astype(float)
    weights, gaps = np.linspace(0, 1, 200), cdist(events, others)
    kernel = np.exp(-(gaps**2) / (2 * sigma**2)) if sigma else -gaps
    found = backend.kernel_sums(events, others, weights, sigma)
    np.testing.assert_allclose(found, kernel @ weights, rtol=1e-4)


@pytest.mark.parametrize("kind", [KMM, Energy])
def test_without_the_cuda_toolkit_exact_kernels_run_in_torch(nvidia_smi, monkeypatch, capfd, kind):
    """KeOps is imported afresh, by a stand-in that chatters and must never be given a tensor."""
    pytest.importorskip("torch")
    engines, real_import = torch_engines("cpu"), builtins.__import__
    engines[0].on_gpu = True

    def chatty_import(name, *rest):
        if not name.startswith("pykeops"):
            return real_import(name, *rest)
        print("[KeOps] Warning : CUDA libraries not found")
        lazy = partial(pytest.fail, "KeOps was used")
        return SimpleNamespace(config=SimpleNamespace(gpu_available=False), LazyTensor=lazy)

    expected = kind(device="cpu").fit(EVENTS[::9], STRATA[::9]).predict(EVENTS[1::9])
    nvidia_smi("T4\n")
    monkeypatch.setattr(gpus, "missing_software", lambda: None)
    monkeypatch.setattr(backends, "torch_engines", lambda device: engines)
    monkeypatch.setattr(builtins, "__import__", chatty_import)
    with pytest.warns(UserWarning, match="no CUDA toolkit. Used instead: CPU with torch"):
        found = kind(device="cuda").fit(EVENTS[::9], STRATA[::9]).predict(EVENTS[1::9])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    printed = capfd.readouterr()
    assert printed.out == "" and "[KeOps]" in printed.err


@pytest.fixture
def mac(monkeypatch):
    """A Mac with Apple silicon."""
    torch = pytest.importorskip("torch")
    from support.gpus import AppleGpu

    monkeypatch.setattr(gpus, "which", lambda name: None)
    monkeypatch.setattr(gpus.platform, "system", lambda: "Darwin")
    monkeypatch.setattr(gpus.platform, "machine", lambda: "arm64")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with AppleGpu() as gpu:
        yield gpu


def test_apples_gpu_does_all_the_work_without_float64(mac):
    backend, arguments = choose_backend("auto"), (EVENTS, STRATA, 2, DIRECTIONS, [0.1, 0.2, 0.4, 1])
    assert error(backend) < 1e-5
    assert relative_errors(sweep_sums(*arguments, backend), sweep_sums(*arguments)).max() < 5e-3
    assert (nearest(EVENTS[:99], EVENTS[:99], backend) == np.arange(99)).all()
    assert backend.kernel_sums(EVENTS[:1], EVENTS[:1], np.ones(1), 0.3) == pytest.approx(1)
    assert (backend.description, backend.notes) == ("GPU (Apple) with torch", ())
    assert mac.uploads and describe_device("mps") == "GPU (Apple)"


def test_apples_gpu_is_left_where_it_fails_the_check(mac, monkeypatch):
    monkeypatch.setattr("support.gpus.OnApple.broken", ("scatter_add_",))
    backend, arguments = choose_backend("auto"), (EVENTS, STRATA, 2, DIRECTIONS, [0.1, 0.2, 0.4, 1])
    np.testing.assert_array_equal(sweep_sums(*arguments, backend), sweep_sums(*arguments))
    assert "GPU (Apple) with torch failed: its bandwidth sweep" in backend.notes[0]


def test_a_mac_without_torch_or_with_an_intel_chip_quietly_uses_the_cpu(mac, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gpus, "find_spec", lambda name: None)
        assert (choose_backend("auto").name, choose_backend("auto").notes) == ("numba", ())
        with pytest.raises(InputError, match=r"pip install torch$"):
            choose_backend("mps")
    monkeypatch.setattr(gpus.platform, "machine", lambda: "x86_64")
    assert choose_backend("auto").name == "numba"
    with pytest.raises(InputError, match="Apple silicon"):
        choose_backend("mps")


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
