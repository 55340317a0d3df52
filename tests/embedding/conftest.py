import pytest

from gatescope.core.embedding.backends import Backend, CpuEngine, torch_engines


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def torch_device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture(
    params=[
        "numba",
        "torch cpu",
        "KeOps cpu",
        pytest.param("torch cuda", marks=pytest.mark.gpu),
        pytest.param("KeOps cuda", marks=pytest.mark.gpu),
    ]
)
def backend(request):
    """One engine alone, so that nothing can stand in for it."""
    if request.param == "numba":
        return Backend([CpuEngine()])
    name, device = request.param.split()
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    engines = [engine for engine in torch_engines(device) if engine.name == name]
    return Backend(engines) if engines else pytest.skip("pykeops is not installed")
